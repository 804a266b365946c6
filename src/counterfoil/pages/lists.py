"""A list is a paged query and its columns. It pages by cursor, filters and exports."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

from starlette.responses import Response

from counterfoil.api.endpoint import response_for
from counterfoil.api.parsing import ID, read_value
from counterfoil.kernel.errors import Invalid, NotFound
from counterfoil.kernel.operations import Operation
from counterfoil.kernel.paging import LONGEST_PAGE
from counterfoil.pages.arguments import Mistakes, make_call
from counterfoil.pages.blocks import Block
from counterfoil.pages.columns import Column
from counterfoil.pages.controls import Control, Field, choose, controls_of
from counterfoil.pages.forms import Form
from counterfoil.pages.values import Reader
from counterfoil.pages.visit import Visit
from counterfoil.sheets import MEDIA_TYPES, attachment

PAGE_LENGTH = 30


@dataclass(eq=False)
class List(Block):
    template: ClassVar[str] = "list.html"

    operation: Operation[Any, ..., Any]
    columns: Sequence[Column]
    _: KW_ONLY
    filters: str | list[str | Field] = ""
    """Fields of the query. `customer` also works where the API takes `?customer=`."""
    given: Mapping[str, Any] = field(default_factory=dict)
    customer: str | None = None
    actions: Sequence[Form] = ()
    empty: str = "Nothing here yet."
    length: int = PAGE_LENGTH
    extend: Callable[[list[Any]], Awaitable[Sequence[Any]]] | None = None
    """Adds to a page of rows what another query knows about them."""

    def __post_init__(self) -> None:
        self.name = self.operation.name.removeprefix("list_")
        self.cursor_name = f"{self.name}_after"
        self.rows: Sequence[Any] = ()
        self.next_cursor: str | None = None
        self.errors: dict[str, str] = {}

    @cached_property
    def controls(self) -> list[Control]:
        fields = [self.filters] if isinstance(self.filters, str) else self.filters
        chosen = choose({"customer": Control("customer", "text")} | controls_of(self.operation), fields)
        return [_as_filter(control) for control in chosen]

    def shown(self, visit: Visit) -> bool:
        return visit.can(self.operation)

    def forms(self) -> Iterator[Form]:
        return iter(self.actions)

    def filtered(self, visit: Visit) -> bool:
        return any(visit.query.get(control.name) for control in self.controls)

    async def load(self, visit: Visit) -> None:
        try:
            self.rows, self.next_cursor = await self._page(
                visit, visit.query.get(self.cursor_name), self.length
            )
        except Mistakes as mistakes:
            self.errors = mistakes.errors
        except NotFound:
            if not self.filtered(visit):
                raise

    async def export(self, visit: Visit, format: str) -> Response:
        """Every row that the filters match, a page at a time."""
        try:
            first = await self._page(visit, None, LONGEST_PAGE)
        except Mistakes:
            return visit.redirect(visit.here(export=None))

        async def pages() -> AsyncIterator[Sequence[Any]]:
            rows, cursor = first
            yield rows
            while cursor:
                rows, cursor = await self._page(visit, cursor, LONGEST_PAGE)
                yield rows

        return download(visit, self.name, format, self.columns, pages())

    async def _page(self, visit: Visit, cursor: str | None, limit: int) -> tuple[Sequence[Any], str | None]:
        reader = Reader(visit, visit.query)
        data = reader.read_all(self.controls, {}, None) | {**self.given, "cursor": cursor, "limit": limit}
        customer = self.customer
        if "customer" in data and "customer" not in controls_of(self.operation):
            customer = read_value("customer", ID, str(data["customer"]))
        page = await visit.run(make_call(visit, self.operation, data, reader), customer=customer)
        return await self.extend(page.data) if self.extend else page.data, page.next_cursor


def _as_filter(control: Control) -> Control:
    if control.kind == "flag":
        return replace(control, kind="choice", words=(True, False))
    return replace(control, kind="date") if control.kind == "time" else control


def download(
    visit: Visit, name: str, format: str, columns: Sequence[Column], pages: AsyncIterator[Sequence[Any]]
) -> Response:
    """Amounts are plain numbers in a spreadsheet, so their currency gets a column."""
    if format not in MEDIA_TYPES:
        raise Invalid("export", "choose csv or xlsx")
    if priced := next((column for column in columns if column.kind == "money"), None):
        columns = [
            *columns,
            Column("text", "currency", value=lambda row: priced.asset_of(row) or visit.tenant.currency),
        ]
    cells = ([[column.cell(visit, row) for column in columns] for row in rows] async for rows in pages)
    return response_for(attachment(name, format, [column.heading(visit) for column in columns], cells))
