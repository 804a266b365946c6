"""Sums of ledger accounts, by day, in an order that only committed entries get.

An entry is booked some time after its commit, at its own time or, if the books are already closed past
that, at the closing time. So a closed period's figures never change, however late an entry commits.
"""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from counterfoil.kernel.actors import SYSTEM
from counterfoil.kernel.audit import Check, Select, breaches, disagreements
from counterfoil.kernel.clock import SECOND, midnight, period_around
from counterfoil.kernel.jobs import job
from counterfoil.kernel.ledger import DEBT, WALLET, entries
from counterfoil.kernel.marks import lock_mark, move_mark
from counterfoil.kernel.operations import command
from counterfoil.kernel.storage import Statement, Table, greatest, param, starts_with, total
from counterfoil.kernel.sums import split, whole
from counterfoil.kernel.tallies import BUCKET
from counterfoil.kernel.transaction import Tx

BOOKING_STEP = 1000
ALL_WALLETS = "wallets"
ALL_DEBTS = "debts"


class DayRow(NamedTuple):
    book: str
    """An account, except that all wallets share one book and all debts another."""
    asset: str
    day: int
    kind: str
    amount: int
    carried: int


book_days = Table("book_days", DayRow, key=("book", "asset", "day", "kind"))

Sums = Counter[tuple[str, str, str]]
"""Amounts by book, asset and kind of transfer."""

_book = sa.case(
    (starts_with(entries.c.account, WALLET), ALL_WALLETS),
    (starts_with(entries.c.account, DEBT), ALL_DEBTS),
    else_=entries.c.account,
)
_amount, _carried = split(entries.c.amount)
_BOOK = Statement[tuple[str, str, int, str, int, int]](
    sa.update(entries.sql)
    .where(entries.unlocked(entries.c.booked_at.is_(None), most=BOOKING_STEP))
    .values(booked_at=greatest(entries.c.at, param("closed_until", int)))
    .returning(_book, entries.c.asset, entries.c.booked_at, entries.c.kind, _amount, _carried)
)
_ADD = book_days.upserter(lambda new: {name: book_days.c[name] + new[name] for name in ("amount", "carried")})
_day_sums = total(book_days.c.amount), total(book_days.c.carried)
_entry_sums = total(_amount), total(_carried)
_DAYS_BEFORE = Statement[tuple[str, str, str, int, int]](
    sa.select(book_days.c.book, book_days.c.asset, book_days.c.kind, *_day_sums)
    .where(book_days.mine, book_days.c.day < param("until", int))
    .group_by(book_days.c.book, book_days.c.asset, book_days.c.kind)
)
_BOOKED_BETWEEN = Statement[tuple[str, str, str, int, int]](
    sa.select(_book, entries.c.asset, entries.c.kind, *_entry_sums)
    .where(
        entries.mine, entries.c.booked_at >= param("since", int), entries.c.booked_at < param("until", int)
    )
    .group_by(_book, entries.c.asset, entries.c.kind)
)
# One statement, so that an entry being booked meanwhile is counted exactly once.
_BALANCE = Statement[tuple[int, int]](
    sa.union_all(
        sa.select(*_day_sums).where(book_days.mine, book_days.matches("book", "asset")),
        sa.select(*_entry_sums)
        .where(entries.mine, entries.c.booked_at.is_(None))
        .where(entries.c.account == param("book"), entries.matches("asset")),
    )
)


@job(every=30 * SECOND)
@command(SYSTEM)
async def book_entries(tx: Tx, close_until: int = 0) -> bool:
    """Books a step's worth and says whether there is more. Once there isn't, closes up to the given time."""
    closed_until = await lock_mark(tx, "books")
    booked = await tx.all(_BOOK, closed_until=closed_until)
    amounts: Counter[tuple[str, str, int, str]] = Counter()
    carries = amounts.copy()
    for book, asset, at, kind, amount, carried in booked:
        key = book, asset, day_around(at - at % BUCKET, tx.tenant.zone)[0], kind
        amounts[key] += amount
        carries[key] += carried
    await _ADD(tx, [DayRow(*key, amount, carries[key]) for key, amount in amounts.items()])
    if len(booked) < BOOKING_STEP and close_until > closed_until:
        await move_mark(tx, "books", close_until)
    return len(booked) == BOOKING_STEP


async def balance(tx: Tx, account: str, asset: str) -> int:
    """Of any account but a wallet, booked or not."""
    return sum(whole(*parts) for parts in await tx.all(_BALANCE, book=account, asset=asset))


async def sums_before(tx: Tx, until: int) -> Sums:
    """Everything booked before a time, which the books must be closed up to."""
    start, end = day_around(until - until % BUCKET, tx.tenant.zone)
    if until == start:
        return _sums(await tx.all(_DAYS_BEFORE, until=start))
    # The whole day less its remainder, which is empty when the time is now.
    sums = _sums(await tx.all(_DAYS_BEFORE, until=end))
    sums.subtract(_sums(await tx.all(_BOOKED_BETWEEN, since=until, until=end)))
    return sums


def _sums(rows: Iterable[tuple[str, str, str, int, int]]) -> Sums:
    return Counter({(book, asset, kind): whole(*parts) for book, asset, kind, *parts in rows})


@lru_cache(maxsize=1024)
def day_around(at: int, zone: ZoneInfo) -> tuple[int, int]:
    today, tomorrow = period_around(at, "day", zone)
    return midnight(today, zone), midnight(tomorrow, zone)


@breaches("books: {0} in {1} is summed as {3} for {2}, but its booked entries add up to {4}")
def _books_equal_entries() -> Select:
    return _disagreeing(book_days.c.amount, _amount)


@breaches("books: {0} in {1} carries {3} for {2}, but its booked entries carry {4}")
def _carries_equal_entries() -> Select:
    return _disagreeing(book_days.c.carried, _carried)


def _disagreeing(stored: sa.ColumnElement[int], part: sa.ColumnElement[int]) -> Select:
    c = book_days.c
    booked = sa.select(_book, entries.c.asset, entries.c.kind, part)
    return disagreements(
        sa.select(c.book, c.asset, c.kind, stored).where(book_days.mine),
        booked.where(entries.mine, entries.c.booked_at.is_not(None)),
    )


CHECKS: list[Check] = [_books_equal_entries, _carries_equal_entries]
