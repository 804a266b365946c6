"""From carts to paid orders, and how often requests are refused or replayed."""

from collections import Counter

import sqlalchemy as sa

from counterfoil.kernel.actors import OFFICE, SYSTEM
from counterfoil.kernel.books import day_around
from counterfoil.kernel.clock import DAY, HOUR
from counterfoil.kernel.engine import Caller
from counterfoil.kernel.jobs import job
from counterfoil.kernel.marks import lock_mark, move_mark
from counterfoil.kernel.operations import command, flow, query
from counterfoil.kernel.pools import NEVER
from counterfoil.kernel.storage import Statement, param, total
from counterfoil.kernel.storage.table import PRUNE_STEP
from counterfoil.kernel.tallies import BUCKET, TallyRow, add_tallies, tallies
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import View
from counterfoil.statements.statement import Period

MOST_SOURCES = 100
FINE_FOR = 7 * DAY
"""Days that ended longer ago are folded into their first bucket, so that a long period reads few rows."""

_COUNTS = Statement[tuple[str, str, int]](
    sa.select(tallies.c.name, tallies.c.label, total(tallies.c.amount))
    .where(tallies.mine, tallies.c.bucket >= param("since", int), tallies.c.bucket < param("until", int))
    .group_by(tallies.c.name, tallies.c.label)
    .order_by(tallies.c.name, tallies.c.label)
)
_NEXT_TO_FOLD = tallies.select(tallies.c.bucket >= param("since", int), limit=1)
_TAKE_OUT = tallies.delete(
    tallies.unlocked(
        tallies.c.bucket > param("since", int), tallies.c.bucket < param("until", int), most=PRUNE_STEP
    )
)


class Steps(View):
    checkouts: int = 0
    orders: int = 0
    paid_orders: int = 0


class Funnel(Steps):
    carts: int = 0
    """Times that an empty cart was given its first line."""
    keyed_requests: int = 0
    replays: int = 0
    by_source: dict[str, Steps]
    """The 100 with the most checkouts. Those that named no source are under the empty name."""
    by_buyer: dict[str, Steps]
    """`new` until a buyer's first payment, then `returning`."""
    refusals: dict[str, int]


@flow(OFFICE)
async def get_funnel(caller: Caller, period: Period) -> Funnel:
    """Counts of carts, checkouts, orders, payments, replays and refusals, by whole days after a week."""
    await caller.engine.tallies.flush(caller.engine)
    return await caller.as_system().run(read_funnel.of(period.since or 0, period.until or NEVER))


@job(every=HOUR)
@command(SYSTEM)
async def fold_tallies(tx: Tx) -> bool:
    """Folds a step's worth of the oldest day that has not been, and says whether there may be more."""
    first = await tx.first(_NEXT_TO_FOLD, since=await lock_mark(tx, "tallies"))
    if first is None or first.bucket >= _folded_until(tx):
        return False
    start, end = day_around(first.bucket, tx.tenant.zone)
    taken = await tx.all(_TAKE_OUT, since=start, until=end)
    sums: Counter[tuple[str, str]] = Counter()
    for row in taken:
        sums[row.name, row.label] += row.amount
    await add_tallies(tx, [TallyRow(start, *key, amount) for key, amount in sums.items()])
    if len(taken) < PRUNE_STEP:
        await move_mark(tx, "tallies", end)
    return True


@query(SYSTEM, bulk=True)
async def read_funnel(tx: Tx, since: int, until: int) -> Funnel:
    # Widened to whole days by age alone, so that the answer doesn't depend on how far folding has come.
    since -= since % BUCKET
    if 0 < since < _folded_until(tx):
        since = day_around(since, tx.tenant.zone)[0]
    if 0 < until < _folded_until(tx):
        until = day_around(until - 1, tx.tenant.zone)[1]
    funnel = Funnel(by_source={}, by_buyer={"new": Steps(), "returning": Steps()}, refusals={})
    for name, label, amount in await tx.all(_COUNTS, since=since, until=until):
        if name == "refusals":
            funnel.refusals[label] = amount
            continue
        counted: list[Steps] = [funnel]
        if name in Steps.model_fields:
            buyer, _, source = label.partition("/")
            counted += [funnel.by_buyer[buyer], funnel.by_source.setdefault(source, Steps())]
        for steps in counted:
            setattr(steps, name, getattr(steps, name) + amount)
    busiest = sorted(funnel.by_source.items(), key=lambda source: -source[1].checkouts)
    funnel.by_source = dict(busiest[:MOST_SOURCES])
    return funnel


def _folded_until(tx: Tx) -> int:
    return day_around(tx.now - FINE_FOR, tx.tenant.zone)[0]
