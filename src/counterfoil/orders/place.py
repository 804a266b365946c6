"""Making an order, from a checkout or in one call."""

import sqlalchemy as sa
from pydantic import Field

from counterfoil.access.customers import CustomerRow, lock_buyer
from counterfoil.access.tenants import Trading
from counterfoil.carts.rules import Options, Wish
from counterfoil.carts.store import take_out_of_cart
from counterfoil.catalog.skus import find_skus
from counterfoil.checkout.basket import require_on_sale
from counterfoil.checkout.checkouts import (
    checkout_expiry,
    checkout_used,
    find_checkout,
    funnel_label,
    release_checkout,
    require_open,
    saga_behind,
    use_checkout,
)
from counterfoil.checkout.quote import Quote
from counterfoil.checkout.remote import (
    Plan,
    begin,
    consulted_quote,
    live_saga,
    plan_quote,
    released_if_refused,
)
from counterfoil.checkout.request import CheckoutRequest, quote_for
from counterfoil.coupons.standing import spend_coupons
from counterfoil.kernel import pools
from counterfoil.kernel.actors import BUYER, SYSTEM
from counterfoil.kernel.engine import Caller
from counterfoil.kernel.errors import NotFound, Refusal
from counterfoil.kernel.jobs import answer_later, enqueue, job
from counterfoil.kernel.operations import FollowedUp, command, flow
from counterfoil.kernel.pools import Claim
from counterfoil.kernel.storage import Statement
from counterfoil.kernel.tallies import count
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Amount, Id, Quantity
from counterfoil.orders.attempts import open_attempt
from counterfoil.orders.close import close_overdue_order
from counterfoil.orders.confirm import await_services, confirm_order
from counterfoil.orders.from_quote import Remarks, new_sale
from counterfoil.orders.pay import PaymentChoice, start_payment
from counterfoil.orders.records import orders
from counterfoil.orders.sale import Sale
from counterfoil.orders.views import Order, order_view
from counterfoil.services.consulting import Findings
from counterfoil.services.sagas import SagaRow, sagas
from counterfoil.services.settings import remote_steps

_ids = sa.select(orders.c.id).where(orders.mine)
_MADE_FROM = Statement.of_values(_ids.where(orders.matches("checkout", "customer")), str)
_UNPAID = Statement.of_values(
    _ids.where(orders.matches("customer"), orders.c.state == "pending_payment"), str
)


class Ordering(Remarks):
    payment: PaymentChoice


class NewOrder(Ordering):
    checkout: Id


class Purchase(Ordering):
    sku: Id
    quantity: Quantity
    options: Options = Field(default_factory=dict)
    currency: Id | None = None
    expected_total: Amount | None = None
    source: Id | None = None


@command(BUYER, creates=True, traffic="trading")
async def place_order(tx: Tx, request: NewOrder) -> Order:
    """Make the one order of a checkout, at its frozen figures, and pay or start to."""
    buyer = await lock_buyer(tx)
    try:
        checkout = await find_checkout(tx, request.checkout)
    except NotFound:
        made = await tx.first(_MADE_FROM, checkout=request.checkout, customer=buyer.id)
        if made and made != request.checkout:
            raise checkout_used(made) from None
        raise
    require_open(tx, checkout)
    quote, id = Quote.thawed(checkout.quote), tx.ids.new("ord")
    try:
        for sku in (await find_skus(tx, [line.sku for line in quote.lines])).values():
            require_on_sale(sku, buyer, tx.now)
        saga = await saga_behind(tx, checkout)
        await take_out_of_cart(tx, quote.from_cart)
        codes = [coupon.code for coupon in quote.coupons if coupon.applied]
        coupon_pools = await spend_coupons(tx, id, [] if saga and saga.steps.coupons else codes)
        await use_checkout(tx, checkout, quote, id)
    except Refusal as refusal:
        # Nothing that the buyer does can mend these, so the stock goes back on sale at once.
        raise FollowedUp(refusal, lambda tx: release_checkout(tx, checkout.id)) from None
    sale = new_sale(tx, id, checkout.id, buyer, quote, request, coupon_pools)
    return await _open(tx, sale, buyer, request, saga)


@command(BUYER, creates=True, traffic="trading")
async def purchase(tx: Tx, request: Purchase) -> Order:
    """Buy one SKU at today's price, leaving the cart and any open checkout alone."""
    buyer = await lock_buyer(tx)
    wish = Wish(sku=request.sku, quantity=request.quantity, options=request.options)
    wanted = CheckoutRequest(lines=[wish], currency=request.currency, source=request.source)
    if steps := remote_steps(tx.tenant):
        planned = await begin(tx, await plan_quote(tx, buyer, wanted, steps), checkout_expiry(tx))
        answer_later(tx, consult_for_purchase.of(planned, request.model_dump_json()))
    return await _buy(tx, buyer, request, *await quote_for(tx, buyer, wanted))


@job()
@flow(SYSTEM)
async def consult_for_purchase(caller: Caller, planned: str, request: str) -> None:
    plan, wanted = Plan.model_validate_json(planned), Purchase.model_validate_json(request)
    await plan.as_buyer(caller).answer(make_consulted_purchase.of(wanted, plan, await plan.consult(caller)))


@command(SYSTEM, creates=True, logged=False)
async def make_consulted_purchase(tx: Tx, request: Purchase, plan: Plan, findings: Findings) -> Order:
    # The request's key is locked, so no other run of this job is between this look and the order.
    if (earlier := await sagas.get(tx, plan.id)) and earlier.order_id:
        answer_later(tx, confirm_order.of(earlier.order_id))
    with released_if_refused(plan):
        buyer = await lock_buyer(tx)
        saga = await live_saga(tx, plan.id)
        return await _buy(tx, buyer, request, *await consulted_quote(tx, buyer, plan, findings), saga)


async def _buy(
    tx: Tx,
    buyer: CustomerRow,
    request: Purchase,
    quote: Quote,
    claims: list[Claim],
    saga: SagaRow | None = None,
) -> Order:
    if request.expected_total not in (None, quote.total):
        raise Refusal(
            "price_changed", f"The total is now {quote.total}.", total=quote.total, currency=quote.currency
        )
    id = tx.ids.new("ord")
    await pools.take(tx, id, claims, "order")
    count(tx, "checkouts", funnel_label(quote.source, buyer))
    return await _open(tx, new_sale(tx, id, id, buyer, quote, request, []), buyer, request, saga)


async def _open(tx: Tx, sale: Sale, buyer: CustomerRow, request: Ordering, saga: SagaRow | None) -> Order:
    if saga:
        await await_services(tx, sale, saga)
    order = sale.order
    sale.note(tx, "order.placed", total=order.total, currency=order.currency)
    count(tx, "orders", sale.particulars.funnel_label)
    attempt = await start_payment(tx, sale, buyer, request.payment)
    if sale.order.state == "pending_payment":
        most = tx.tenant.settings(Trading).max_unpaid_orders
        if sale.due and len(await tx.all(_UNPAID, customer=buyer.id)) >= most:
            raise Refusal(
                "too_many_unpaid_orders", f"Pay or cancel one of {most} unpaid orders first.", limit=most
            )
        enqueue(tx, close_overdue_order.of(order.id), at=order.pay_by)
    await sale.save(tx)
    if sale.unconfirmed:
        answer_later(tx, confirm_order.of(order.id))
    if attempt:
        answer_later(tx, open_attempt.of(attempt.id, "order"))
    return order_view(tx, sale)
