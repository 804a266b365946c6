"""Reserving part of a budget, and then confirming, cancelling or adjusting it."""

from typing import Literal, NamedTuple

import sqlalchemy as sa
from pydantic import Field

from counterfoil.budgets.budgets import POOL, BudgetChange, BudgetRow, Happened, changes, find_budget, record
from counterfoil.kernel import pools
from counterfoil.kernel.actors import FINANCE, SYSTEM
from counterfoil.kernel.errors import Invalid, NotFound, Refusal
from counterfoil.kernel.jobs import NotYet, enqueue, job
from counterfoil.kernel.operations import command, query
from counterfoil.kernel.paging import Listing, Page, Paging
from counterfoil.kernel.pools import NEVER, Claim
from counterfoil.kernel.storage import NOW, Table
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import EndTime, Id, Input, Name, PositiveAmount, Text, Time, View

ReservationState = Literal["reserved", "committed", "released"]


class ReservationRow(NamedTuple):
    budget: str
    id: str
    amount: int
    note: str
    created_by: str
    created_at: int
    expires_at: int | None
    state: str = "reserved"
    returned: int = 0

    @property
    def holder(self) -> str:
        return f"{POOL}{self.budget}/{self.id}"

    def state_at(self, now: int) -> str:
        """It lapses on time, whether or not its job has run."""
        return "released" if self.state == "reserved" and (self.expires_at or NEVER) <= now else self.state


reservations = Table("budget_reservations", ReservationRow, key=("budget", "id"))
reservations.index("budget", "state", "id")

_r = reservations.c
STATE_NOW = sa.case(((_r.state == "reserved") & (_r.expires_at <= NOW), "released"), else_=_r.state)
_STORED_AS = {"reserved": ["reserved"], "committed": ["committed"], "released": ["released", "reserved"]}
_LISTS = {None: Listing(reservations, "budget", ascending=True)} | {
    state: Listing(
        reservations,
        "budget",
        ascending=True,
        always=[sa.literal(state) == STATE_NOW],
        merging={"state": stored},
    )
    for state, stored in _STORED_AS.items()
}
_ADJUSTMENT = changes.select(changes.matches("adjustment", "budget"), order_by=())


class NewReservation(Input):
    amount: PositiveAmount
    note: Text = ""
    expires_at: EndTime | None = Field(default=None, description="Released then, unless it is confirmed.")


class Reservation(View):
    id: str
    budget: str
    state: ReservationState
    amount: int
    returned: int
    """What adjustments have given back of a committed amount."""
    note: str
    expires_at: Time | None
    created_by: str
    created_at: Time


class ReservationFilter(Paging):
    state: ReservationState | None = None


class NewBudgetAdjustment(Input):
    amount: PositiveAmount
    reason: Name


@command(FINANCE, creates=True, traffic="trading")
async def reserve_budget(tx: Tx, id: Id, rid: Id, reservation: NewReservation) -> Reservation:
    """Reserve an amount. A known id answers 200 with its state today, and reserves nothing more."""
    budget = await find_budget(tx, id, lock=True)
    amount, expires_at = reservation.amount, reservation.expires_at
    if known := await reservations.get(tx, id, rid):
        if known.amount != amount:
            raise Refusal("amount_conflict", f"This reservation is for {known.amount}.", amount=known.amount)
        tx.created = False
        return _view(tx, known)
    if expires_at is not None and expires_at <= tx.now:
        raise Invalid("expires_at", "it has passed already")

    def over_budget(left: int) -> Refusal:
        return Refusal("over_budget", f"Only {left} of the budget is left.", available=left)

    row = ReservationRow(id, rid, amount, reservation.note, tx.actor.label, tx.now, expires_at)
    await pools.hold(tx, row.holder, [Claim(POOL + id, amount, over_budget)], expires_at or NEVER)
    if expires_at:
        enqueue(tx, expire_reservation.of(id, rid), at=expires_at)
    return await _save(tx, budget, row, "reserved", reservation.note)


@command(FINANCE, traffic="trading")
async def confirm_reservation(tx: Tx, id: Id, rid: Id) -> Reservation:
    """Commit a reserved amount. A repeat changes nothing."""
    budget, row = await _lock(tx, id, rid)
    if row.state == "committed":
        return _view(tx, row)
    if not await pools.confirm(tx, row.holder, rid, "committed"):
        raise Refusal("invalid_state", "The reservation was cancelled or has expired.", state="released")
    return await _save(tx, budget, row._replace(state="committed"), "committed")


@command(FINANCE, traffic="trading")
async def cancel_reservation(tx: Tx, id: Id, rid: Id) -> Reservation:
    """Release a reserved amount. A repeat changes nothing."""
    budget, row = await _lock(tx, id, rid)
    if row.state == "committed":
        raise Refusal("requires_refund_process", "A committed amount comes back only through an adjustment.")
    return await _release(tx, budget, row)


@job()
@command(SYSTEM)
async def expire_reservation(tx: Tx, id: Id, rid: Id) -> None:
    budget, row = await _lock(tx, id, rid)
    if row.state_at(tx.now) == "reserved":
        raise NotYet(row.expires_at or NEVER)
    await _release(tx, budget, row)


@command(FINANCE, creates=True, traffic="trading")
async def adjust_reservation(
    tx: Tx, id: Id, rid: Id, aid: Id, adjustment: NewBudgetAdjustment
) -> BudgetChange:
    """Give back part of a committed amount, with a reason. A known id answers 200 and gives nothing more."""
    budget, row = await _lock(tx, id, rid)
    if known := await tx.first(_ADJUSTMENT, budget=id, adjustment=aid):
        if (known.reservation, known.amount) != (rid, adjustment.amount):
            detail = f"This adjustment gave back {known.amount} of {known.reservation!r}."
            raise Refusal("amount_conflict", detail, amount=known.amount, reservation=known.reservation)
        tx.created = False
        return BudgetChange.of(known)
    if row.state != "committed":
        raise Refusal("invalid_state", "Only a committed amount is adjusted.", state=row.state_at(tx.now))
    if adjustment.amount > (left := row.amount - row.returned):
        raise Refusal("adjustment_exceeds_commitment", f"Only {left} is still committed.", committed=left)
    await pools.give_back(tx, rid, {POOL + id: adjustment.amount}, adjustment.reason)
    await reservations.save(tx, [row._replace(returned=row.returned + adjustment.amount)])
    return BudgetChange.of(
        await record(tx, budget, "adjusted", adjustment.amount, rid, adjustment.reason, aid)
    )


@query(FINANCE)
async def get_reservation(tx: Tx, id: Id, rid: Id) -> Reservation:
    """Read a reservation."""
    return _view(tx, await _find(tx, id, rid))


@query(FINANCE)
async def list_reservations(tx: Tx, id: Id, filter: ReservationFilter) -> Page[Reservation]:
    """List a budget's reservations by id."""
    await find_budget(tx, id)
    return await _LISTS[filter.state].page(tx, filter, lambda row: _view(tx, row), budget=id)


async def _find(tx: Tx, id: str, rid: str) -> ReservationRow:
    row = await reservations.get(tx, id, rid)
    if row is None:
        raise NotFound("reservation", rid)
    return row


async def _lock(tx: Tx, id: str, rid: str) -> tuple[BudgetRow, ReservationRow]:
    return await find_budget(tx, id, lock=True), await _find(tx, id, rid)


async def _release(tx: Tx, budget: BudgetRow, row: ReservationRow) -> Reservation:
    if row.state != "reserved":
        return _view(tx, row)
    await pools.release(tx, row.holder)
    lapsed = row.state_at(tx.now) == "released"
    return await _save(tx, budget, row._replace(state="released"), "expired" if lapsed else "released")


async def _save(
    tx: Tx, budget: BudgetRow, row: ReservationRow, what: Happened, reason: str = ""
) -> Reservation:
    await reservations.save(tx, [row])
    await record(tx, budget, what, row.amount, row.id, reason)
    return _view(tx, row)


def _view(tx: Tx, row: ReservationRow) -> Reservation:
    return Reservation.of(row, state=row.state_at(tx.now))
