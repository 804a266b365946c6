"""The floor: the statements of real purchases, replayed on the bare driver with no HTTP or business logic.

They are recorded under the usual load, so SQLite's commits group as they really do. The replay runs on a
copy of the database as it was before, over connections with the product's settings, and must leave every
table as the real purchases did.
"""

import asyncio
import multiprocessing
import os
import pickle
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import sqlalchemy as sa
import uvloop

from bench.api import Api
from bench.client import Answer, Client, expect
from bench.load import TURN_SECONDS, Action, Run, for_each, repeat
from bench.report import Figures
from counterfoil.app import features
from counterfoil.kernel.storage import Statement, metadata, open_database
from tests.support.servers import PATIENCE_SECONDS, Server

REPLAYS = 4
CONTROL = ("BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE")

Script = list[tuple[str, list[Any]]]


class _NamingClient(Client):
    """Says which buyer asks, so that each one's statements can be replayed in their order."""

    async def send(self, method: str, path: str, body: Any = None, **headers: str) -> Answer:
        return await super().send(method, path, body, x_buyer=asyncio.current_task().get_name(), **headers)


async def measure_floor(api: Api, purchase: Action, purchases: int, workers: int) -> Figures:
    """The replays take turns with real purchases, which are what the floor is compared with.

    No customer may buy twice among `purchases`, since buyers may overtake each other in a replay.
    """
    (db, cluster), beside, seconds = api.place, Run(), 0.0
    api.server.stop()
    with tempfile.TemporaryDirectory() as folder:
        copies = [
            cluster.create_database(db) if cluster else shutil.copy(db, f"{folder}/{n}.db")
            for n in range(REPLAYS)
        ]
        seen = await _record(api, purchase, purchases, Path(folder) / "statements")
        real = await _contents(db)
        os.sync()
        api.server.start()
        await repeat(purchase, TURN_SECONDS)
        for copy in copies:
            if cluster:
                took = _replay_on_postgres(copy, seen, workers)
            else:
                took = await _replay_on_sqlite(copy, [(sql, arguments) for _, sql, arguments in seen])
            seconds += took
            beside.add(await repeat(purchase, took))
        for copy in copies:
            replayed = await _contents(copy)
            expect("tables that a replay left otherwise", [n for n in real if real[n] != replayed[n]], [])
            if cluster:
                cluster.drop_database(copy)
    expect("failed purchases", beside.failures, [])
    return {
        "floor": purchases * REPLAYS / seconds,
        "beside_floor": beside.rate,
        "statements": sum(not sql.startswith(CONTROL) for _, sql, _ in seen) / purchases,
        "commits": sum(sql.startswith("COMMIT") for _, sql, _ in seen) / purchases,
    }


async def _record(api: Api, purchase: Action, purchases: int, file: Path) -> list[Any]:
    recorder, usual = Server(api.place.db), api.client
    recorder.command = [
        sys.executable,
        str(Path(__file__).with_name("recorder.py")),
        str(recorder.port),
        str(file),
    ]
    with recorder, _NamingClient(recorder.port) as api.client:
        await for_each(range(purchases), lambda _: purchase())
    api.client = usual
    return pickle.loads(file.read_bytes())


async def _replay_on_sqlite(path: str, script: Script) -> float:
    database = await open_database(path)
    execute, started = database.writer.execute, time.perf_counter()
    for sql, arguments in script:
        execute(sql, arguments).fetchall()
    seconds = time.perf_counter() - started
    await database.close()
    return seconds


def _replay_on_postgres(url: str, seen: list[Any], workers: int) -> float:
    """A connection for each buyer, shared among as many processes as the server has."""
    by_buyer: dict[bytes, Script] = defaultdict(list)
    for buyer, sql, arguments in seen:
        if not sql.startswith("BEGIN") and sql != "ROLLBACK":
            by_buyer[buyer].append((sql, arguments))
    # Each commit opens the connection's next transaction, so only the first needs a BEGIN.
    scripts = [[("BEGIN", []), *script, ("ROLLBACK", [])] for script in by_buyer.values()]
    spawn = multiprocessing.get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(workers, spawn) as pool:
        ready = manager.Barrier(workers)
        runs = [pool.submit(_replay_share, url, scripts[n::workers], ready) for n in range(workers)]
        starts, ends = zip(*(run.result() for run in runs), strict=True)
    return max(ends) - min(starts)


def _replay_share(url: str, scripts: list[Script], ready: Any) -> tuple[float, float]:
    async def replay(pool: Any, script: Script) -> None:
        async with pool.acquire() as connection:
            for sql, arguments in script:
                await (connection.fetch(sql, *arguments) if arguments else connection.execute(sql))

    async def run() -> tuple[float, float]:
        database = await open_database(url)
        await asyncio.gather(*(replay(database.pool, [("SELECT 1", [])]) for _ in scripts))
        ready.wait(PATIENCE_SECONDS)
        started = time.monotonic()
        await asyncio.gather(*(replay(database.pool, script) for script in scripts))
        ended = time.monotonic()
        await database.close()
        return started, ended

    return uvloop.run(run())


async def _contents(db: str) -> dict[str, int]:
    """A checksum of each table. Statistics are left out: a timer writes them, not a purchase."""
    features()
    database = await open_database(db)
    async with database.snapshot(bulk=True) as session:
        sums = {
            name: sum(await session.fetch(Statement(sa.select(table), lambda *row: hash(row)), {}))
            for name, table in metadata.tables.items()
            if name != "tallies"
        }
    await database.close()
    return sums
