"""Request keys and the answers stored under them."""

from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Self, TypeVar

import sqlalchemy as sa
from pydantic_core import to_json

from counterfoil.kernel.clock import DAY
from counterfoil.kernel.errors import KeyConflict, Refusal
from counterfoil.kernel.operations import Operation
from counterfoil.kernel.storage import NOW, Statement, Table, param
from counterfoil.kernel.storage.table import PRUNE_STEP
from counterfoil.kernel.transaction import Tx

R = TypeVar("R")

ANSWERS_LAST = 7 * DAY


class RequestRow(NamedTuple):
    scope: str
    key: str
    fingerprint: str
    status: int | None = None
    """None while the answer is pending."""
    answer: str | None = None
    sealed: bool = False
    subject: str | None = None
    """What the request made, if it moved money or stock. Such a key is never forgotten."""
    expires_at: int | None = None

    def confirmed_as(self, fingerprint: str) -> Self:
        """Refuses a different request under the same key."""
        if self.fingerprint != fingerprint:
            raise KeyConflict
        return self


requests = Table("requests", RequestRow, key=("scope", "key"), wide=True)
requests.index("expires_at", where=requests.c.expires_at.is_not(None))

_STORE = requests.overwrite("status", "answer", "sealed", "subject", "expires_at")
_EXPIRIES = Statement.of_values(
    sa.select(requests.c.expires_at)
    .where(requests.mine, requests.c.expires_at <= NOW)
    .order_by(requests.c.expires_at)
    .limit(PRUNE_STEP),
    int,
)
_in_step = requests.c.expires_at <= param("until", int)
_FORGET = requests.pruner(_in_step, requests.c.subject.is_(None))
_KEEP_ONLY_KEY = requests.update(
    requests.unlocked(_in_step, requests.c.subject.is_not(None), most=PRUNE_STEP),
    answer=sa.null(),
    expires_at=sa.null(),
)


@dataclass(slots=True)
class Answer(Generic[R]):
    operation: Operation[Any, ..., R]
    status: int
    made: R | None = None
    encoded: bytes | None = None
    replayed: bool = False

    def encode(self) -> bytes:
        """Encoded once, for both the store and the wire."""
        if self.encoded is None:
            self.encoded = to_json(self.made)
        return self.encoded

    @property
    def value(self) -> R:
        return self.operation.result.validate_json(self.encode()) if self.made is None else self.made


async def claim(tx: Tx, request: tuple[str, str], fingerprint: str) -> RequestRow | None:
    """Takes the key, or waits for whoever has it and answers what they left."""
    while not await requests.insert_new(tx, [RequestRow(*request, fingerprint)]):
        earlier = await requests.get(tx, *request)
        if earlier:
            return earlier.confirmed_as(fingerprint)
    return None


async def store(tx: Tx, scope: str, key: str, outcome: Answer[Any] | Refusal, subject: str | None) -> None:
    body = outcome.encode()
    sealed = isinstance(outcome, Answer) and outcome.operation.secret
    await tx.all(
        _STORE,
        scope=scope,
        key=key,
        status=outcome.status,
        answer=tx.engine.vault.seal(body, f"{tx.tenant.id}/{scope}") if sealed else body.decode(),
        sealed=sealed,
        subject=subject,
        expires_at=tx.now + ANSWERS_LAST,
    )


def replay(tx: Tx, row: RequestRow, operation: Operation[Any, ..., R]) -> Answer[R] | Refusal:
    if row.answer is None or row.status is None:
        refusal = Refusal("already_done", "This request was carried out over 7 days ago.", object=row.subject)
        refusal.replayed = True
        return refusal
    body = (
        tx.engine.vault.unseal(row.answer, f"{tx.tenant.id}/{row.scope}")
        if row.sealed
        else row.answer.encode()
    )
    return (
        Refusal.replay(body)
        if row.status >= 400
        else Answer(operation, row.status, None, body, replayed=True)
    )


async def prune(tx: Tx) -> bool:
    """Drops a step's worth of old answers, and says whether there may be more."""
    expiries = await tx.all(_EXPIRIES)
    if expiries:
        await _FORGET(tx, until=expiries[-1])
        await tx.all(_KEEP_ONLY_KEY, until=expiries[-1])
    return len(expiries) == PRUNE_STEP
