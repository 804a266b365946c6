"""The cart, the choices before a checkout, and the checkout with its countdown."""

from typing import Any

from starlette.responses import Response

from counterfoil.access.addresses import list_addresses
from counterfoil.carts.operations import change_cart, get_cart
from counterfoil.carts.view import Cart
from counterfoil.checkout.checkouts import get_checkout, open_checkout, release_checkout
from counterfoil.checkout.preview import preview_checkout, rank_coupons
from counterfoil.checkout.request import BasketRequest, CheckoutRequest
from counterfoil.kernel.actors import Role
from counterfoil.kernel.errors import Refusal, Throttled
from counterfoil.kernel.paging import Paging
from counterfoil.orders.place import place_order
from counterfoil.pages import Custom, Form, Screen, Visit, page
from counterfoil.storefront.paying import after_ordering, read_checkout_bill, ways_to_pay
from counterfoil.storefront.visitors import asked, buyers_page, source_of


@page("/cart", None)
async def cart(visit: Visit) -> Screen:
    nobody = visit.actor.role == Role.PUBLIC
    found = Cart(version=0, lines=[]) if nobody else await visit.run(get_cart.of())
    change = Form(change_cart, "lines", carry={"expected_version": found.version}, done="")
    return Screen(title="Cart", blocks=[Custom("cart.html", {"cart": found}, [change], bare=True)])


@buyers_page("/checkout")
async def choices(visit: Visit) -> Screen:
    """The choices are in the address, with lists joined by `/`, so trying one holds and stores nothing."""

    def listed(*names: str) -> list[str]:
        parts = (part.strip() for name in names for part in visit.query.get(name, "").split("/"))
        return list(dict.fromkeys(filter(None, parts)))

    codes, collected = listed("coupons", "code"), listed("pickup")
    basket = {"address_id": visit.query.get("address"), "handover": dict.fromkeys(collected, "pickup")}
    request = asked(CheckoutRequest, **basket, coupons=codes, source=source_of(visit))
    context: dict[str, Any] = {
        "codes": codes,
        "collected": collected,
        "addresses": (await visit.run(list_addresses.of(Paging()))).data,
        "preview": None,
    }
    try:
        context["offered"] = (await visit.run(rank_coupons.of(asked(BasketRequest, **basket)))).data
        context["preview"] = await visit.run(preview_checkout.of(request))
    except (Refusal, Throttled) as problem:
        visit.alert = visit.explain(problem)
    go_on = Form(
        open_checkout,
        given=request.model_dump(mode="json"),
        done="",
        then=lambda opened: visit.url("/checkouts/{}", opened.id),
    )
    return Screen(title="Check out", blocks=[Custom("choices.html", context, [go_on], bare=True)])


@buyers_page("/checkouts/{id}")
async def checkout(visit: Visit) -> Screen | Response:
    found = await visit.run(get_checkout.of(visit.path["id"]))
    if found.order and not visit.posted:
        return visit.redirect(visit.url("/orders/{}", found.order))
    place = Form(
        place_order,
        "payment note",
        given={"checkout": found.id},
        asset=found.currency,
        done="",
        then=lambda order: after_ordering(visit, order.id, order.payment.action),
    )
    back = Form(release_checkout, given={"id": found.id}, done="", then=lambda _: visit.url("/cart"))
    bill = await visit.run(read_checkout_bill.of(found.id))
    context = {"checkout": found, "ways": await ways_to_pay(visit, bill)}
    return Screen(
        title="Confirm and pay", blocks=[Custom("checkout.html", context, [place, back], bare=True)]
    )
