"""Money taken for orders and paid back, day by day. It reads the books' daily sums, never the orders."""

from datetime import date, timedelta
from typing import Annotated

from pydantic import Field

from counterfoil.kernel import books
from counterfoil.kernel.actors import OFFICE, SYSTEM
from counterfoil.kernel.clock import midnight, to_datetime
from counterfoil.kernel.engine import Caller
from counterfoil.kernel.operations import flow, query
from counterfoil.kernel.storage import param
from counterfoil.kernel.sums import whole
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import View
from counterfoil.payments.records import HELD
from counterfoil.statements.payouts import InCurrency

_DAYS = books.book_days.select(
    books.book_days.matches("book", "asset"), books.book_days.c.day >= param("since", int)
)


class RecentDays(InCurrency):
    days: Annotated[int, Field(ge=1, le=366)] = 14


class DayTakings(View):
    day: date
    taken: int = 0
    paid_back: int = 0


class Takings(View):
    currency: str
    taken: int
    paid_back: int
    days: list[DayTakings]


@flow(OFFICE)
async def get_takings(caller: Caller, asked: RecentDays) -> Takings:
    """Payments for orders and refunds on each recent day, oldest first, today included."""
    now, system = caller.engine.clock() + 1, caller.as_system()
    while await system.run(books.book_entries.of(now)):
        pass
    return await system.run(read_takings.of(asked))


@query(SYSTEM)
async def read_takings(tx: Tx, asked: RecentDays) -> Takings:
    zone, currency = tx.tenant.zone, asked.currency or tx.tenant.currency
    first = to_datetime(tx.now, zone).date() - timedelta(days=asked.days - 1)
    days = {
        midnight(day, zone): DayTakings(day=day) for day in (first + timedelta(n) for n in range(asked.days))
    }
    for row in await tx.all(_DAYS, book=HELD, asset=currency, since=min(days)):
        if row.day in days and row.kind == "payment":
            days[row.day].taken += whole(row.amount, row.carried)
        elif row.day in days and row.kind == "refund":
            days[row.day].paid_back -= whole(row.amount, row.carried)
    found = list(days.values())
    taken, paid_back = sum(day.taken for day in found), sum(day.paid_back for day in found)
    return Takings(currency=currency, taken=taken, paid_back=paid_back, days=found)
