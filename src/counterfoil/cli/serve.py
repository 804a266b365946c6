"""counterfoil serve"""

import gc
import os
import signal
import sys
from contextlib import suppress
from functools import partial
from multiprocessing import parent_process
from tempfile import TemporaryDirectory
from threading import Thread
from typing import TYPE_CHECKING, Annotated, Any

import typer

from counterfoil.cli.program import Db, cli, loading, settings_given

if TYPE_CHECKING:
    from counterfoil.server import WebApp

Port = Annotated[int, typer.Option(min=0, max=65535)]
RedisUrl = Annotated[str | None, typer.Option("--redis", help="A redis:// URL. Also COUNTERFOIL_REDIS.")]
PublicUrl = Annotated[str | None, typer.Option(help="Where buyers and providers reach the shop.")]

REBALANCE_SECONDS = 5
"""One process often accepts a whole burst of connections. Renewed, they go to whichever is idle."""

_UVICORN: dict[str, Any] = {
    "factory": True,
    "lifespan": "on",
    "log_config": None,
    "access_log": False,
    "server_header": False,
    "ws": "none",
    "timeout_keep_alive": 75,
    "timeout_graceful_shutdown": 20,
    "timeout_worker_healthcheck": 10,
}


@cli.command()
def serve(
    host: str = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[
        int, typer.Option(min=1, help="Processes. More than one helps only on PostgreSQL.")
    ] = 1,
    public_url: PublicUrl = None,
    no_jobs: Annotated[
        bool, typer.Option("--no-jobs", help="Leave the jobs to `counterfoil worker`.")
    ] = False,
    drain_seconds: Annotated[
        int, typer.Option(min=0, help="When told to stop, fail /readyz but go on serving for so long.")
    ] = 0,
    redis: RedisUrl = None,
    db: Db = None,
) -> None:
    """Serve the API and the pages, and run the jobs."""
    public_url = public_url or os.environ.get("COUNTERFOIL_PUBLIC_URL") or f"http://{host}:{port}"
    given = settings_given(db, public_url=public_url, redis=redis, run_jobs=False if no_jobs else None)
    listen(given, host, port, workers, drain_seconds)


def listen(
    settings: dict[str, Any],
    host: str,
    port: int,
    workers: int = 1,
    drain_seconds: int = 0,
    shop: bool = True,
) -> None:
    import uvicorn
    from uvicorn.config import STARTUP_FAILURE
    from uvicorn.supervisors import Multiprocess

    app = partial(_load, settings, shop)
    config = uvicorn.Config(
        app,
        host,
        port,
        workers=workers,
        timeout_lame_duck=drain_seconds,
        limit_connection_max_age=REBALANCE_SECONDS if workers > 1 else None,
        **_UVICORN,
    )
    if workers == 1:
        # Uvicorn raises the signal again once it has stopped, which would make that look like a crash.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        server = uvicorn.Server(config)
        with suppress(SystemExit, KeyboardInterrupt):
            server.run()
        failed = not server.started
    else:
        with TemporaryDirectory(prefix="counterfoil-metrics-") as shared_counts:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared_counts
            parent = Multiprocess(config, [config.bind_socket()])
            parent.run()
        failed = any(child.exitcode == STARTUP_FAILURE for child in parent.processes)
    if failed:
        sys.exit(1)


def _stop_with_parent() -> None:
    """The children of a killed parent would otherwise keep the port from its successor."""
    if parent := parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)


def _load(settings: dict[str, Any], shop: bool) -> "WebApp":
    Thread(target=_stop_with_parent, daemon=True).start()
    with loading():
        from counterfoil.api.table import all_routes
        from counterfoil.server import WebApp

        all_routes()
    # Requests leave few cycles, and at the default threshold the collector would run several times in each.
    gc.set_threshold(20_000)
    return WebApp(settings, shop)
