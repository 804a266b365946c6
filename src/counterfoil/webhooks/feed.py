"""Reading events in an order that only committed ones have, so that a cursor never skips one."""

from typing import Any

from pydantic_core import from_json

from counterfoil.kernel.actors import OFFICE, SYSTEM
from counterfoil.kernel.clock import DAY
from counterfoil.kernel.engine import Caller
from counterfoil.kernel.errors import Refusal
from counterfoil.kernel.events import EventRow, any_unnumbered, events, number_events
from counterfoil.kernel.marks import marks
from counterfoil.kernel.operations import command, flow, query
from counterfoil.kernel.paging import Listing, Page, Paging
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Id, Time, View
from counterfoil.kernel.upkeep import EVENTS_LAST, EVENTS_PRUNED

_LIST = Listing(events, "type", by=("position",), ascending=True, always=[events.c.position.is_not(None)])


class Event(View):
    id: str
    type: str
    timestamp: Time
    tenant: str
    subject: str
    data: dict[str, Any]


class EventFilter(Paging):
    type: Id | None = None


class EventPage(Page[Event]):
    resume_cursor: str
    """Where to go on from later. Unlike `next_cursor`, it is there at the end of the list too."""


def event_view(tx: Tx, row: EventRow) -> Event:
    return Event.of(row, timestamp=row.at, tenant=tx.tenant.id, data=from_json(row.data))


@flow(OFFICE)
async def list_events(caller: Caller, filter: EventFilter) -> EventPage:
    """List events, oldest first. Polling from `resume_cursor` gives each event exactly once."""
    system = caller.as_system()
    page = await system.run(read_numbered_events.of(filter))
    if page.next_cursor and len(page.data) < filter.limit:
        await system.run(number_new_events.of())
        page = await system.run(read_numbered_events.of(filter))
    return page


@query(SYSTEM)
async def read_numbered_events(tx: Tx, filter: EventFilter) -> EventPage:
    reached = dict(await marks.get_all(tx, ["events", EVENTS_PRUNED]))
    pruned = reached.get(EVENTS_PRUNED, 0)
    if filter.cursor and _LIST.read_cursor(filter.cursor)["position"] < pruned:
        raise Refusal(
            "cursor_expired",
            f"Events after this cursor were deleted at {EVENTS_LAST // DAY} days old. "
            "Read afresh whatever you keep in step, then go on from resume_cursor.",
            resume_cursor=_cursor_at(pruned),
        )
    paging = Paging(cursor=filter.cursor or _cursor_at(pruned), limit=filter.limit)
    rows, more = await _LIST.rows(tx, paging, type=filter.type)
    # It passes events of other types too, so that a reader of a rare type doesn't seem to fall behind.
    resume = more or _cursor_at(reached.get("events", 0))
    return EventPage(
        data=[event_view(tx, row) for row in rows],
        next_cursor=resume if more or await any_unnumbered(tx) else None,
        resume_cursor=resume,
    )


@command(SYSTEM)
async def number_new_events(tx: Tx) -> None:
    await number_events(tx)


def _cursor_at(position: int) -> str:
    return _LIST.cursor_after(EventRow("", "", "", "", 0, position))
