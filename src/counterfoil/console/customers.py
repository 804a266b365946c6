"""Customers, their wallets and each wallet's statement."""

from counterfoil.access import customers
from counterfoil.access.customer_logins import SignInLink, create_sign_in_link
from counterfoil.access.tokens import revoke_tokens
from counterfoil.console.fields import asset_field
from counterfoil.console.orders import CUSTOMER, ORDERS
from counterfoil.kernel.actors import OFFICE, OPERATOR
from counterfoil.kernel.assets import get_asset
from counterfoil.orders.lookup import list_order_summaries
from counterfoil.pages import Facts, Field, Form, Link, List, Screen, Secret, Visit, page
from counterfoil.pages.columns import money, number, state, text, time, word
from counterfoil.wallets.adjustments import adjust_wallet
from counterfoil.wallets.balances import get_wallet, list_wallet_entries, list_wallets

_FACTS = [
    text("name"),
    number("level"),
    number("vip"),
    state("state", value=lambda customer: "active" if customer.active else "inactive"),
    time("created_at"),
]
_BALANCES = [money("balance"), money("debt"), money("total_in"), money("total_out")]


@page("/customers", OFFICE)
async def customer_list(visit: Visit) -> Screen:
    found = List(
        customers.list_customers,
        [text("id", link="/customers/{id}"), *_FACTS],
        filters="prefix name",
        empty="No customers yet. They are added when they first sign in, or here.",
    )
    new = Link("New customer", visit.url("/new-customer"), primary=True)
    return Screen(
        title="Customers", blocks=[found], buttons=[Link("Import", visit.url("/import-customers")), new]
    )


@page("/new-customer", OPERATOR)
async def new_customer(visit: Visit) -> Screen:
    form = Form(
        customers.put_customer,
        [Field("id", hint="Such as a student or member number."), "name level vip"],
        unless_found=customers.get_customer,
        button="Create",
        then=lambda customer: visit.url("/customers/{}", customer.id),
    )
    return Screen(title="New customer", blocks=[form])


@page("/customers/{id}", OFFICE)
async def customer(visit: Visit) -> Screen:
    customer = await visit.run(customers.get_customer.of(visit.path["id"]))
    wallets = List(
        list_wallets,
        [text("asset", link="/customers/{customer}/wallets/{asset}"), *_BALANCES],
        customer=customer.id,
        title="Wallets",
        empty="No wallet has been used yet.",
    )
    adjust = Form(
        adjust_wallet,
        [asset_field(visit), Field("amount", hint="A negative amount takes money out."), "reason"],
        given={"customer": customer.id},
        initial={"asset": visit.tenant.currency},
        title="Adjust a wallet",
        button="Adjust",
        folded=True,
    )
    edit = Form(customers.put_customer, "name level vip active", edits=customer, title="Edit", folded=True)
    columns = [column for column in ORDERS if column is not CUSTOMER]
    orders = List(list_order_summaries, columns, customer=customer.id, title="Orders", length=10)
    sign_out = Form(
        revoke_tokens, given={"id": customer.id}, button="Sign out everywhere", done="Signed out."
    )

    def show(made: SignInLink) -> Screen:
        note = (
            "It signs the customer in to the storefront, once, within a day. They can set a password there."
        )
        link = Secret(made.link, title="One-time link", note=note)
        return Screen(
            title="Customer", subject=customer.id, blocks=[link], buttons=[Link("Done", visit.here())]
        )

    link = Form(
        create_sign_in_link,
        given={"id": customer.id, "ttl_seconds": 86_400},
        button="Make a sign-in link",
        then=show,
    )
    return Screen(
        title="Customer",
        subject=customer.id,
        blocks=[Facts(customer, _FACTS), wallets, adjust, orders, edit],
        buttons=[link, sign_out],
    )


@page("/customers/{id}/wallets/{asset}", OFFICE)
async def wallet_statement(visit: Visit) -> Screen:
    id, asset = visit.path["id"], await visit.run(get_asset.of(visit.path["asset"]))
    wallet = await visit.run(get_wallet.of(asset.code), customer=id)
    columns = [
        time("at"),
        word("kind"),
        text("memo"),
        money("amount", asset=asset.code),
        money("balance", asset=asset.code),
    ]
    return Screen(
        title="Wallet statement",
        subject=f"{id} · {asset.name}",
        blocks=[
            Facts(wallet, _BALANCES, figures=True),
            List(list_wallet_entries, columns, given={"asset": asset.code}, customer=id),
        ],
        buttons=[Link("Customer", visit.url("/customers/{}", id))],
    )
