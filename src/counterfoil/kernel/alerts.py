"""Things that need a person."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from pydantic_core import from_json

from counterfoil.kernel.actors import OFFICE
from counterfoil.kernel.events import emit
from counterfoil.kernel.operations import command, query
from counterfoil.kernel.paging import Listing, Page, Paging
from counterfoil.kernel.storage import NOW, Table, among, param
from counterfoil.kernel.transaction import Lock, Tx
from counterfoil.kernel.transitions import Machine
from counterfoil.kernel.types import Id, Input, Text, Time, View, json_text

AlertState = Literal["open", "resolved"]


class AlertRow(NamedTuple):
    id: str
    kind: str
    subject: str
    message: str
    facts: str
    created_at: int
    state: str = "open"
    version: int = 0
    resolved_at: int | None = None
    resolved_by: str | None = None
    note: str | None = None


alerts = Table("alerts", AlertRow)
alerts.index("state", "id")
alerts.index("kind", "id")
alerts.index("subject", "id", name="about")
alerts.index("subject", "kind", unique=True, where=alerts.c.state == "open")

_STATES = Machine(alerts, "alert", {"open": ["resolved"], "resolved": []})
_LIST = Listing(alerts, "state", "kind", "subject")
_open_of_kinds = alerts.matches("subject") & (alerts.c.state == "open") & among(alerts.c.kind, "kinds")
_OPEN = alerts.select(alerts.matches("subject"), alerts.c.state == "open", order_by=())
_WITHDRAW = alerts.update(
    alerts.unlocked(_open_of_kinds),
    state="resolved",
    version=alerts.c.version + 1,
    resolved_at=NOW,
    resolved_by=param("by"),
    note=param("why"),
)


class Alert(View):
    id: str
    tenant: str
    kind: str
    subject: str
    message: str
    facts: dict[str, Any]
    state: AlertState
    created_at: Time
    resolved_at: Time | None
    resolved_by: str | None
    note: str | None


class AlertFilter(Paging):
    state: AlertState | None = None
    kind: Id | None = None
    subject: Id | None = None


class Resolution(Input):
    note: Text = ""


def raise_alert(tx: Tx, kind: str, subject: str, message: str, /, **facts: Any) -> None:
    """While one alert of this kind is open for the subject, another adds only its event."""
    row = AlertRow(tx.ids.new("alr"), kind, subject, message, json_text(facts), tx.now)
    tx.defer(alerts.insert_new, row)
    emit(tx, "alert.raised", subject, kind=kind, message=message, facts=facts)


async def open_alerts(tx: Tx, subject: str) -> list[AlertRow]:
    return sorted(await tx.all(_OPEN, subject=subject))


async def withdraw_alerts(tx: Tx, kinds: Sequence[str], subject: str, why: str) -> None:
    """It skips an alert that a person is resolving, so it may follow any lock."""
    await tx.all(_WITHDRAW, subject=subject, kinds=list(kinds), by=tx.actor.label, why=why)


@query(OFFICE)
async def list_alerts(tx: Tx, filter: AlertFilter) -> Page[Alert]:
    """List alerts, newest first."""
    return await _LIST.page(tx, filter, lambda row: _view(tx, row))


@command(OFFICE)
async def resolve_alert(tx: Tx, id: Id, resolution: Resolution) -> Alert:
    """Mark an alert as dealt with. A repeat changes nothing."""
    tx.locking(Lock.DOCUMENT, [id])
    row = await alerts.require(tx, "alert", id, lock=True)
    if row.state == "open":
        by = tx.actor.label
        row = await _STATES.move(
            tx, row, "resolved", resolved_at=tx.now, resolved_by=by, note=resolution.note
        )
    return _view(tx, row)


def _view(tx: Tx, row: AlertRow) -> Alert:
    return Alert.of(row, tenant=tx.tenant.id, facts=from_json(row.facts))
