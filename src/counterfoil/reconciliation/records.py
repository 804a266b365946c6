"""Finished runs, what they found, and the statement lines that were about our own business."""

from typing import Literal, NamedTuple

import sqlalchemy as sa
from pydantic_core import from_json

from counterfoil.kernel.actors import FINANCE
from counterfoil.kernel.audit import Check, Select, breaches, disagreements
from counterfoil.kernel.ledger import entries
from counterfoil.kernel.operations import query
from counterfoil.kernel.paging import Listing, Page, Paging
from counterfoil.kernel.storage import Table
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Id, Time, View
from counterfoil.providers import PaymentProvider

FEES = "provider_fees"

Finding = Literal["missing_here", "missing_there", "different"]


class RunRow(NamedTuple):
    id: str
    provider: str
    first_day: str
    last_day: str
    source: str
    figures: str
    created_by: str
    created_at: int


class DifferenceRow(NamedTuple):
    run: str
    n: int
    finding: str
    kind: str
    number: str
    transaction_id: str
    order_id: str | None = None
    our_amount: int | None = None
    our_currency: str | None = None
    their_amount: int | None = None
    their_currency: str | None = None


class SeenRow(NamedTuple):
    number: str
    id: str
    """With the number, a business key: the line's fee is booked once."""
    fee: int
    fee_currency: str
    booking: str


runs = Table("reconciliations", RunRow)
runs.index("provider", "id")
differences = Table("reconciliation_differences", DifferenceRow, key=("run", "n"))
seen_lines = Table("statement_lines", SeenRow, key=("number", "id"))

_RUNS = Listing(runs, "provider")
_DIFFERENCES = Listing(differences, "run", "finding", by=("n",), ascending=True)


class StatementTotal(View):
    kind: Literal["payment", "refund", "other"]
    currency: str
    count: int
    amount: int


class ReconciliationFigures(View):
    statement: list[StatementTotal]
    matched: int
    missing_here: int
    missing_there: int
    different: int
    fees_booked: dict[str, int]
    """By currency. A second run books none."""

    @property
    def differences(self) -> int:
        return self.missing_here + self.missing_there + self.different


class Reconciliation(ReconciliationFigures):
    id: str
    provider: PaymentProvider
    first_day: str
    last_day: str
    source: Literal["download", "file"]
    created_by: str
    created_at: Time


class ReconciliationDifference(View):
    finding: Finding
    kind: Literal["payment", "refund"]
    number: str
    transaction_id: str
    order: str | None
    our_amount: int | None
    our_currency: str | None
    their_amount: int | None
    their_currency: str | None


class ReconciliationFilter(Paging):
    provider: PaymentProvider | None = None


class DifferenceFilter(Paging):
    finding: Finding | None = None


@query(FINANCE)
async def list_reconciliations(tx: Tx, filter: ReconciliationFilter) -> Page[Reconciliation]:
    """List finished reconciliations, newest first."""
    return await _RUNS.page(tx, filter, run_view)


@query(FINANCE)
async def get_reconciliation(tx: Tx, id: Id) -> Reconciliation:
    """Read a reconciliation's figures."""
    row = await runs.require(tx, "reconciliation", id)
    return run_view(row)


@query(FINANCE)
async def list_differences(tx: Tx, id: Id, filter: DifferenceFilter) -> Page[ReconciliationDifference]:
    """List what a reconciliation could not match."""
    await get_reconciliation(tx, id)
    return await _DIFFERENCES.page(
        tx, filter, lambda row: ReconciliationDifference.of(row, order=row.order_id), run=id
    )


def run_view(row: RunRow) -> Reconciliation:
    return Reconciliation.of(row, **from_json(row.figures))


@breaches("fees {0} in {1}: the statement lines come to {2}, but the ledger has {3}")
def _fees_are_booked_once() -> Select:
    line, posted = seen_lines.c, entries.c
    return disagreements(
        sa.select(line.booking, line.fee_currency, line.fee).where(seen_lines.mine),
        sa.select(posted.reference, posted.asset, -posted.amount).where(entries.mine, posted.account == FEES),
    )


CHECKS: list[Check] = [_fees_are_booked_once]
