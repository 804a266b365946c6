"""Lists that page by cursor, so that a late page costs what the first one does."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Annotated, Any, Generic, TypeVar

import sqlalchemy as sa
from pydantic import Field, TypeAdapter
from pydantic_core import to_json

from counterfoil.kernel.errors import Invalid
from counterfoil.kernel.storage import Statement, Table, param
from counterfoil.kernel.storage.table import Condition, Row
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Input, SignedAmount, Text, View

T = TypeVar("T")

LONGEST_PAGE = 1000


class Paging(Input):
    cursor: Annotated[str, Field(max_length=4000)] | None = None
    limit: Annotated[int, Field(ge=1, le=LONGEST_PAGE)] = 50


class Page(View, Generic[T]):
    data: list[T]
    next_cursor: str | None


class Listing(Generic[Row]):
    """Newest first unless `ascending`. A filter is a column, or a condition on a parameter of its name.

    Only the filters that are given a value apply, and each combination is compiled once.

    `merging` gives all the values of columns that come before the order in the table's indexes. Where a
    filtered list leaves such a column open, each value is read by itself and the results are merged. So one
    index serves every combination of filters, however few rows match.
    """

    def __init__(
        self,
        table: Table[Row],
        *columns: str,
        by: Sequence[str] = ("id",),
        ascending: bool = False,
        always: Sequence[Condition] = (),
        merging: Mapping[str, Sequence[str]] = {},
        **conditions: Condition,
    ) -> None:
        self._merging = merging
        self._table, self._by, self._ascending, self._always = table, by, ascending, always
        self._filters = {column: table.matches(column) for column in columns} | conditions
        self._statements: dict[tuple[bool, tuple[str, ...]], Statement[Row]] = {}
        self._cursor: TypeAdapter[Any] | None = None

    async def rows(self, tx: Tx, paging: Paging, /, **filters: Any) -> tuple[list[Row], str | None]:
        """Filters not given here are read from the fields of `paging`."""
        values = {name: filters.get(name, getattr(paging, name, None)) for name in self._filters}
        last = self.read_cursor(paging.cursor) if paging.cursor else {}
        after = {f"after_{name}": value for name, value in last.items()}
        shape = (bool(after), tuple(name for name, value in values.items() if value is not None))
        if shape not in self._statements:
            self._statements[shape] = self._compile(*shape)
        found = await tx.all(self._statements[shape], **values, **after, most=paging.limit + 1)
        if len(found) <= paging.limit:
            return found, None
        found.pop()
        return found, self.cursor_after(found[-1])

    def cursor_after(self, row: Row) -> str:
        return urlsafe_b64encode(to_json([getattr(row, name) for name in self._by])).decode()

    async def page(self, tx: Tx, paging: Paging, view: Callable[[Row], T], /, **filters: Any) -> Page[T]:
        found, cursor = await self.rows(tx, paging, **filters)
        return Page(data=[view(row) for row in found], next_cursor=cursor)

    def _compile(self, continues: bool, filters: tuple[str, ...]) -> Statement[Row]:
        order = [self._table.c[name] for name in self._by]
        where = [*self._always, *(self._filters[name] for name in filters)]
        if continues:
            here = sa.tuple_(*order)
            last = sa.tuple_(*(param(f"after_{name}", self._table.kinds[name]) for name in self._by))
            where.append(here > last if self._ascending else here < last)
        table = self._table
        each_open = [
            [table.c[name] == value for value in values]
            for name, values in self._merging.items()
            if filters and name not in filters
        ]
        parts = [
            self._first_rows(sa.select(*table.columns).where(table.mine, *where, *chosen))
            for chosen in product(*each_open)
        ]
        if len(parts) == 1:
            return Statement(parts[0], table.row)
        merged = sa.union_all(*(sa.select(part.subquery()) for part in parts))
        return Statement(self._first_rows(sa.select(merged.subquery())), table.row)

    def _first_rows(self, select: sa.Select[Any]) -> sa.Select[Any]:
        order = [select.selected_columns[name] for name in self._by]
        order_by = order if self._ascending else [column.desc() for column in order]
        return select.order_by(*order_by).limit(param("most", int))

    def read_cursor(self, cursor: str) -> dict[str, Any]:
        if self._cursor is None:
            kinds = tuple(Text if self._table.kinds[name] is str else SignedAmount for name in self._by)
            self._cursor = TypeAdapter(tuple[kinds])  # type: ignore[valid-type]
        try:
            values = self._cursor.validate_json(urlsafe_b64decode(cursor), strict=True)
        except ValueError:
            raise Invalid("cursor", "this is not a cursor that this list gave") from None
        return dict(zip(self._by, values, strict=True))
