"""SQLite with group commit: all waiting commands share one transaction and one sync."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import apsw
import sqlalchemy as sa

from counterfoil.kernel.errors import Busy
from counterfoil.kernel.storage.database import (
    LOCK_PATIENCE_SECONDS,
    Database,
    Session,
    StorageError,
    T,
    Work,
)
from counterfoil.kernel.storage.expressions import param
from counterfoil.kernel.storage.statement import Params, Statement

LARGEST_GROUP = 256
LONGEST_GROUP_SECONDS = 0.02
GATHERING_TURNS = 4
"""Turns of the event loop before a group starts: enough to send the last one's answers and read new requests.
Without them, a busy server splits its commands among twice as many commits.
"""
IDLE_READERS = 4

_UNAVAILABLE = (apsw.FullError, apsw.IOError, apsw.BusyError, apsw.CantOpenError, apsw.NoMemError)
_HAS_TABLE = Statement.of_values(
    sa.select(sa.column("name"))
    .select_from(sa.table("sqlite_schema"))
    .where(sa.column("name") == param("name")),
    str,
)
# Left alone, the planner takes a tenant to own ten rows, and walks all of a tenant's rows rather than
# look each one up. These fixed statistics say that a tenant owns a million, and a state or a budget a
# tenth of those.
_FIXED_STATISTICS = """
    ANALYZE sqlite_schema;
    DELETE FROM sqlite_stat1;
    INSERT INTO sqlite_stat1
    SELECT t.name, iif(i.origin = 'pk' AND t.wr, t.name, i.name), '1000000 ' || (
        SELECT group_concat(CASE
            WHEN c.name = 'tenant' THEN 1000000
            WHEN i."unique" AND c.seqno = (SELECT max(seqno) FROM pragma_index_info(i.name)) THEN 1
            WHEN c.name IN ('state', 'budget') AND c.seqno = 1 THEN 100000
            ELSE 10 END, ' ' ORDER BY c.seqno)
        FROM pragma_index_info(i.name) AS c)
    FROM pragma_table_list AS t, pragma_index_list(t.name) AS i WHERE t.schema = 'main';
    ANALYZE sqlite_schema;
"""


if not apsw.connections():
    # Counting SQLite's memory takes a lock for every allocation. It can be turned off only before first use.
    apsw.shutdown()
    apsw.config(apsw.SQLITE_CONFIG_MEMSTATUS, False)
    apsw.initialize()


class _Waiting(NamedTuple):
    work: Work[Any]
    bulk: bool
    done: asyncio.Future[Any]


class _Session(Session):
    bulk = False

    def __init__(self, database: Database, connection: apsw.Connection) -> None:
        self._database, self._connection = database, connection

    async def fetch(self, statement: Statement[T], params: Params) -> list[T]:
        sql, arguments = statement.sqlite
        fetched = self.run(sql, arguments(params))
        return [*statement.rows(fetched)] if fetched else fetched

    async def script(self, sql: str) -> None:
        self.run(sql)

    async def restart(self) -> None:
        self.run("ROLLBACK TO command")

    def run(self, sql: str, arguments: Sequence[Any] = (), alone: bool = False) -> list[Any]:
        if not (self._connection.in_transaction or alone):
            # A full disk rolls everything back. Going on would commit each later statement by itself.
            raise Busy("The database gave up the transaction; the disk may be full.")
        try:
            if self._database.watch:
                self._database.watch(sql, arguments, self.bulk)
            return self._connection.execute(sql, arguments).fetchall()
        except _UNAVAILABLE as error:
            raise Busy(f"The database can't be used just now: {error}.") from error


class _BulkSession(_Session):
    bulk = True

    async def fetch(self, statement: Statement[T], params: Params) -> list[T]:
        sql, arguments = statement.sqlite
        return await asyncio.to_thread(lambda: [*statement.rows(self.run(sql, arguments(params)))])


class Sqlite(Database):
    dialect = "sqlite"

    def __init__(self, path: str, create: bool) -> None:
        super().__init__()
        self.path = Path(path)
        if not create and not self.path.exists():
            raise StorageError(f"There is no database at {path}. Run `counterfoil init` first.")
        try:
            if not self.path.exists():
                self.path.touch(mode=0o600)
            self.writer = self._connect()
            self.writer.execute("PRAGMA journal_mode=WAL; PRAGMA cache_size=-10000").fetchall()
        except (OSError, apsw.Error) as error:
            raise StorageError(f"{path} can't be opened as a database: {error}") from error
        # The writer waits for other processes by sleeping on the event loop, not inside SQLite.
        self.writer.set_busy_timeout(0)
        self._writing = _Session(self, self.writer)
        self._readers: list[apsw.Connection] = []
        self._queue: deque[_Waiting] = deque()
        self._draining: asyncio.Task[None] | None = None
        self._syncer = ThreadPoolExecutor(1, "sqlite-commit")

    def _connect(self) -> apsw.Connection:
        connection = apsw.Connection(str(self.path), apsw.SQLITE_OPEN_READWRITE, statementcachesize=500)
        connection.set_busy_timeout(5000)
        connection.execute(
            """PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA temp_store=MEMORY;
            PRAGMA wal_autocheckpoint=4000; PRAGMA journal_size_limit=67108864"""
        ).fetchall()
        return connection

    async def write(self, work: Work[T], bulk: bool = False) -> T:
        self._admit()
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._queue.append(_Waiting(work, bulk, done))
        self._draining = self._draining or asyncio.create_task(self._drain())
        return await self._wait(done)

    async def _drain(self) -> None:
        while self._queue:
            for _ in range(GATHERING_TURNS):
                await asyncio.sleep(0)
            group: list[_Waiting] = []
            try:
                outcomes = await self._commit_group(group)
            except Exception as error:
                # A command that failed before it joined the group must not be retried for ever.
                group = group or [self._queue.popleft() for _ in range(len(self._queue))]
                outcomes = [error] * len(group)
                if self.writer.in_transaction:
                    self.writer.execute("ROLLBACK")
            # Even a replay or a failure waits for the commit: it may rest on what the group wrote.
            for waiting, outcome in zip(group, outcomes, strict=True):
                if waiting.done.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    waiting.done.set_exception(outcome)
                else:
                    waiting.done.set_result(outcome)
        self._draining = None

    async def _commit_group(self, group: list[_Waiting]) -> list[Any]:
        await self._begin()
        outcomes: list[Any] = []
        closes_at = time.monotonic() + LONGEST_GROUP_SECONDS
        while not group or (self._next_may_join(group) and time.monotonic() < closes_at):
            group.append(waiting := self._queue.popleft())
            session = _BulkSession(self, self.writer) if waiting.bulk else self._writing
            session.run("SAVEPOINT command")
            try:
                outcomes.append(await waiting.work(session))
            except Exception as error:
                outcomes.append(error)
                session.run("ROLLBACK TO command")
            session.run("RELEASE command")
        await asyncio.get_running_loop().run_in_executor(self._syncer, session.run, "COMMIT")
        return outcomes

    def _next_may_join(self, group: list[_Waiting]) -> bool:
        """Bulk work starts a group of its own, so that finished commands don't wait for it."""
        return bool(self._queue) and not self._queue[0].bulk and len(group) < LARGEST_GROUP

    async def _begin(self) -> None:
        give_up_at = time.monotonic() + LOCK_PATIENCE_SECONDS
        while True:
            try:
                self._writing.run("BEGIN IMMEDIATE", alone=True)
                return
            except Busy as busy:
                if not isinstance(busy.__cause__, apsw.BusyError) or time.monotonic() > give_up_at:
                    raise
            await asyncio.sleep(0.001)

    def _reader(self) -> apsw.Connection:
        if self._readers:
            return self._readers.pop()
        try:
            connection = self._connect()
        except _UNAVAILABLE as error:
            raise Busy(f"The database can't be read just now: {error}.") from error
        # An audit sorts whole tables, which must be free to spill.
        connection.pragma("temp_store", "FILE")
        connection.pragma("query_only", True)
        return connection

    def _put_back(self, reader: apsw.Connection) -> None:
        if len(self._readers) < IDLE_READERS:
            self._readers.append(reader)
        else:
            reader.close()

    @asynccontextmanager
    async def snapshot(self, bulk: bool = False) -> AsyncIterator[Session]:
        reader = self._reader()
        reader.execute("BEGIN")
        try:
            yield (_BulkSession if bulk else _Session)(self, reader)
        except asyncio.CancelledError:
            # A thread may still be reading on it. It closes when that thread lets go.
            reader.interrupt()
            raise
        except BaseException:
            reader.close()
            raise
        reader.execute("ROLLBACK")
        self._put_back(reader)

    async def fetch(self, statement: Statement[T], params: Params) -> list[T]:
        (sql, arguments), reader = statement.sqlite, self._reader()
        try:
            return [*statement.rows(_Session(self, reader).run(sql, arguments(params), alone=True))]
        finally:
            self._put_back(reader)

    async def has_table(self, session: Session, name: str) -> bool:
        return bool(await session.fetch(_HAS_TABLE, {"name": name}))

    @asynccontextmanager
    async def changing_schema(self, session: Session) -> AsyncIterator[None]:
        yield
        await session.script(_FIXED_STATISTICS)
        # A connection reads the statistics only when it opens.
        while self._readers:
            self._readers.pop().close()

    async def close(self) -> None:
        if self._draining:
            await self._draining
        self._syncer.shutdown()
        for connection in (*self._readers, self.writer):
            connection.close()
