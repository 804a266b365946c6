"""One PostgreSQL transaction, sent in as few round trips as it can be."""

import re
from collections.abc import Awaitable, Sequence
from functools import lru_cache
from typing import Any

from counterfoil.kernel.errors import Busy
from counterfoil.kernel.storage.database import Database, Session, T
from counterfoil.kernel.storage.postgres_plans import BULK_PLANS
from counterfoil.kernel.storage.statement import Params, Statement
from counterfoil.kernel.storage.table import metadata


@lru_cache(maxsize=2000)
def _tables_in(sql: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", sql)).intersection(metadata.tables)


@lru_cache(maxsize=500)
def _as_one(writes: tuple[str, ...]) -> str:
    """All but the last become parts of its WITH clause, with their parameters renumbered."""
    parts, taken = [], 0
    for sql in writes:
        pieces = re.split(r"(?<=\$)(\d+)", sql)
        numbers = [int(piece) + taken for piece in pieces[1::2]]
        pieces[1::2], taken = map(str, numbers), max(numbers)
        parts.append("".join(pieces))
    first = ", ".join(f"write_{n} AS ({part})" for n, part in enumerate(parts[:-1]))
    return f"WITH {first} {parts[-1]}" if first else parts[-1]


class PostgresSession(Session):
    """The cost here is round trips, so blind writes wait and go as one, until their tables are needed."""

    def __init__(self, database: Database, connection: Any) -> None:
        self._database, self.connection = database, connection
        self.bulk = False
        self._forget_writes()

    async def fetch(self, statement: Statement[T], params: Params) -> list[T]:
        sql, arguments = statement.postgresql
        tables = _tables_in(sql)
        if not self._written.isdisjoint(tables):
            await self._send_writes()
        if statement.blind and not self.bulk:
            self._writes.append(sql)
            self._arguments += arguments(params)
            self._written |= tables
            return []
        return [*statement.rows(await self._run(sql, arguments(params)))]

    async def script(self, sql: str) -> None:
        if sql.startswith("ROLLBACK"):
            self._forget_writes()
        elif self._writes:
            await self._send_writes()
        if self._database.watch:
            self._database.watch(sql, (), self.bulk)
        if await self.connection.execute(sql) == "ROLLBACK" and sql.startswith("COMMIT"):
            raise Busy("The database gave up the transaction.")

    async def restart(self) -> None:
        await self.script("ROLLBACK AND CHAIN")
        await self.plan_for(self.bulk)

    async def plan_for(self, bulk: bool) -> None:
        self.bulk = bulk
        if bulk:
            await self.script(BULK_PLANS)

    async def _send_writes(self) -> None:
        sql, arguments = _as_one(tuple(self._writes)), self._arguments
        self._forget_writes()
        await self._run(sql, arguments)

    def _forget_writes(self) -> None:
        self._writes: list[str] = []
        self._arguments: list[Any] = []
        self._written: set[str] = set()

    def _run(self, sql: str, arguments: Sequence[Any]) -> Awaitable[list[Any]]:
        if self._database.watch:
            self._database.watch(sql, arguments, self.bulk)
        return self.connection.fetch(sql, *arguments)  # type: ignore[no-any-return]
