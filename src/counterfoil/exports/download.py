"""Turns a list that pages into a file that streams."""

from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from counterfoil.kernel.assets import get_asset
from counterfoil.kernel.clock import to_datetime
from counterfoil.kernel.engine import Caller
from counterfoil.kernel.money import to_major
from counterfoil.kernel.operations import Call
from counterfoil.kernel.paging import LONGEST_PAGE, Page, Paging
from counterfoil.kernel.types import Input
from counterfoil.kernel.wire import Reply
from counterfoil.sheets import attachment

P = TypeVar("P", bound=Paging)


class ExportFormat(Input):
    format: Literal["csv", "xlsx"] = "csv"


@dataclass(frozen=True)
class Layout:
    """The fields of a view that become columns. Amounts go out in major units, and times as local ones."""

    name: str
    columns: Sequence[str]
    amounts: Sequence[str]
    times: Sequence[str] = ()
    currency_field: str = "currency"


async def download(
    caller: Caller,
    layout: Layout,
    asked: ExportFormat,
    kind: type[P],
    read: Callable[[P], Call[Page[Any]]],
    currency: str | None = None,
) -> Reply:
    """`asked` also holds the filters of `kind`. `currency` is for rows that don't name their own."""
    filters = {name: value for name, value in asked if name in kind.model_fields}
    zone, decimals = caller.actor.tenant.zone, dict[str, int]()

    async def page_at(cursor: str | None) -> Page[Any]:
        return await caller.run(read(kind(**filters, cursor=cursor, limit=LONGEST_PAGE)))

    async def cells(item: Any) -> list[Any]:
        asset = currency or getattr(item, layout.currency_field)
        if asset not in decimals:
            decimals[asset] = (await caller.run(get_asset.of(asset))).decimals
        row = {name: getattr(item, name) for name in layout.columns}
        row |= {
            name: to_major(row[name], decimals[asset]) for name in layout.amounts if row[name] is not None
        }
        row |= {name: to_datetime(row[name], zone) for name in layout.times if row[name] is not None}
        return list(row.values())

    async def batches(page: Page[Any]) -> AsyncIterator[list[list[Any]]]:
        while True:
            yield [await cells(item) for item in page.data]
            if page.next_cursor is None:
                return
            page = await page_at(page.next_cursor)

    # The first page is read here, while a refusal can still be the answer.
    rows = batches(await page_at(None))
    name = f"{layout.name}-{to_datetime(caller.engine.clock(), zone):%Y%m%d}"
    return attachment(name, asked.format, layout.columns, rows)
