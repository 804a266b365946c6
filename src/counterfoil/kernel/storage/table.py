"""A table declared by its row type. Its statements never leave the running tenant."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import cache, cached_property
from itertools import chain
from operator import itemgetter
from typing import Any, Generic, Protocol, TypeVar, get_args, get_type_hints

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import Insert, insert

from counterfoil.kernel.errors import NotFound
from counterfoil.kernel.storage.expressions import TENANT, among, param, rows, type_of
from counterfoil.kernel.storage.statement import Statement

Row = TypeVar("Row", bound=tuple[Any, ...])
Found = TypeVar("Found")
Condition = sa.ColumnElement[bool]

PRUNE_STEP = 1000
FEW_ROWS = 5
"""Up to so many are spelled out in an INSERT: quicker than passing a list, but compiled for each count."""

metadata = sa.MetaData()


class Runner(Protocol):
    def all(self, statement: Statement[Found], /, **params: Any) -> Awaitable[list[Found]]: ...


class Table(Generic[Row]):
    """`row` is a NamedTuple. The tenant column is added in front of it, of the key and of every index.

    `wide` marks rows of a kilobyte or so, which SQLite stores better apart from their key.
    """

    def __init__(self, name: str, row: type[Row], key: Sequence[str] = ("id",), wide: bool = False) -> None:
        hints = get_type_hints(row)
        self.row, self.key = row, tuple(key)
        self.key_of = itemgetter(slice(len(key)))
        self.kinds: dict[str, type] = {field: (*get_args(hint), hint)[0] for field, hint in hints.items()}
        if tuple(hints)[: len(key)] != self.key:
            raise TypeError(f"The key of {name} must be its row's first fields, so that rows sort by key.")
        self.sql = sa.Table(
            name,
            metadata,
            sa.Column("tenant", type_of[str], nullable=False),
            *(
                sa.Column(field, type_of[kind], nullable=hints[field] is not kind, autoincrement=False)
                for field, kind in self.kinds.items()
            ),
            sa.PrimaryKeyConstraint("tenant", *key),
            implicit_returning=False,
            sqlite_strict=True,
            sqlite_with_rowid=wide,
        )
        self.c = self.sql.c
        self.columns = [self.c[field] for field in self.kinds]
        self.mine = self.c.tenant == TENANT

    def index(
        self, *columns: str, unique: bool = False, where: Condition | None = None, name: str | None = None
    ) -> None:
        if unique and where is None and any(self.c[column].nullable for column in columns):
            raise TypeError("NULLs never collide, so a business key can't have a nullable column.")
        sa.Index(
            f"{self.sql.name}_{name or 'by_' + columns[0]}",
            self.c.tenant,
            *(self.c[column] for column in columns),
            unique=unique,
            sqlite_where=where,
            postgresql_where=where,
        )

    def matches(self, *columns: str) -> Condition:
        """Each of these columns equals the parameter of the same name."""
        return sa.and_(*(self.c[column] == param(column, self.kinds[column]) for column in columns))

    def select(
        self,
        *where: Condition,
        order_by: Sequence[Any] | None = None,
        limit: int | sa.ColumnElement[int] | None = None,
        lock: bool = False,
    ) -> Statement[Row]:
        """Rows come in key order unless `order_by` says otherwise."""
        order = [self.c[column] for column in self.key] if order_by is None else order_by
        query = sa.select(*self.columns).where(self.mine, *where).order_by(*order).limit(limit)
        return Statement(query.with_for_update(key_share=True) if lock else query, self.row)

    def update(self, *where: Condition, **values: Any) -> Statement[Any]:
        """Answers the last key column of each changed row, so that a guard's outcome can be checked."""
        changed = sa.update(self.sql).where(self.mine, *where).values(values)
        return Statement.of_values(changed.returning(self.c[self.key[-1]]), object)

    def assign(self, *columns: str) -> Statement[Any]:
        """Sets these columns of one row. The values and the key are parameters of the same names."""
        return self.update(self.matches(*self.key), **self.params(columns))

    def overwrite(self, *columns: str) -> Statement[Any]:
        """Like `assign`, for a row that this transaction has locked. It answers nothing."""
        changed = sa.update(self.sql).where(self.mine, self.matches(*self.key)).values(self.params(columns))
        return Statement(changed, blind=True)

    def params(self, columns: Iterable[str]) -> dict[str, sa.ColumnElement[Any]]:
        return {column: param(column, self.kinds[column]) for column in columns}

    def delete(self, *where: Condition) -> Statement[Row]:
        return Statement(sa.delete(self.sql).where(self.mine, *where).returning(*self.columns), self.row)

    def pruner(self, *where: Condition) -> Callable[..., Awaitable[bool]]:
        """A bounded step of a clean-up, which says whether there may be more.

        It skips locked rows, so it can't deadlock with a command.
        """
        gone = sa.delete(self.sql).where(self.unlocked(*where, most=PRUNE_STEP))
        step = Statement.of_values(gone.returning(self.c[self.key[-1]]), object)

        async def prune(tx: Runner, **params: Any) -> bool:
            return len(await tx.all(step, **params)) == PRUNE_STEP

        return prune

    def unlocked(self, *where: Condition, most: int | None = None) -> Condition:
        """Chooses the tenant's matching rows that no one else has locked, for an UPDATE or DELETE."""
        key = [self.c[column] for column in self.key]
        chosen = sa.select(*key).where(self.mine, *where).limit(most).with_for_update(skip_locked=True)
        # SQLite uses no index for a row-value IN whose own select has a LIMIT, hence the second select.
        return self.mine & sa.tuple_(*key).in_(sa.select(chosen.subquery()))

    def inserter(self, finish: Callable[[Insert], sa.Insert]) -> "Inserter[Row]":
        """`finish` may add ON CONFLICT, with no parameters, and RETURNING of whole rows."""
        return Inserter(self, finish)

    def upserter(self, changes: Callable[[Any], dict[str, Any]], returning: bool = False) -> "Inserter[Row]":
        """`changes` maps the proposed row to what is set if its key exists. Rows lock in the order given."""

        def finish(insert: Insert) -> sa.Insert:
            insert = insert.on_conflict_do_update(
                index_elements=["tenant", *self.key], set_=changes(insert.excluded)
            )
            return insert.returning(*self.columns) if returning else insert

        return self.inserter(finish)

    @cached_property
    def insert(self) -> "Inserter[Row]":
        return Inserter(self, lambda insert: insert, blind=True)

    @cached_property
    def insert_new(self) -> "Inserter[Row]":
        """Skips rows that any unique key already has, and answers the rest."""
        return self.inserter(lambda insert: insert.on_conflict_do_nothing().returning(*self.columns))

    @cached_property
    def save(self) -> "Inserter[Row]":
        """Inserts rows, or replaces those with the same key."""
        return self.upserter(lambda new: {name: new[name] for name in self.kinds if name not in self.key})

    async def get(self, tx: Runner, *key: Any, lock: bool = False) -> Row | None:
        found = await tx.all(self._lock if lock else self._get, values=key)
        return found[0] if found else None

    async def require(self, tx: Runner, noun: str, id: str, lock: bool = False) -> Row:
        """Like `get`, but refuses if there is no such row. `noun` is what users call one."""
        row = await self.get(tx, id, lock=lock)
        if row is None:
            raise NotFound(noun, id)
        return row

    async def get_all(self, tx: Runner, ids: Sequence[str]) -> list[Row]:
        """The rows whose first key column is among `ids`, in key order."""
        return await tx.all(self._get_all, ids=ids) if ids else []

    async def remove(self, tx: Runner, *key: Any) -> Row | None:
        gone = await tx.all(self._remove, **dict(zip(self.key, key, strict=True)))
        return gone[0] if gone else None

    @cached_property
    def _get(self) -> Statement[Row]:
        return Statement(self.select(self.matches(*self.key), order_by=()).clause, self.row, in_order=True)

    @cached_property
    def _lock(self) -> Statement[Row]:
        locking = self.select(self.matches(*self.key), order_by=(), lock=True)
        return Statement(locking.clause, self.row, in_order=True)

    @cached_property
    def _get_all(self) -> Statement[Row]:
        return self.select(among(self.c[self.key[0]], "ids"))

    @cached_property
    def _remove(self) -> Statement[Row]:
        return self.delete(self.matches(*self.key))


class Inserter(Generic[Row]):
    """Writes any number of rows with one statement."""

    def __init__(self, table: Table[Row], finish: Callable[[Insert], sa.Insert], blind: bool = False) -> None:
        self.table, self._finish, self._blind = table, finish, blind
        self._few = cache(self._spelled_out)

    async def __call__(self, tx: Runner, listed: Sequence[Row]) -> list[Row]:
        if len(listed) > FEW_ROWS:
            return await tx.all(self._many, rows=listed)
        return await tx.all(self._few(len(listed)), values=chain(*listed)) if listed else []

    def _spelled_out(self, count: int) -> Statement[Row]:
        kinds = self.table.kinds.items()
        values = [(TENANT, *(param(f"{name} {n}", kind) for name, kind in kinds)) for n in range(count)]
        filled = insert(self.table.sql).values(values)
        return Statement(self._finish(filled), self.table.row, self._blind, in_order=True)

    @cached_property
    def _many(self) -> Statement[Row]:
        # SQLite needs a WHERE to tell an upsert's ON CONFLICT from a join's ON.
        source = sa.select(TENANT, *rows("rows", **self.table.kinds).c).where(sa.true())
        filled = insert(self.table.sql).from_select(["tenant", *self.table.kinds], source)
        return Statement(self._finish(filled), self.table.row, self._blind)
