"""Apple takes the money first and tells us afterwards, through the app or a notification, in any order."""

from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import BaseModel, Field

from counterfoil.access.customers import CustomerRow, lock_customer
from counterfoil.kernel.actors import BUYER, PUBLIC, SYSTEM
from counterfoil.kernel.alerts import raise_alert
from counterfoil.kernel.engine import Caller
from counterfoil.kernel.errors import Broken, Refusal
from counterfoil.kernel.operations import FollowedUp, command, flow
from counterfoil.kernel.transaction import Lock, Tx
from counterfoil.kernel.types import Input
from counterfoil.kernel.wire import Incoming, Reply
from counterfoil.orders.apple_orders import match_order
from counterfoil.orders.lookup import get_order
from counterfoil.orders.notices import turn_down
from counterfoil.orders.views import Order
from counterfoil.payments.accounts import require_credentials
from counterfoil.payments.apple_records import AppleRow, apple_accounts, apple_transactions
from counterfoil.payments.gateways import money_counts
from counterfoil.providers import WHOLE, BadNotice, Wiring

if TYPE_CHECKING:
    from counterfoil.providers.apple import AppleTransaction, AppStore

_LOCK = apple_transactions.upserter(lambda new: {"sandbox": apple_transactions.c.sandbox}, returning=True)
_PROBLEMS = {
    "apple_account_mismatch": "The transaction's account token is missing, unknown or another buyer's.",
    "sandbox_payment": "This shop doesn't take sandbox money.",
    "apple_revoked": "Apple has refunded this transaction.",
    "unknown_apple_product": "No virtual SKU has this apple_product_id.",
    "payment_not_fulfilled": "What was bought could not be delivered or taken back.",
}


class SignedTransaction(Input):
    signed_transaction: Annotated[str, Field(max_length=100_000)]


class AppleReport(NamedTuple):
    row: AppleRow
    """The transaction as this one message has it."""
    account_token: str | None
    reverses_refund: bool = False


class PresentedPurchase(BaseModel):
    """A request key is bound to the transaction, since Apple signs each copy of it afresh."""

    transaction: str
    report: AppleReport = Field(exclude=True)


class _Obstacle(NamedTuple):
    problem: str
    cause: str = ""


@flow(BUYER)
async def present_apple_transaction(caller: Caller, request: SignedTransaction) -> Order:
    """Deliver an in-app purchase. However often it is presented, it makes one order."""
    found = (await _app_store(caller)).read_transaction(request.signed_transaction)
    report = _report(caller, found, found.revoked_share, found.signed_at)
    presented = PresentedPurchase(transaction=report.row.id, report=report)
    return await caller.run(deliver_apple_purchase.of(presented), caller.key)


@command(BUYER, logged=False)
async def deliver_apple_purchase(tx: Tx, presented: PresentedPurchase) -> Order:
    row, obstacle = await _act_on(tx, *await _lock(tx, presented.report, tx.buyer))
    if row.order_id:
        await _save(tx, row, obstacle)
        return await get_order(tx, row.order_id)
    obstacle = obstacle or _Obstacle("apple_revoked")

    async def record_undelivered(tx: Tx) -> None:
        row, _ = await _lock(tx, presented.report, tx.buyer)
        if row.order_id is None:
            await _save(tx, row, obstacle)

    raise FollowedUp(_refusal(obstacle.problem), record_undelivered)


@flow(PUBLIC)
async def take_apple_notice(caller: Caller, sent: Incoming) -> Reply:
    """For Apple: a server notification of a purchase, a refund or a refund's reversal."""
    store = await _app_store(caller)
    try:
        notice = store.read_notice(sent.body)
    except BadNotice as error:
        return turn_down(caller, "apple", error, store.reply(False))
    if found := notice.transaction:
        shares = {"refund": found.revoked_share or WHOLE, "refund_reversed": 0}
        report = _report(caller, found, shares.get(notice.event, found.revoked_share), notice.signed_at)
        report = report._replace(reverses_refund=notice.event == "refund_reversed")
        await caller.as_system().run(record_apple.of(report))
    return store.reply(True)


@command(SYSTEM)
async def record_apple(tx: Tx, report: AppleReport) -> None:
    await _save(tx, *await _act_on(tx, *await _lock(tx, report)))


async def _lock(
    tx: Tx, report: AppleReport, presenter: str | None = None
) -> tuple[AppleRow, CustomerRow | None]:
    """The transaction with this report taken into account, not yet saved, and its buyer."""
    told = report.row
    customer = await _whose(tx, report, presenter if tx.actor.is_staff else None)
    if presenter and customer not in (None, presenter):
        raise _refusal("apple_account_mismatch")
    buyer = await lock_customer(tx, customer) if customer else None
    tx.locking(Lock.DOCUMENT, [f"apple/{told.id}"])
    (row,) = await _LOCK(tx, [told._replace(refunded_share=0, refunded_as_of=0)])
    if row.customer not in (None, customer):
        raise _refusal("apple_account_mismatch")  # Staff gave it to somebody a moment ago.
    # The later word holds, but a copy that merely mentions no refund undoes none.
    if told.refunded_as_of + report.reverses_refund > row.refunded_as_of and (
        told.refunded_share or report.reverses_refund
    ):
        row = row._replace(refunded_share=told.refunded_share, refunded_as_of=told.refunded_as_of)
    return row._replace(customer=customer), buyer


async def _whose(tx: Tx, report: AppleReport, vouched_for: str | None) -> str | None:
    """A token is of one tenant's customer, so tenants that share an app can't both be paid by it."""
    known = await apple_transactions.get(tx, report.row.id)
    if known and known.customer:
        return known.customer
    if report.account_token is None:
        return vouched_for
    account = await apple_accounts.get(tx, report.account_token)
    return account.customer if account else None


async def _act_on(tx: Tx, row: AppleRow, buyer: CustomerRow | None) -> tuple[AppleRow, _Obstacle | None]:
    if row.order_share == row.refunded_share:
        return row, None
    if row.order_id is None and row.refunded_share == WHOLE:
        return row, _Obstacle("apple_revoked")
    if row.order_id is None and not money_counts(tx, "apple", row.sandbox):
        return row, _Obstacle("sandbox_payment")
    if buyer is None:
        return row, _Obstacle("apple_account_mismatch")
    try:
        async with tx.attempt():
            return (await match_order(tx, row, buyer))._replace(problem=None), None
    except (Refusal, Broken) as error:
        code = getattr(error, "code", "")
        return row, _Obstacle(code) if code in _PROBLEMS else _Obstacle("payment_not_fulfilled", f" {error}")


async def _save(tx: Tx, row: AppleRow, obstacle: _Obstacle | None) -> None:
    if obstacle:
        problem, cause = obstacle
        # A purchase that was refunded before its delivery leaves nobody anything to do.
        if problem not in (row.problem, "apple_revoked"):
            message = _PROBLEMS[problem] + cause
            raise_alert(tx, problem, row.id, message, method="apple", product=row.product_id)
        row = row._replace(problem=problem)
    await apple_transactions.save(tx, [row])


async def _app_store(caller: Caller) -> "AppStore":
    account = await require_credentials(caller, "apple")
    from counterfoil.providers.apple import AppStore

    return AppStore(account, caller.engine.part(Wiring))


def _report(caller: Caller, found: "AppleTransaction", refunded_share: int, as_of: int) -> AppleReport:
    row = AppleRow(
        id=f"sandbox-{found.transaction_id}" if found.sandbox else found.transaction_id,
        product_id=found.product_id,
        quantity=found.quantity,
        amount=found.amount,
        currency=found.currency,
        sandbox=found.sandbox,
        created_at=caller.engine.clock(),
        refunded_share=refunded_share,
        refunded_as_of=as_of,
    )
    return AppleReport(row, found.account_token)


def _refusal(problem: str) -> Refusal:
    return Refusal(problem, _PROBLEMS[problem])
