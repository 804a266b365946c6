"""How a feature states an invariant for `counterfoil audit`."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import cache
from typing import Any

import sqlalchemy as sa

from counterfoil.kernel.paging import LONGEST_PAGE, Listing, Paging
from counterfoil.kernel.storage import Statement, Table, total
from counterfoil.kernel.storage.table import Row
from counterfoil.kernel.sums import split, whole
from counterfoil.kernel.transaction import Tx

MOST_BREACHES = 100
_CARRIED = "stored_carried"

Select = sa.Select[*tuple[Any, ...]]
Check = Callable[[Tx], Awaitable[list[str]]]
"""Recomputes something from the records and names each breach."""


def breaches(message: str) -> Callable[[Callable[[], Select]], Check]:
    """Makes a check of a function whose query selects what is wrong. `message` is formatted with each row."""

    def declare(select: Callable[[], Select]) -> Check:
        @cache
        def statement() -> Statement[tuple[Any, ...]]:
            wrong = select().limit(MOST_BREACHES)
            return (
                Statement(wrong, _with_whole_sums) if _CARRIED in wrong.selected_columns else Statement(wrong)
            )

        async def check(tx: Tx) -> list[str]:
            return [message.format(*row) for row in await tx.all(statement())]

        return check

    return declare


def disagreements(stored: Select, *sources: Select) -> Select:
    """Each select gives the same key columns, then an amount. Selects every key, with both sums, where the
    stored amounts differ from those of all sources together. A key that one side lacks counts as zero there.
    """

    def side(select: Select, is_stored: bool) -> Select:
        *keys, amount = select.selected_columns
        zero = sa.literal(0)
        return select.with_only_columns(
            *(key.label(f"key_{n}") for n, key in enumerate(keys)),
            (amount if is_stored else zero).label("stored"),
            (zero if is_stored else amount).label("found"),
            maintain_column_froms=True,
        )

    both = sa.union_all(side(stored, True), *(side(source, False) for source in sources)).subquery()
    *keys, kept, found = both.c
    kept_rest, kept_carried, found_rest, found_carried = map(total, (*split(kept), *split(found)))
    rest, carried = split(kept_rest - found_rest)
    return (
        sa.select(*keys, kept_rest, kept_carried.label(_CARRIED), found_rest, found_carried)
        .group_by(*keys)
        .having((rest != 0) | (carried != found_carried - kept_carried))
    )


def _with_whole_sums(*row: Any) -> tuple[Any, ...]:
    """A row of `disagreements` ends with two sums, each in two parts."""
    return *row[:-4], whole(*row[-4:-2]), whole(*row[-2:])


async def in_steps(tx: Tx, table: Table[Row]) -> AsyncIterator[list[Row]]:
    """A whole table in key order and bounded memory."""
    listing, paging = Listing(table, by=table.key, ascending=True), Paging(limit=LONGEST_PAGE)
    while True:
        found, cursor = await listing.rows(tx, paging)
        yield found
        if cursor is None:
            return
        paging = Paging(limit=LONGEST_PAGE, cursor=cursor)
