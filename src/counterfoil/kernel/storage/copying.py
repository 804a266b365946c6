"""Moves every row of a SQLite file into an empty PostgreSQL database, in one transaction."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import apsw
import sqlalchemy as sa

from counterfoil.kernel.storage import schema
from counterfoil.kernel.storage.database import Database, Session, StorageError
from counterfoil.kernel.storage.expressions import rows
from counterfoil.kernel.storage.statement import Statement
from counterfoil.kernel.storage.table import metadata

STEP_ROWS = 5000
STEP_CHARACTERS = 4_000_000


@contextmanager
def _alone_with(path: str) -> Iterator[apsw.Connection]:
    """Nobody else has the file open, nor can open it, so no write is left behind."""
    with closing(apsw.Connection(path, apsw.SQLITE_OPEN_READWRITE)) as source:
        try:
            source.execute("PRAGMA locking_mode=EXCLUSIVE; BEGIN IMMEDIATE").fetchall()
        except apsw.BusyError:
            raise StorageError(
                f"{path} is in use. Stop the server, so that no sale is left behind."
            ) from None
        yield source


async def copy_to_postgres(
    path: str, target: Database, verify: Callable[[Session], Awaitable[None]]
) -> dict[str, int]:
    """Answers each table's number of rows. If `verify` raises, the target is left as it was."""

    async def work(session: Session) -> dict[str, int]:
        async with target.changing_schema(session):
            await schema.upgrade(target, session)
            for table in metadata.sorted_tables:
                if await _count(session, table):
                    raise StorageError(f"The target is not empty: it has {table.name}. Nothing was copied.")
            copied = {table.name: await _copy(source, session, table) for table in metadata.sorted_tables}
        await verify(session)
        return copied

    with _alone_with(path) as source:
        return await target.write(work, bulk=True)


async def _copy(source: apsw.Connection, session: Session, table: sa.Table) -> int:
    kinds = {column.name: column.type.python_type for column in table.columns}
    insert = Statement[Any](sa.insert(table).from_select(list(kinds), sa.select(rows("rows", **kinds))))
    read = 0
    for step in _steps(source, table):
        await session.fetch(insert, {"rows": step})
        read += len(step)
    if (arrived := await _count(session, table)) != read:
        raise StorageError(f"{arrived} of {read} rows of {table.name} arrived. Nothing was copied.")
    if read:
        await session.script(f'ANALYZE "{table.name}"')
    return read


def _steps(source: apsw.Connection, table: sa.Table) -> Iterator[list[list[Any]]]:
    flags = [n for n, column in enumerate(table.columns) if column.type.python_type is bool]
    step: list[list[Any]] = []
    size = 0
    for stored in source.execute(Statement[Any](sa.select(table)).sqlite.sql):
        row = list(stored)
        for n in flags:
            row[n] = None if row[n] is None else bool(row[n])
        step.append(row)
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if len(step) == STEP_ROWS or size > STEP_CHARACTERS:
            yield step
            step, size = [], 0
    if step:
        yield step


async def _count(session: Session, table: sa.Table) -> int:
    return (await session.fetch(Statement.of_values(sa.select(sa.func.count()).select_from(table), int), {}))[
        0
    ]
