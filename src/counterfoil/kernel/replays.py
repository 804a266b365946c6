"""Reading and answering without a write transaction, for whatever stands in front of the database."""

from typing import Any, TypeVar

from counterfoil.kernel import answers
from counterfoil.kernel.actors import Actor
from counterfoil.kernel.answers import ANSWERS_LAST, Answer, RequestRow
from counterfoil.kernel.engine import Engine
from counterfoil.kernel.errors import Refusal
from counterfoil.kernel.operations import Call
from counterfoil.kernel.transaction import Tx

R = TypeVar("R")


def quick_reads(engine: Engine, actor: Actor) -> Tx:
    """Each statement reads committed data by itself, which saves the two round trips of a snapshot."""
    return Tx(engine, engine.database, actor)


def request_row(tx: Tx, call: Call[Any], key: str, outcome: Answer[Any] | Refusal) -> RequestRow:
    body, expires_at = outcome.encode().decode(), tx.now + ANSWERS_LAST
    return RequestRow(tx.actor.scope, key, call.fingerprint(), outcome.status, body, expires_at=expires_at)


def replay(tx: Tx, call: Call[R], row: RequestRow) -> Answer[R] | None:
    """None if the row has no answer yet."""
    if row.confirmed_as(call.fingerprint()).status is None:
        return None
    return conclude(tx, answers.replay(tx, row, call.operation), keyed=True)


def conclude(tx: Tx, outcome: Answer[R] | Refusal, keyed: bool) -> Answer[R]:
    tx.engine.tallies.count_outcome(tx.tenant.id, tx.now, outcome, keyed)
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome
