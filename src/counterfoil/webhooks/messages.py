"""A message is one event on its way to one endpoint. Together they are the queue and the delivery log."""

from typing import Literal, NamedTuple

import sqlalchemy as sa

from counterfoil.kernel.actors import SYSTEM
from counterfoil.kernel.audit import Check, Select, breaches
from counterfoil.kernel.clock import DAY, HOUR
from counterfoil.kernel.ids import first_id_at
from counterfoil.kernel.jobs import job
from counterfoil.kernel.operations import command
from counterfoil.kernel.storage import Table, param
from counterfoil.kernel.transaction import Tx

MESSAGES_LAST = 30 * DAY

MessageState = Literal["pending", "delivered", "failed"]


class MessageRow(NamedTuple):
    id: str
    endpoint: str
    event: str
    type: str
    created_at: int
    due_at: int | None
    state: str = "pending"
    tries: int = 0
    """Since it was last queued."""
    redeliveries: int = 0
    attempts: str = "[]"
    """Each is a time, a status and a summary of the answer."""

    def queued_again(self, now: int) -> "MessageRow":
        return self._replace(state="pending", due_at=now, tries=0, redeliveries=self.redeliveries + 1)


messages = Table("webhook_messages", MessageRow)
messages.index("endpoint", "id")
messages.index("endpoint", "due_at", "id", where=messages.c.due_at.is_not(None), name="due")
messages.index("state", "endpoint", "id")
messages.index("event", "endpoint", unique=True)

_PRUNE = messages.pruner(messages.c.id < param("before"), messages.c.due_at.is_(None))


@job(every=HOUR)
@command(SYSTEM)
async def prune_webhook_messages(tx: Tx) -> bool:
    return await _PRUNE(tx, before=first_id_at("msg", tx.now - MESSAGES_LAST))


@breaches("webhook message {0}: it is {1}, which its time of sending contradicts")
def _only_pending_messages_are_due() -> Select:
    c = messages.c
    return sa.select(c.id, c.state).where(messages.mine, (c.state == "pending") == c.due_at.is_(None))


CHECKS: list[Check] = [_only_pending_messages_are_due]
