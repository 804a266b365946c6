"""Signing in and out, the password and the address book."""

from functools import partial

from starlette.responses import Response

from counterfoil.access import customer_logins as logins
from counterfoil.access.addresses import SavedAddress, add_address, delete_address, list_addresses
from counterfoil.access.customers import get_me
from counterfoil.access.tokens import Token, sign_out
from counterfoil.coupons.coupons import claim_coupon
from counterfoil.kernel.errors import Refusal
from counterfoil.kernel.limiter import Rate
from counterfoil.kernel.paging import Paging
from counterfoil.pages import Custom, Field, Form, Screen, Visit, page
from counterfoil.storefront.samples import SampleBuyers, sign_in_sample_buyer
from counterfoil.storefront.visitors import buyers_page, keep_token

ATTEMPTS_FROM_AN_ADDRESS = Rate("buyer sign-ins", burst=200, per_second=2)
"""Wide, since a campus shares one address. Each account has a narrow limit of its own."""

_CURRENT = Field("password", autocomplete="current-password")


@page("/sign-in", None)
async def sign_in(visit: Visit) -> Screen:
    await visit.start_signing_in(visit.tenant, ATTEMPTS_FROM_AN_ADDRESS)
    enter = partial(_start_session, visit, visit.within_site(visit.query.get("next")))
    samples = visit.engine.part(SampleBuyers).names
    pick = Form(sign_in_sample_buyer, carry=lambda id: {"id": id}, done="", then=enter)
    offer = Custom("samples.html", {"names": samples}, [pick], title="Try the demo as a sample buyer")
    form = Form(
        logins.sign_in_customer,
        [Field("customer", label="Account", autocomplete="username"), _CURRENT],
        note="No password yet, or forgotten it? Ask the shop for a sign-in link, and choose one there.",
        button="Sign in",
        done="",
        then=enter,
    )
    return Screen(title="Sign in", blocks=[offer if samples else None, form])


@page("/welcome/{secret}", None)
async def welcome(visit: Visit) -> Screen | Response:
    """Opening the link spends nothing, since chat programs and mail scanners open links too."""
    signed_in, onward = visit.actor.customer, visit.within_site(visit.query.get("next"))
    await visit.start_signing_in(visit.tenant, ATTEMPTS_FROM_AN_ADDRESS)
    link = {"secret": visit.path["secret"], "browser": visit.csrf}
    try:
        customer = await visit.run(logins.read_sign_in_link.of(**link))
    except Refusal:
        if signed_in:
            return visit.redirect(onward)
        raise
    password = Field(
        "new_password",
        label="Choose a password (optional)",
        hint="With one, you can come back without a link. At least 10 characters.",
        autocomplete="new-password",
    )
    enter = partial(_start_session, visit, onward)
    form = Form(logins.use_sign_in_link, [password], given=link, button="Enter the shop", done="", then=enter)
    return Screen(title="Welcome", subject=customer.name or customer.id, blocks=[form])


@buyers_page("/account")
async def account(visit: Visit) -> Screen:
    def signed_out(_: object) -> str:
        visit.set_cookie("session", "", 0)
        return visit.url("/")

    change = Form(
        logins.change_customer_password,
        [_CURRENT, Field("new_password", hint="At least 10 characters.", autocomplete="new-password")],
        title="Change your password",
        note="This signs you out on every other device.",
        when=await visit.run(logins.has_password.of()),
        then=partial(_start_session, visit, visit.url("/account")),
        folded=True,
    )
    claim = Form(
        claim_coupon,
        [Field("code", label="Coupon code")],
        title="Claim a coupon",
        button="Claim",
        done="It is yours. You can choose it when you check out.",
        folded=True,
    )
    blocks = [Custom("account.html", {"me": await visit.run(get_me.of())}, bare=True), claim, change]
    leave = Form(sign_out, button="Sign out", done="Signed out.", then=signed_out)
    return Screen(title="Your account", blocks=blocks, buttons=[leave])


@buyers_page("/addresses")
async def address_book(visit: Visit) -> Screen:
    def onward(saved: SavedAddress) -> str:
        chosen = visit.url("/checkout", address=saved.id, coupons=visit.query.get("coupons"))
        return chosen if visit.query.get("for") == "checkout" else visit.here()

    book = (await visit.run(list_addresses.of(Paging()))).data
    remove = Form(delete_address, carry=lambda entry: {"id": entry.id}, done="Removed.")
    fields: list[str | Field] = [
        Field("name", label="Recipient", autocomplete="name"),
        Field("phone", autocomplete="tel"),
        Field("region", hint="A district or country code, such as 310115 or GB."),
        Field("street", autocomplete="street-address"),
    ]
    add = Form(add_address, fields, title="New address", then=onward)
    return Screen(
        title="Addresses", blocks=[Custom("addresses.html", {"book": book}, [remove]) if book else None, add]
    )


def _start_session(visit: Visit, url: str, token: Token) -> str:
    keep_token(visit, "session", token)
    return url
