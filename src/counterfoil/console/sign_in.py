"""Signing in and out, and passwords."""

from functools import partial

from starlette.responses import Response

from counterfoil.access import staff_sessions as sessions
from counterfoil.access.tokens import Token
from counterfoil.console.menu import menu_for
from counterfoil.kernel.actors import STAFF
from counterfoil.kernel.clock import SECOND
from counterfoil.kernel.errors import NotFound, Refusal
from counterfoil.kernel.limiter import Rate
from counterfoil.kernel.tenants import tenant_ids
from counterfoil.pages import Custom, Facts, Field, Form, Screen, Visit, page
from counterfoil.pages.columns import code, text, word
from counterfoil.pages.visit import YEAR_SECONDS

ATTEMPTS_FROM_AN_ADDRESS = Rate("staff sign-ins", burst=60, per_second=1 / 5)

_PASSWORD = Field("password", autocomplete="current-password")
_NEW_PASSWORD = Field("new_password", hint="At least 10 characters.", autocomplete="new-password")


@page("/", STAFF)
async def home(visit: Visit) -> Response:
    first = next(iter(menu_for(visit).values()), ["account"])[0]
    return visit.redirect(visit.url("/{}", first))


@page("/sign-in", None)
async def sign_in(visit: Visit) -> Screen:
    shops = await visit.engine.cache.get("tenants", lambda: tenant_ids(visit.engine.database))
    asked = visit.query.get("shop", visit.cookie("shop") or "").strip().lower()
    shop = shops[0] if len(shops) == 1 else asked
    if shop not in shops:
        if visit.query.get("shop"):
            visit.alert = visit.t("No shop has this id.")
        visit.known = None
        return Screen(title="Sign in", blocks=[Custom("choose_shop.html")])
    await visit.start_signing_in(await visit.engine.tenant(shop), ATTEMPTS_FROM_AN_ADDRESS)
    form = Form(
        sessions.sign_in_staff,
        [Field("login", autocomplete="username"), _PASSWORD],
        button="Sign in",
        done="",
        then=partial(_start_session, visit, visit.within_site(visit.query.get("next"))),
    )
    return Screen(
        title="Sign in", blocks=[form, Custom("sign_in_help.html", {"shops": len(shops)}, bare=True)]
    )


@page("/welcome/{shop}/{id}/{secret}", None)
async def welcome(visit: Visit) -> Screen:
    link = {"id": visit.path["id"], "secret": visit.path["secret"]}
    expired = Refusal("link_expired", "This link has expired or been used.")
    try:
        tenant = await visit.engine.tenant(visit.path["shop"])
    except NotFound:
        raise expired from None
    await visit.start_signing_in(tenant, ATTEMPTS_FROM_AN_ADDRESS)
    member = await visit.run(sessions.read_staff_link.of(**link))
    spent = member.link_expires_at <= visit.engine.clock()
    if spent and not visit.posted:
        raise expired
    form = Form(
        sessions.use_staff_link,
        [_NEW_PASSWORD],
        given=link,
        button="Set the password and sign in",
        done="",
        then=partial(_start_session, visit, visit.url("/")),
    )
    if spent:  # A second click still signs in, but the page no longer says whose link it was.
        return Screen(title="Welcome", blocks=[form])
    return Screen(
        title="Welcome", subject=member.name, blocks=[Facts(member, [text("login"), word("role")]), form]
    )


@page("/account", STAFF)
async def account(visit: Visit) -> Screen:
    def signed_out(_: object) -> str:
        visit.set_cookie("session", "", 0)
        return visit.url("/sign-in")

    facts = [text("name"), word("role"), text("seller"), code("tenant.id", label="Shop id")]
    change = Form(
        sessions.change_staff_password,
        [_PASSWORD, _NEW_PASSWORD],
        title="Change your password",
        note="This signs you out on every other device.",
        then=partial(_start_session, visit, visit.url("/account")),
    )
    token = {"token": visit.cookie("session")}
    sign_out = Form(
        sessions.sign_out_staff, given=token, button="Sign out", done="Signed out.", then=signed_out
    )
    return Screen(title="Your account", blocks=[Facts(visit.actor, facts), change], buttons=[sign_out])


def _start_session(visit: Visit, url: str, token: Token) -> str:
    visit.set_cookie("session", token.token, sessions.SESSIONS_LAST // SECOND)
    visit.set_cookie("shop", visit.tenant.id, YEAR_SECONDS)
    return url
