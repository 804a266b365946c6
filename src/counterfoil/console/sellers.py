"""Sellers: their terms and freight, and what they are owed and have been paid."""

from counterfoil.console.fields import seller_field
from counterfoil.kernel.actors import FINANCE, OFFICE, OPERATOR
from counterfoil.pages import Facts, Field, Form, Link, List, Screen, Visit, page
from counterfoil.pages.columns import code, money, number, text, time, word
from counterfoil.sellers.sellers import get_seller, list_sellers, put_seller
from counterfoil.statements.payouts import InCurrency, get_seller_balance, list_payouts, record_payout

_TERMS = [
    word("freight.by", label="Freight by"),
    money("min_order"),
    money("packing_fee"),
    number("commission_percent"),
]
_PAYOUTS = [time("created_at"), text("created_by"), text("note"), money("amount")]


def _fields(visit: Visit) -> list[str | Field]:
    weekdays = {
        day: visit.t.word(name)
        for day, name in enumerate(["mon", "tue", "wed", "thu", "fri", "sat", "sun"], 1)
    }
    return [
        "name min_order packing_fee commission_percent preparation_minutes",
        Field("opening_hours", hint="Times such as 08:30. Without any row, it is always open."),
        Field("opening_hours.days", options=weekdays, label="Days of the week"),
        Field(
            "freight", hint="The first fee covers the first units, and each further step adds the step fee."
        ),
        Field("freight.regions.prefixes", hint="Region codes or their beginnings, one a line."),
    ]


@page("/sellers", OFFICE)
async def sellers(visit: Visit) -> Screen:
    columns = [text("name", link="/sellers/{id}"), code("id"), *_TERMS]
    new = Link("New seller", visit.url("/new-seller"), primary=True)
    return Screen(title="Sellers", blocks=[List(list_sellers, columns)], buttons=[new])


@page("/new-seller", OPERATOR)
async def new_seller(visit: Visit) -> Screen:
    form = Form(
        put_seller,
        ["id", *_fields(visit)],
        unless_found=get_seller,
        button="Create",
        then=lambda seller: visit.url("/sellers/{}", seller.id),
    )
    return Screen(title="New seller", blocks=[form])


@page("/sellers/{id}", OFFICE)
async def seller(visit: Visit) -> Screen:
    seller = await visit.run(get_seller.of(visit.path["id"]))
    balance = None
    if visit.can(get_seller_balance):
        owed = await visit.run(get_seller_balance.of(seller.id, InCurrency()))
        balance = Facts(owed, [money("owed")], figures=True, half=True)
    pay = Form(
        record_payout,
        "amount currency note",
        given={"id": seller.id},
        title="Record a payout",
        note="Send the money through your bank, and record it here.",
        button="Record",
        folded=True,
    )
    return Screen(
        title="Seller",
        subject=seller.name,
        blocks=[
            Facts(seller, [code("id"), *_TERMS], half=True),
            balance,
            pay,
            List(list_payouts, _PAYOUTS, given={"seller": seller.id}, title="Payouts", length=10),
            Form(put_seller, _fields(visit), edits=seller, title="Edit"),
        ],
    )


@page("/payouts", FINANCE)
async def payouts(visit: Visit) -> Screen:
    found = List(
        list_payouts,
        [text("seller", link="/sellers/{seller}"), *_PAYOUTS],
        filters=[await seller_field(visit)],
        empty="No payouts yet. Record one on a seller's page.",
    )
    return Screen(title="Payouts", blocks=[found])
