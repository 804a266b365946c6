"""Statistics, counted in memory and added to the database every few seconds, so that no command waits on a
shared row. A crash loses those seconds' counts; nothing that moves money or stock depends on them.
"""

import logging
from collections import defaultdict
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from counterfoil.kernel.actors import SYSTEM
from counterfoil.kernel.answers import Answer
from counterfoil.kernel.clock import MINUTE
from counterfoil.kernel.errors import Busy, Refusal
from counterfoil.kernel.operations import command
from counterfoil.kernel.storage import Table
from counterfoil.kernel.transaction import Tx

if TYPE_CHECKING:
    from counterfoil.kernel.engine import Engine

BUCKET = 15 * MINUTE
"""Every time zone's midnight falls on a bucket's edge."""

log = logging.getLogger(__name__)


class TallyRow(NamedTuple):
    bucket: int
    name: str
    label: str
    amount: int


tallies = Table("tallies", TallyRow, key=("bucket", "name", "label"))

_ADD = tallies.upserter(lambda new: {"amount": tallies.c.amount + new.amount})


def count(tx: Tx, name: str, label: str = "", amount: int = 1) -> None:
    """Counts only if the command commits."""
    tx.on_commit.append(partial(tx.engine.tallies.add, tx.tenant.id, tx.now, name, label, amount))


@command(SYSTEM)
async def add_tallies(tx: Tx, rows: list[TallyRow]) -> None:
    await _ADD(tx, sorted(rows))


def _no_counts() -> dict[str, dict[tuple[int, str, str], int]]:
    """By tenant, then by bucket, name and label."""
    return defaultdict(partial(defaultdict, int))


class Tallies:
    def __init__(self) -> None:
        self._counts = _no_counts()

    def add(self, tenant: str, at: int, name: str, label: str = "", amount: int = 1) -> None:
        self._counts[tenant][at - at % BUCKET, name, label] += amount

    def count_outcome(self, tenant: str, at: int, outcome: object, keyed: bool) -> None:
        if keyed:
            self.add(tenant, at, "keyed_requests")
        if isinstance(outcome, (Answer, Refusal)) and outcome.replayed:
            self.add(tenant, at, "replays")
        elif isinstance(outcome, Refusal):
            self.add(tenant, at, "refusals", outcome.code)

    async def flush(self, engine: "Engine") -> None:
        counts, self._counts = self._counts, _no_counts()
        for tenant, counted in counts.items():
            rows = [TallyRow(*key, amount) for key, amount in counted.items()]
            try:
                await (await engine.system(tenant)).run(add_tallies.of(rows))
            except Busy as busy:
                log.warning("Some statistics were dropped: %s", busy)
