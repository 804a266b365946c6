"""Reading payments and repayments."""

from counterfoil.kernel.actors import OFFICE, SYSTEM
from counterfoil.kernel.operations import query
from counterfoil.kernel.paging import Listing, Page, Paging
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Id, Time, View
from counterfoil.payments.records import (
    PaymentRow,
    PaymentState,
    RepaymentRow,
    RepaymentState,
    payments,
    repayments,
)

_PAYMENTS = Listing(payments, "subject")
_REPAYMENTS = Listing(repayments, "subject", "state")


class PaymentRecord(View):
    id: str
    order: str
    customer: str
    method: str
    currency: str
    amount: int
    state: PaymentState
    applied: bool
    """False for money that came late, twice or in the wrong amount."""
    repaid: int
    transaction_id: str | None
    sandbox: bool
    problem: str | None
    created_at: Time
    paid_at: Time | None


class Repayment(View):
    id: str
    order: str
    payment: str
    refund: str | None
    """None if the payment never counted towards its order, or the order was closed."""
    method: str
    number: str
    """What the provider knows it by."""
    amount: int
    state: RepaymentState
    problem: str | None
    created_at: Time


class PaymentFilter(Paging):
    order: Id | None = None


class RepaymentFilter(PaymentFilter):
    state: RepaymentState | None = None


@query(OFFICE)
async def list_payments(tx: Tx, filter: PaymentFilter) -> Page[PaymentRecord]:
    """List payments and attempts, newest first."""
    return await _PAYMENTS.page(tx, filter, payment_view, subject=filter.order)


@query(OFFICE)
async def get_payment(tx: Tx, id: Id) -> PaymentRecord:
    """Read a payment."""
    return payment_view(await find_payment(tx, id))


@query(OFFICE)
async def list_repayments(tx: Tx, filter: RepaymentFilter) -> Page[Repayment]:
    """List money going back to where it came from, newest first."""
    return await _REPAYMENTS.page(tx, filter, repayment_view, subject=filter.order)


@query(SYSTEM)
async def find_payment(tx: Tx, id: str) -> PaymentRow:
    return await payments.require(tx, "payment", id)


async def find_repayment(tx: Tx, id: str) -> RepaymentRow:
    return await repayments.require(tx, "repayment", id)


def payment_view(row: PaymentRow) -> PaymentRecord:
    return PaymentRecord.of(row, order=row.subject)


def repayment_view(row: RepaymentRow) -> Repayment:
    return Repayment.of(row, order=row.subject, number=row.number)
