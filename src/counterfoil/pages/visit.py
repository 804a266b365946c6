"""One request for a page: who asks, in which language, and how amounts and times read for them."""

import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from decimal import Decimal
from functools import cache, cached_property
from hmac import compare_digest
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote, urlencode

from babel.numbers import get_currency_symbol
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from counterfoil.config import Config
from counterfoil.kernel.actors import Actor, Role
from counterfoil.kernel.assets import Asset, list_assets
from counterfoil.kernel.clock import to_datetime
from counterfoil.kernel.engine import Caller
from counterfoil.kernel.errors import Invalid, Problem, Unauthorized
from counterfoil.kernel.limiter import Limiter, Rate
from counterfoil.kernel.money import CURRENCIES, to_major
from counterfoil.kernel.operations import Call, Operation
from counterfoil.kernel.paging import Paging
from counterfoil.kernel.tenants import Tenant
from counterfoil.pages.language import Language, choose_language

if TYPE_CHECKING:
    from counterfoil.pages.site import Site

R = TypeVar("R")

YEAR_SECONDS = 365 * 86_400


class Visit:
    def __init__(self, site: "Site", request: Request) -> None:
        self.site, self.engine, self.request = site, site.engine, request
        self.path: dict[str, str] = request.path_params
        self.query = request.query_params
        self.posted: dict[str, str] = {}
        self.files: dict[str, bytes] = {}
        self.known: Actor | None = None
        self.assets: dict[str, Asset] = {}
        self.alert = ""
        """Why the form that was just sent did not go through."""
        self._cookies: dict[str, tuple[str, int | None]] = {}
        accepted = request.headers.get("accept-language", "")
        chosen = self.query.get("language") or self.cookie("language")
        self.t = Language(choose_language(chosen, accepted), site.translations)
        if "language" in self.query:
            self.set_cookie("language", self.t.code, YEAR_SECONDS)

    async def act_as(self, actor: Actor) -> None:
        self.known = actor
        self.assets = await self.engine.cache.get(f"assets/{actor.tenant.id}", self._load_assets)

    async def start_signing_in(self, tenant: Tenant, attempts: Rate) -> None:
        """Whoever it was is now nobody, and each form sent counts against the visitor's address."""
        await self.act_as(Actor(tenant, Role.PUBLIC, "anonymous"))
        if self.posted:
            self.engine.part(Limiter).spend(attempts, self.address, self.engine.clock())

    async def _load_assets(self) -> dict[str, Asset]:
        system, found, cursor = self.caller.as_system(), dict[str, Asset](), None
        while True:
            page = await system.run(list_assets.of(Paging(limit=1000, cursor=cursor)))
            found |= {asset.code: asset for asset in page.data}
            if not (cursor := page.next_cursor):
                return found

    @property
    def actor(self) -> Actor:
        if self.known is None:
            raise Unauthorized
        return self.known

    @property
    def tenant(self) -> Tenant:
        return self.actor.tenant

    @property
    def caller(self) -> Caller:
        return Caller(self.engine, self.actor)

    @property
    def address(self) -> str:
        return self.request.client.host if self.request.client else ""

    def can(self, operation: Operation[Any, ..., Any]) -> bool:
        return self.known is not None and self.known.role in operation.allow

    async def run(self, call: Call[R], key: str | None = None, customer: str | None = None) -> R:
        actor = self.actor if customer is None else self.actor.acting_for(customer)
        return await Caller(self.engine, actor).run(call, key)

    def url(self, path: str, /, *parts: object, **query: object) -> str:
        """`url("/orders/{}", id, tab="refunds")`, within this site."""
        given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
        path = path.format(*(quote(str(part), safe="") for part in parts))
        return self.site.prefix + path + (given and f"?{given}")

    def here(self, **changes: object) -> str:
        """This page's address, with some of its query changed."""
        path = quote(self.request.scope["path"].removeprefix(self.site.prefix))
        kept = {name: value for name, value in self.query.items() if name != "language"}
        return self.url(path, **kept | changes)

    def within_site(self, url: str | None) -> str:
        """For addresses that came with the request, which must not lead anywhere else."""
        return url if url and url.startswith(self.url("/")) else self.url("/")

    def redirect(self, url: str, notice: str = "") -> Response:
        if notice:
            text = urlsafe_b64encode(notice[:500].encode()).decode().rstrip("=")
            self.set_cookie("notice", f"{text}.{self.engine.vault.sign('notice', text)}", 60)
        return RedirectResponse(url, 303)

    def take_notice(self) -> str:
        text, _, signature = (self.cookie("notice") or "").partition(".")
        if not text:
            return ""
        self.set_cookie("notice", "", 0)
        signed = compare_digest(signature.encode(), self.engine.vault.sign("notice", text).encode())
        return urlsafe_b64decode(text + "==").decode() if signed else ""

    def render(self, template: str, status: int = 200, /, **context: Any) -> Response:
        found = self.site.templates.get_template(template)
        return HTMLResponse(found.render(visit=self, t=self.t, **context), status)

    def cookie(self, name: str) -> str | None:
        return self.request.cookies.get(f"{self.site.name}_{name}")

    def set_cookie(self, name: str, value: str, seconds: int | None = None) -> None:
        self._cookies[name] = value, seconds

    def write_cookies(self, response: Response) -> None:
        secure = (
            self.request.scope["scheme"] == "https" or self.engine.part(Config).public_url[:6] == "https:"
        )
        for name, (value, seconds) in self._cookies.items():
            response.set_cookie(
                f"{self.site.name}_{name}",
                value,
                seconds,
                path=self.site.prefix,
                secure=secure,
                httponly=True,
                samesite="lax",
            )

    @cached_property
    def csrf(self) -> str:
        """Tied to the session cookie, or before there is one, to a random cookie of its own."""
        secret = self.cookie("session") or self.cookie("visitor")
        if not secret:
            self.set_cookie("visitor", secret := secrets.token_hex(16))
        return self.engine.vault.sign("csrf", secret)

    def new_key(self) -> str:
        return secrets.token_hex(16)

    def posted_key(self) -> str:
        key = self.posted.get("_key", "")
        if not 16 <= len(key) <= 64 or not key.isalnum():
            raise Invalid("_key", "the form has no request key", code="key_required")
        return key

    def decimals(self, asset: str | None = None) -> int:
        code = asset or self.tenant.currency
        return self.assets[code].decimals if code in self.assets else CURRENCIES.get(code, 0)

    def major(self, amount: int, asset: str | None = None) -> Decimal:
        return to_major(amount, self.decimals(asset))

    def money(self, amount: int, asset: str | None = None) -> str:
        code = asset or self.tenant.currency
        sign, digits = "-" if amount < 0 else "", f"{self.major(abs(amount), code):,f}"
        if code in CURRENCIES:
            return f"{sign}{_symbol(code, code == self.tenant.currency)}{digits}"
        return f"{sign}{digits} {self.assets[code].name if code in self.assets else code}"

    def time(self, at: int, pattern: str = "%Y-%m-%d %H:%M") -> str:
        return to_datetime(at, self.tenant.zone).strftime(pattern)

    def who(self, label: str) -> str:
        """How a history names an actor, in the visitor's language."""
        if label.startswith("customer "):
            return f"{self.t.word('customer')} {label.removeprefix('customer ')}"
        return self.t.word("system") if label == "system" else label

    def explain(self, problem: Problem) -> str:
        """In the visitor's language. `{fact}` in a refusal's text is that fact; `{fact:money}`, as money."""
        text = self.t.refusal(problem.code)
        known = {**problem.facts, "detail": problem.detail}
        facts = {name: _Fact(self, value, known) for name, value in known.items()}
        try:
            return text.format_map(facts) if text else problem.detail
        except KeyError:  # One code may come from several places, not all with the same facts.
            return self.t.word(problem.code) if self.t.chinese else problem.detail


class _Fact:
    def __init__(self, visit: Visit, value: Any, facts: dict[str, Any]) -> None:
        self._visit, self._value, self._asset = visit, value, facts.get("asset") or facts.get("currency")

    def __format__(self, kind: str) -> str:
        if kind == "money":
            return self._visit.money(self._value, self._asset)
        return self._visit.t.word(self._value) if kind == "word" else str(self._value)


@cache
def _symbol(currency: str, own: bool) -> str:
    """The shop's own currency needs no country before its sign: ¥, where a stranger reads CN¥."""
    symbol = get_currency_symbol(currency, "en")
    if symbol.isalpha():
        return f"{symbol}\u00a0"
    return symbol[-1] if own and not symbol[-1].isalpha() else symbol
