"""Which member of staff, or which key, ran which command on what."""

from typing import Any, NamedTuple

from counterfoil.kernel.actors import OWNER
from counterfoil.kernel.operations import Call, query
from counterfoil.kernel.paging import Listing, Page, Paging
from counterfoil.kernel.storage import Table
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Id, Time, View


class StaffActionRow(NamedTuple):
    id: str
    actor: str
    actor_name: str
    command: str
    subject: str
    at: int


staff_actions = Table("staff_actions", StaffActionRow)
staff_actions.index("actor", "id")

_LIST = Listing(staff_actions, "actor")


class StaffAction(View):
    id: str
    actor: str
    actor_name: str
    command: str
    subject: str
    at: Time


class StaffActionFilter(Paging):
    actor: Id | None = None


def record(tx: Tx, call: Call[Any], made: str | None) -> None:
    """Keeps the ids that the command named or made, never its body, which may hold secrets."""
    if call.operation.logged and tx.actor.is_staff:
        named = [tx.actor.customer, *call.arguments.values(), made]
        subject = " ".join(dict.fromkeys(name for name in named if isinstance(name, str)))
        row = StaffActionRow(
            tx.ids.new("act"), tx.actor.id, tx.actor.label, call.operation.name, subject, tx.now
        )
        tx.defer(staff_actions.insert, row)


@query(OWNER)
async def list_staff_actions(tx: Tx, filter: StaffActionFilter) -> Page[StaffAction]:
    """The staff audit log, newest first."""
    return await _LIST.page(tx, filter, StaffAction.of)
