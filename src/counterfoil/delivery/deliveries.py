"""One record for each order that the game server is to deliver. Its buyer's lock guards it."""

from typing import Any, Literal, NamedTuple

from counterfoil.kernel.actors import OFFICE, SYSTEM
from counterfoil.kernel.alerts import withdraw_alerts
from counterfoil.kernel.clock import MINUTE, SECOND
from counterfoil.kernel.operations import query
from counterfoil.kernel.paging import Listing, Page, Paging
from counterfoil.kernel.storage import Table
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.transitions import Machine
from counterfoil.kernel.types import Id, Time, View

RETRIES = (SECOND, 5 * SECOND, 30 * SECOND, 2 * MINUTE, 5 * MINUTE)
"""The last one repeats until the deadline."""
AT_ONCE = 16
ENDED = ("delivered", "cancelled")
_ALERTS = ("delivery_failing", "delivery_needs_decision")

DeliveryState = Literal["pending", "cancelling", "needs_decision", "delivered", "cancelled"]


class DeliveryRow(NamedTuple):
    id: str
    """The order's."""
    customer: str
    created_at: int
    deadline: int
    due_at: int | None
    state: str = "pending"
    version: int = 0
    attempts: int = 0
    tries: int = 0
    """Calls since the state last changed or a person asked for a retry."""
    doubts: int = 0
    """Requests to deliver that were not definitely refused. One counts from before it is sent."""
    units: int = 0
    """The most that any of those asked for."""
    last_answer: str | None = None

    def retry_at(self, now: int) -> int:
        at = now + RETRIES[min(self.tries, len(RETRIES)) - 1]
        return min(at, self.deadline) if self.state == "pending" else at


deliveries = Table("deliveries", DeliveryRow)
deliveries.index("state", "id")
deliveries.index("due_at", "id", where=deliveries.c.due_at.is_not(None))

STATES = Machine(
    deliveries,
    "delivery",
    {
        "pending": ["pending", "cancelling", "needs_decision", *ENDED],
        "cancelling": ["cancelling", "needs_decision", *ENDED],
        "needs_decision": ["pending", "cancelling", "needs_decision", *ENDED],
        "delivered": [],
        "cancelled": [],
    },
)
_LIST = Listing(deliveries, "state")
_NEXT = deliveries.select(
    deliveries.c.due_at.is_not(None), order_by=[deliveries.c.due_at, deliveries.c.id], limit=AT_ONCE
)


class Delivery(View):
    order: str
    customer: str
    state: DeliveryState
    attempts: int
    in_doubt: bool
    """The game server may have delivered without our knowing."""
    last_answer: str | None
    created_at: Time
    deadline: Time
    due_at: Time | None


class DeliveryFilter(Paging):
    state: DeliveryState | None = None


def delivery_view(row: DeliveryRow) -> Delivery:
    return Delivery.of(row, order=row.id, in_doubt=row.doubts > 0 and row.state not in ENDED)


async def find_delivery(tx: Tx, order: str) -> DeliveryRow:
    return await deliveries.require(tx, "delivery for the order", order)


async def end_delivery(tx: Tx, row: DeliveryRow, state: str, /, **changes: Any) -> DeliveryRow:
    """Nobody need look at it any more, so its alerts are resolved."""
    await withdraw_alerts(tx, _ALERTS, row.id, f"The delivery ended as {state}.")
    return await STATES.move(tx, row, state, due_at=None, **changes)


@query(SYSTEM)
async def next_deliveries(tx: Tx) -> list[DeliveryRow]:
    return await tx.all(_NEXT)


@query(OFFICE)
async def get_delivery(tx: Tx, id: Id) -> Delivery:
    """Read how an order's delivery to the game server stands."""
    return delivery_view(await find_delivery(tx, id))


@query(OFFICE)
async def list_deliveries(tx: Tx, filter: DeliveryFilter) -> Page[Delivery]:
    """List deliveries to the game server, newest order first."""
    return await _LIST.page(tx, filter, delivery_view)
