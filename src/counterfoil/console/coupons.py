"""Coupons."""

from counterfoil.console.fields import seller_field
from counterfoil.coupons.coupons import CouponWithUses, get_coupon, issue_coupon, list_coupons, put_coupon
from counterfoil.kernel.actors import OFFICE, OPERATOR
from counterfoil.pages import Facts, Field, Form, Link, List, Screen, Visit, page
from counterfoil.pages.columns import Column, code, money, number, state, text, time


def _columns(visit: Visit) -> list[Column]:
    def offer(coupon: CouponWithUses) -> str:
        if coupon.amount_off:
            return visit.money(coupon.amount_off, coupon.currency)
        return f"{coupon.percent_off:g}%" if coupon.percent_off else visit.t.word("free_freight")

    def standing(coupon: CouponWithUses) -> str:
        ended = coupon.ends_at and coupon.ends_at <= visit.engine.clock()
        return "inactive" if not coupon.active else "expired" if ended else "active"

    return [
        text("title"),
        text("offer", value=offer),
        money("min_subtotal"),
        number("uses"),
        number("max_uses"),
        time("ends_at"),
        state("state", value=standing),
    ]


async def _fields(visit: Visit) -> list[str | Field]:
    return [
        "title",
        Field("amount_off", hint="Give an amount, a percentage or free freight."),
        "percent_off max_off free_freight min_subtotal currency",
        "starts_at ends_at max_uses max_uses_per_customer",
        Field("group", hint="An order takes one coupon of each group."),
        "audience max_holders funded_by listed active",
        Field("skus", hint="One id a line. Leave it empty for all items."),
        await seller_field(visit, "sellers", hint="Choose none for all sellers."),
    ]


@page("/coupons", OFFICE)
async def coupons(visit: Visit) -> Screen:
    columns = [code("code", link="/coupons/{code}"), *_columns(visit)]
    new = Link("New coupon", visit.url("/new-coupon"), primary=True)
    return Screen(
        title="Coupons", blocks=[List(list_coupons, columns, empty="No coupons yet.")], buttons=[new]
    )


@page("/new-coupon", OPERATOR)
async def new_coupon(visit: Visit) -> Screen:
    form = Form(
        put_coupon,
        ["code", *await _fields(visit)],
        unless_found=get_coupon,
        button="Create",
        then=lambda coupon: visit.url("/coupons/{}", coupon.code),
    )
    return Screen(title="New coupon", blocks=[form])


@page("/coupons/{code}", OFFICE)
async def coupon(visit: Visit) -> Screen:
    coupon = await visit.run(get_coupon.of(visit.path["code"]))
    issue = Form(
        issue_coupon,
        [Field("customers", hint="One id a line.")],
        given={"code": coupon.code},
        title="Give it to customers",
        button="Give",
        folded=True,
    )
    edit = Form(put_coupon, await _fields(visit), edits=coupon, title="Edit")
    return Screen(title="Coupon", subject=coupon.code, blocks=[Facts(coupon, _columns(visit)), issue, edit])
