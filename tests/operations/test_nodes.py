"""Several processes on one database: starting, stopping, overload and taking over."""

import asyncio
import signal
import subprocess
import sys
import time

import httpx
import pytest

from counterfoil.app import open_engine
from counterfoil.cli.serve import REBALANCE_SECONDS
from counterfoil.kernel.errors import Busy
from counterfoil.kernel.storage import schema
from counterfoil.server import WebApp
from tests.operations.trade import moved, reached_at, rows_in, until
from tests.support.servers import JobWorker, Server, counterfoil, free_port
from tests.support.shop import OFFLINE, Client, race, refusal


@pytest.fixture
async def elsewhere(shop, config, clock):
    """The same shop through another node."""
    async with open_engine(config, clock=clock) as engine:
        there = moved(
            shop, httpx.AsyncClient(transport=httpx.ASGITransport(WebApp(engine)), base_url="http://b")
        )
        there.engine = engine
        yield there


async def test_a_new_price_and_a_revoked_key_hold_on_another_node_within_a_second(shop, elsewhere):
    await shop.sku("tea", 500)
    buyer, staff = (
        Client(elsewhere.http, who.token) for who in (await shop.buyer(), await shop.staff("operator"))
    )
    assert (await buyer.purchase("tea"))["total"] == 500
    await staff.get("/v1/skus/tea")
    await shop.sku("tea", 700)
    assert (await buyer.purchase("tea"))["total"] == 700
    (key,) = [key for key in await shop.all("/v1/keys") if key["role"] == "operator"]
    await shop.delete(f"/v1/keys/{key['id']}")
    await shop.delete("/v1/customers/buyer/tokens")
    shop.clock.advance(0.9)
    await refusal(staff.get("/v1/skus/tea"), "unauthorized", 401)
    await refusal(buyer.purchase("tea"), "unauthorized", 401)


async def test_a_dead_workers_job_is_taken_over_when_its_lease_ends(shop, elsewhere):
    await shop.sku("tea", stock=1)
    await shop.buyer()
    await shop.post("/v1/purchases", {"sku": "tea", "quantity": 1, "payment": OFFLINE}, customer="buyer")
    shop.clock.advance(900)
    leased = await shop.engine.worker._lease(100)
    await elsewhere.wait(29)
    assert await shop.stock("tea") == (0, 0, 1)
    await elsewhere.wait(1)
    assert await shop.stock("tea") == (1, 0, 0)
    for job in leased:  # It was not dead after all, only very late.
        await shop.engine.worker.run(*job)
    assert await shop.stock("tea") == (1, 0, 0)


async def test_overload_gets_a_503_at_once_and_the_key_stays_usable(shop, config):
    await shop.sku("tea")
    buyer, release = await shop.buyer(), asyncio.Event()
    config.max_waiting = 5
    stuck = [asyncio.create_task(shop.engine.database.write(lambda _: release.wait())) for _ in range(15)]
    await until(lambda: asyncio.sleep(0, shop.engine.database.waiting >= 5))
    try:
        body = {"sku": "tea", "quantity": 1, "payment": {"method": "wallet"}}
        response = await buyer.send("POST", "/v1/purchases", body, key="again")
        assert (response.status_code, response.json()["code"], response.headers["retry-after"]) == (
            503,
            "busy",
            "1",
        )
        assert (await shop.http.get("/healthz")).status_code == 200
    finally:
        release.set()
    await race(*stuck)
    assert (await buyer.purchase("tea", key="again"))["state"] == "paid"


@pytest.mark.corrupts
async def test_a_running_node_stops_working_when_the_schema_moves_past_it(shop, elsewhere):
    elsewhere.engine.worker.start()
    assert (await elsewhere.http.get("/readyz")).json() == {"status": "ready"}
    await shop.sql("UPDATE alembic_version SET version_num = '9000'")
    try:
        response = await elsewhere.http.get("/readyz")
        assert (response.status_code, response.json()) == (503, {"status": "schema_changed"})
        await asyncio.wait([elsewhere.engine.worker._loop], timeout=60)
        await refusal(elsewhere.put("/v1/customers/new", {}), "busy", 503)
        with pytest.raises(Busy):
            await elsewhere.audit()
        assert await rows_in(shop.engine, "customers") == []
    finally:
        await shop.sql(f"UPDATE alembic_version SET version_num = '{schema.REVISIONS[-1]}'")


@pytest.mark.corrupts
@pytest.mark.parametrize("dialect", ["sqlite"])
@pytest.mark.parametrize("program", [["serve"], ["serve", "--workers", 2], ["worker"]])
async def test_a_node_will_not_start_on_a_newer_schema(shop, db, program):
    await shop.sql("UPDATE alembic_version SET version_num = '9000'")
    done = counterfoil(db, *program, *(["--port", free_port()] if "serve" in program else []), check=False)
    assert done.returncode == 1 and "newer than this Counterfoil" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("dialect", ["sqlite"])
async def test_a_stopping_node_fails_readiness_and_finishes_what_it_began(shop, db):
    await shop.sku("tea")
    await shop.buyer()
    with Server(db, "--drain-seconds", 3) as server:
        async with reached_at(shop, server.url) as live:
            begun, rest = asyncio.Event(), asyncio.Event()

            async def slowly():
                yield b'{"sku": "tea", "quantity": 1,'
                begun.set()
                await rest.wait()
                yield b'"payment": {"method": "wallet"}}'

            buying = asyncio.create_task(live.post("/v1/purchases", content=slowly(), customer="buyer"))
            await begun.wait()
            assert (await live.http.get("/readyz")).status_code == 200
            server.send(signal.SIGTERM)

            async def stopping():
                return (await live.http.get("/readyz")).json() == {"status": "stopping"}

            await until(stopping)
            await until(lambda: asyncio.to_thread(lambda: not server.answers()))
            rest.set()
            order = await buying
        assert server.wait() == 0
    assert order["id"] in server.log() and await shop.stock("tea") == (99, 0, 1)


@pytest.mark.parametrize("dialect", ["sqlite"])
async def test_a_worker_needs_no_port_and_stops_cleanly(shop, db):
    shop.clock.now = (time.time_ns() // 10**6) - 1_000_000
    await shop.sku("tea", stock=1)
    await shop.buyer()
    await shop.post("/v1/purchases", {"sku": "tea", "quantity": 1, "payment": OFFLINE}, customer="buyer")
    worker = JobWorker(db)
    worker.command, worker.answers = worker.command[:4], lambda: "Running jobs" in worker.log()

    async def closed():
        return await shop.stock("tea") == (1, 0, 0)

    with worker:
        await until(closed)
        worker.send(signal.SIGTERM)
        assert worker.wait() == 0


@pytest.mark.parametrize("dialect", ["postgres"])
def test_only_a_node_of_several_processes_asks_clients_to_reconnect(db):
    patient = httpx.Client(limits=httpx.Limits(keepalive_expiry=None))
    with Server(db) as one, Server(db, "--workers", 2) as two, patient:

        def closing():
            answers = [patient.get(f"{server.url}/healthz").raise_for_status() for server in (one, two)]
            return [answer.headers.get("connection") == "close" for answer in answers]

        closing()
        time.sleep(REBALANCE_SECONDS)
        assert closing() == [False, True]


def loaded_by(code):
    listing = f"{code}\nimport sys; print(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", listing], capture_output=True, text=True, check=True
        ).stdout.split()
    )


@pytest.mark.parametrize("dialect", ["sqlite"])
def test_starting_loads_nothing_heavy(db):
    assert not loaded_by("import counterfoil.cli.serve") & {"sqlalchemy", "pydantic", "counterfoil.app"}
    serving = loaded_by(
        f"""
import asyncio
from counterfoil.cli.serve import _load
from counterfoil.config import Config
from counterfoil.node import running_node
async def start():
    _load({{}}, shop=True)
    async with running_node(Config(db={db!r}, secret="s" * 32)):
        pass
asyncio.run(start())"""
    )
    heavy = {
        "prometheus_client",
        "opentelemetry",
        "httpx",
        "stripe",
        "openpyxl",
        "jinja2",
        "redis",
        "alembic",
    }
    assert "counterfoil.orders.place" in serving and not serving & heavy
