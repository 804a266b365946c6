"""A buyer's orders and vouchers."""

from starlette.responses import PlainTextResponse, Response

from counterfoil.orders.close import cancel_order
from counterfoil.orders.lookup import OrderFilter, get_order, list_orders
from counterfoil.orders.pay import pay_order
from counterfoil.orders.refund_requests import RefundRequestFilter, list_refund_requests, request_refund
from counterfoil.orders.ship import complete_package
from counterfoil.pages import Custom, Form, Screen, Visit
from counterfoil.shop.directory import get_shop_seller
from counterfoil.storefront.paying import after_ordering, read_order_bill, ways_to_pay
from counterfoil.storefront.visitors import asked, buyers_page
from counterfoil.vouchers.lookup import VoucherFilter, get_voucher, list_vouchers

PAGE_LENGTH = 20
MOST_SELLERS_NAMED = 10


@buyers_page("/orders")
async def orders(visit: Visit) -> Screen:
    wanted = asked(OrderFilter, limit=PAGE_LENGTH, cursor=visit.query.get("after"))
    found = await visit.run(list_orders.of(wanted))
    return Screen(title="Orders", blocks=[Custom("orders.html", {"page": found}, bare=True)])


@buyers_page("/orders/{id}")
async def order(visit: Visit) -> Screen | Response:
    found = await visit.run(get_order.of(visit.path["id"]))
    mark = " ".join([found.state, *(each.state for each in found.packages), str(len(found.payments))])
    if _watching(visit):
        return PlainTextResponse(mark)
    this = {"id": found.id}
    forms = [
        Form(
            pay_order,
            "method wallet_amount return_url",
            given=this,
            asset=found.currency,
            done="",
            then=lambda payment: after_ordering(visit, found.id, payment.action),
        ),
        Form(cancel_order, given=this, confirm="Cancel this order?", done="The order is cancelled."),
        Form(complete_package, carry=lambda package: {"id": package.id}, done="Thank you."),
        Form(request_refund, "reason", given=this | {"all": True}, done="Your request was sent."),
    ]
    unpaid = found.state == "pending_payment"
    requests = await visit.run(list_refund_requests.of(RefundRequestFilter(order=found.id, limit=1)))
    context = {
        "order": found,
        "mark": mark,
        "ways": unpaid and await ways_to_pay(visit, await visit.run(read_order_bill.of(found.id))),
        "request": next(iter(requests.data), None),
    }
    return Screen(
        title="Order", subject=found.number, blocks=[Custom("order.html", context, forms, bare=True)]
    )


@buyers_page("/vouchers")
async def vouchers(visit: Visit) -> Screen:
    state = None if visit.query.get("all") else "active"
    wanted = asked(VoucherFilter, state=state, limit=PAGE_LENGTH, cursor=visit.query.get("after"))
    found = await visit.run(list_vouchers.of(wanted))
    return Screen(title="Vouchers", blocks=[Custom("vouchers.html", {"page": found}, bare=True)])


@buyers_page("/vouchers/{id}")
async def voucher(visit: Visit) -> Screen | Response:
    found = await visit.run(get_voucher.of(visit.path["id"]))
    if _watching(visit):
        return PlainTextResponse(found.state)
    sellers = [await visit.run(get_shop_seller.of(id)) for id in found.sellers[:MOST_SELLERS_NAMED]]
    context = {"voucher": found, "sellers": sellers}
    return Screen(title="Voucher", blocks=[Custom("voucher.html", context, bare=True)])


def _watching(visit: Visit) -> bool:
    """The page's script asks only whether what it shows has changed."""
    return visit.request.headers.get("x-part") == "mark"
