"""Everything paid towards one subject. Whoever opens a tab holds its customer's lock."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from counterfoil.kernel.errors import Broken, Refusal
from counterfoil.kernel.jobs import enqueue
from counterfoil.kernel.ledger import Transfer, between
from counterfoil.kernel.operations import OPERATIONS
from counterfoil.kernel.storage import among
from counterfoil.kernel.transaction import Tx
from counterfoil.payments.records import (
    HELD,
    PAYMENT_STATES,
    REFUNDING,
    PaymentRow,
    RepaymentRow,
    payments,
    repayments,
)

_OF_SUBJECTS = payments.select(among(payments.c.subject, "ids"), order_by=[payments.c.subject, payments.c.id])


@dataclass(slots=True)
class Tab:
    subject: str
    customer: str
    currency: str
    payments: list[PaymentRow] = field(default_factory=list)
    transfers: list[Transfer] = field(default_factory=list)
    """Still to be posted, which the tab's owner does once, together with its own."""

    @property
    def paid(self) -> int:
        return sum(payment.amount for payment in self.payments if payment.applied)

    def payment(self, id: str) -> PaymentRow:
        return next(payment for payment in self.payments if payment.id == id)

    async def start(self, tx: Tx, method: str, amount: int, terms: str | None = None) -> PaymentRow:
        """An attempt whose money has yet to arrive."""
        payment = self._new(tx, method, amount)._replace(terms=terms)
        await payments.insert(tx, [payment])
        self.payments.append(payment)
        return payment

    async def collect(self, tx: Tx, method: str, amount: int, **facts: Any) -> PaymentRow:
        """Money that is here now: from the wallet, in the hands of staff, or taken by Apple."""
        payment = self._new(tx, method, amount)._replace(
            state="succeeded", paid_at=tx.now, applied=True, **facts
        )
        await payments.insert(tx, [payment])
        self.payments.append(payment)
        self._book(payment)
        return payment

    async def receive(self, tx: Tx, payment: PaymentRow, applied: bool = True, **facts: Any) -> PaymentRow:
        payment = await PAYMENT_STATES.move(
            tx, payment, "succeeded", paid_at=tx.now, applied=applied, **facts
        )
        self._update([payment])
        self._book(payment)
        return payment

    async def close_attempts(self, tx: Tx) -> None:
        pending = [payment for payment in self.payments if payment.state == "pending"]
        self._update(await PAYMENT_STATES.move_all(tx, pending, "closed"))
        for payment in pending:
            if payment.terms:
                _follow_up(tx, "watch_payment", payment.id)

    def require_refundable(self) -> None:
        if any(payment.method == "apple" for payment in self.payments):
            raise Refusal("refund_through_apple", "Only Apple can refund this. The buyer must ask Apple.")

    async def send_back(
        self, tx: Tx, amount: int, refund: str | None = None, forced: bool = False
    ) -> list[RepaymentRow]:
        """Money goes back the way it came, the wallet part first. `forced`: Apple has sent it already."""
        if not forced:
            self.require_refundable()
        sent = []
        for payment in sorted(self.payments, key=lambda payment: payment.method != "wallet"):
            if payment.applied and (part := min(amount, payment.amount - payment.repaid)):
                sent.append(await self.repay(tx, payment, part, refund))
                amount -= part
        if amount:
            raise Broken(f"{self.subject} would give back {amount} more than was paid.")
        return sent

    async def repay(
        self, tx: Tx, payment: PaymentRow, amount: int, refund: str | None = None
    ) -> RepaymentRow:
        self._update([await PAYMENT_STATES.change(tx, payment, repaid=payment.repaid + amount)])
        state, account = ("pending", REFUNDING) if payment.terms else ("succeeded", payment.account)
        row = RepaymentRow(
            tx.ids.new("ref"), self.subject, payment.id, refund, amount, tx.now, state, method=payment.method
        )
        await repayments.insert(tx, [row])
        if state == "pending":
            _follow_up(tx, "send_repayment", row.id)
        legs = between(HELD, account, payment.currency, amount)
        self.transfers.append(Transfer(f"{self.subject}/{row.id}", "refund", legs))
        return row

    def _new(self, tx: Tx, method: str, amount: int) -> PaymentRow:
        return PaymentRow(
            tx.ids.new("pay"), self.subject, self.customer, method, self.currency, amount, tx.now
        )

    def _book(self, payment: PaymentRow) -> None:
        legs = between(payment.account, HELD, payment.currency, payment.amount)
        self.transfers.append(Transfer(f"{self.subject}/{payment.id}", "payment", legs))

    def _update(self, changed: Sequence[PaymentRow]) -> None:
        by_id = {payment.id: payment for payment in changed}
        self.payments = [by_id.get(payment.id, payment) for payment in self.payments]


def _follow_up(tx: Tx, job: str, id: str) -> None:
    """By name: these jobs tell the subject what the provider said, so they belong to the tab's owner."""
    enqueue(tx, OPERATIONS[job].of(id))


async def payments_of(tx: Tx, subjects: Sequence[str]) -> list[PaymentRow]:
    return await tx.all(_OF_SUBJECTS, ids=subjects)
