"""PostgreSQL: a transaction per command, under READ COMMITTED."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from typing import Any, Self

import asyncpg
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
from counterfoil.kernel.storage.postgres_network import Connector
from counterfoil.kernel.storage.postgres_plans import LOOKUP_PLANS, REPLAN_SECONDS, first_statistics
from counterfoil.kernel.storage.postgres_session import PostgresSession
from counterfoil.kernel.storage.statement import Params, Statement

CONNECTIONS = 12
WRITERS = 8
"""Writes can wait long for a lock. Reads must still find a connection then."""
LINGER_SECONDS = 0.2
DEADLOCK_TRIES = 3

_UNAVAILABLE = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.InternalClientError,
    asyncpg.InterfaceError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.LockNotAvailableError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.IdleInTransactionSessionTimeoutError,
    asyncpg.DeadlockDetectedError,
)
_SETTINGS = {
    **LOOKUP_PLANS,
    "application_name": "counterfoil",
    "plan_cache_mode": "force_generic_plan",
    "jit": "off",
    "default_transaction_isolation": "read committed",
    "lock_timeout": f"{LOCK_PATIENCE_SECONDS}s",
}
_HAS_TABLE = Statement.of_values(sa.select(sa.func.to_regclass(param("name")).is_not(None)), bool)


class _BusyIfUnavailable(AbstractContextManager[None]):
    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # A value that can't be bound is our fault, and no retry will mend it.
        if isinstance(error, _UNAVAILABLE) and not isinstance(error, ValueError):
            raise Busy(f"The database can't be used just now ({type(error).__name__}).") from error


async def _keep_as_is(connection: Any) -> None:
    """Nothing here changes a session's state, so the pool's reset would be a wasted round trip."""


class Postgres(Database):
    dialect = "postgresql"

    def __init__(self, pool: Any) -> None:
        super().__init__()
        self.pool = pool
        self._writers = asyncio.Semaphore(WRITERS)
        self._begun: list[PostgresSession] = []
        """Each commit opens the next transaction, which saves a busy node one round trip a command."""
        self._ending: asyncio.Task[None] | None = None
        self._running: set[asyncio.Task[Any]] = set()

    @classmethod
    async def open(cls, url: str) -> Self:
        try:
            pool = await asyncpg.create_pool(
                connect=Connector(url),
                min_size=1,
                max_size=CONNECTIONS,
                server_settings=_SETTINGS,
                statement_cache_size=500,
                max_cached_statement_lifetime=REPLAN_SECONDS,
                reset=_keep_as_is,
            )
        except (*_UNAVAILABLE, ValueError, asyncpg.PostgresError) as error:
            raise StorageError(f"PostgreSQL can't be reached: {error}") from error
        return cls(pool)

    async def write(self, work: Work[T], bulk: bool = False) -> T:
        self._admit()
        task = asyncio.create_task(self._write_in_turn(work, bulk))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return await asyncio.shield(task)

    async def _write_in_turn(self, work: Work[T], bulk: bool) -> T:
        await self._wait(self._writers.acquire())
        try:
            with _BusyIfUnavailable():
                session = self._begun.pop() if self._begun else await self._open("BEGIN")
                try:
                    result = await self._commit(session, work, bulk)
                except BaseException:
                    await self._end(session)
                    raise
            self._begun.append(session)
            self._ending = self._ending or asyncio.create_task(self._end_unused())
            return result
        finally:
            self._writers.release()

    async def _commit(self, session: PostgresSession, work: Work[T], bulk: bool) -> T:
        await session.plan_for(bulk)
        for tries_left in reversed(range(DEADLOCK_TRIES)):
            try:
                result = await work(session)
                await session.script("COMMIT AND CHAIN")
                break
            except asyncpg.DeadlockDetectedError:
                self.deadlocks += 1
                if not tries_left:
                    raise
                await session.restart()
        return result

    async def _end_unused(self) -> None:
        """They hold no lock and no snapshot, only their connections."""
        await asyncio.sleep(LINGER_SECONDS)
        unused, self._begun, self._ending = self._begun, [], None
        await asyncio.gather(*map(self._end, unused))

    async def _open(self, begin: str) -> PostgresSession:
        session = PostgresSession(self, await self._wait(self.pool.acquire()))
        try:
            await session.script(begin)
        except BaseException:
            await self._end(session)
            raise
        return session

    async def _end(self, session: PostgresSession) -> None:
        try:
            with suppress(*_UNAVAILABLE):
                await session.connection.execute("ROLLBACK")
        finally:
            await self.pool.release(session.connection)

    @asynccontextmanager
    async def snapshot(self, bulk: bool = False) -> AsyncIterator[Session]:
        self._admit()
        with _BusyIfUnavailable():
            session = await self._open("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            try:
                await session.plan_for(bulk)
                yield session
            finally:
                await self._end(session)

    async def fetch(self, statement: Statement[T], params: Params) -> list[T]:
        self._admit()
        with _BusyIfUnavailable():
            connection = await self._wait(self.pool.acquire())
            try:
                return await PostgresSession(self, connection).fetch(statement, params)
            finally:
                await self.pool.release(connection)

    async def has_table(self, session: Session, name: str) -> bool:
        return (await session.fetch(_HAS_TABLE, {"name": name}))[0]

    @asynccontextmanager
    async def changing_schema(self, session: Session) -> AsyncIterator[None]:
        await session.script("SELECT pg_advisory_xact_lock(hashtext('counterfoil schema'))")
        yield
        await session.script(first_statistics())

    async def close(self) -> None:
        await asyncio.gather(*self._running, return_exceptions=True)
        if self._ending:
            self._ending.cancel()
        await asyncio.gather(*map(self._end, self._begun))
        await self.pool.close()
