"""What the corners are timed on: a shop with a history, and a maker for each `{name}` in a recipe.

Every outside party is a fake in this process. A maker that reads `size` makes its recipe a sized one.
"""

import itertools
import json
import re
from typing import Any
from urllib.parse import quote

from bench.history import SPAN, Seed
from counterfoil.access.tenants import CreatedTenant
from counterfoil.kernel.clock import DAY, rfc3339
from counterfoil.kernel.engine import Engine
from counterfoil.kernel.jobs import JobRow, jobs
from counterfoil.kernel.limiter import Limiter
from counterfoil.kernel.storage import param
from counterfoil.orders.pretend import switch_on_pretend_payments
from counterfoil.remote.transport import Response
from counterfoil.services.settings import STEPS
from counterfoil.statements.funnel import fold_tallies
from tests.fakes.market import Market
from tests.fakes.server import beijing
from tests.fakes.services import GameServer, Services
from tests.pages.busy_shop import png
from tests.pages.visitor import PASSWORD, Visitor, web_app
from tests.services.erp import Erp
from tests.support.shop import ADDRESS, OFFLINE, Shop

GAME, HOOK, ERP = (f"http://127.0.0.1:9/{name}" for name in ("deliver", "events", "services"))
WECHAT = {"method": "wechat", "flow": "native"}
ROWS_A_LINE = 10
"""Sheets and batches are this much longer than orders."""

_NAME = re.compile(r"{([\w.]+)}")
_JOBS = jobs.select(jobs.matches("name"), jobs.c.due_at < param("before", int), limit=3)


class Scene:
    def __init__(self, engine: Engine, seed: Seed, folder: str) -> None:
        self.folder = folder
        self.engine, self.clock = engine, engine.clock
        self.shop = Shop(engine, CreatedTenant.model_construct(**seed._asdict()))
        self.market, self.services = Market(self.shop), Services().serve(engine)
        self.services.handlers[GAME] = self.game = GameServer()
        self._numbers, self._days_ago = itertools.count(), itertools.count(3)
        self.begin(1)

    async def furnish(self) -> None:
        shop = self.shop
        newest = (await shop.get("/v1/order-summaries", limit=1))["data"][0]["id"]
        self._last_span = int(newest[4:9], 16) * SPAN
        # A running shop does this every hour.
        while await (await self.engine.system(shop.tenant)).run(fold_tallies.of()):
            pass
        await self.market.set_up("wechat", "wechat_login", "apple")
        switch_on_pretend_payments(self.engine, "/store/pretend")
        await shop.patch("/v1/settings", {"buyers_may_pay_offline": True})
        await shop.put("/v1/game-server", {"url": GAME, "deadline_seconds": 60})
        await shop.put("/v1/assets/GEM", {"name": "Gems"})
        await shop.sku("sword", stock=10**6, kind="virtual", game_server=True)
        await shop.sku(
            "pass", stock=10**6, kind="voucher", voucher={"valid_days": 1, "refund_on_expiry": True}
        )
        gems = {"kind": "virtual", "grants": [{"asset": "GEM", "amount": 60}], "apple_product_id": "gems"}
        await shop.sku("gems", stock=10**6, **gems)
        await shop.coupon("TEN", percent_off=10, listed=True)
        self.approver = await shop.staff("finance")

    def begin(self, size: int) -> None:
        """From here on every name stands for a new object."""
        self._size, self.sized, self._made = size, False, {}

    @property
    def size(self) -> int:
        self.sized = True
        return self._size

    async def fill(self, value: Any) -> Any:
        """Replaces each `{name}` or `{name.field}`. An object stands for its id."""
        if isinstance(value, dict):
            return {name: await self.fill(each) for name, each in value.items()}
        if isinstance(value, list):
            return [await self.fill(each) for each in value]
        for named in _NAME.findall(value) if isinstance(value, str) else ():
            name, *fields = named.split(".")
            found = await self.made(name)
            for field in fields:
                found = found[int(field) if field.isdigit() else field]
            found = found.get("id", found) if isinstance(found, dict) else getattr(found, "id", found)
            if value == f"{{{named}}}":
                return found
            value = value.replace(f"{{{named}}}", quote(str(found)))
        return value

    async def made(self, name: str) -> Any:
        if name not in self._made:
            self._made[name] = await getattr(self, name)()
        return self._made[name]

    async def send(self, method: str, path: str, body: Any = None, by: str = "owner") -> Any:
        client, body = await self.made(by), await self.fill(body)
        sent = {"content" if isinstance(body, bytes) else "body": body}
        return await getattr(client, method)(await self.fill(path), **sent)

    async def run_jobs(self, name: str) -> None:
        """Runs a few of the jobs of this name that the recipes left, each when it is due."""
        params = {"tenant": self.shop.tenant, "name": name, "before": self.clock() + 100 * DAY}
        for row in await self.engine.database.fetch(_JOBS, params):
            self.clock.now = max(self.clock(), row.due_at)
            await self.engine.worker.run(self.shop.tenant, row)

    async def run_job(self, name: str, **arguments: str) -> None:
        await self.engine.worker.run(
            self.shop.tenant, JobRow(name, name, json.dumps(arguments), self.clock())
        )

    async def cause_rare_jobs(self) -> None:
        """Those that no recipe leaves. From here on, the tenant's own services take part in selling."""
        shop, erp = self.shop, Erp(self.clock)

        async def answer(request: Any) -> Response:
            return Response(*await erp.answer(json.loads(request.body)))

        await self.run_job("requeue_failed_webhooks", endpoint=await self.fill("{webhook}"), after="")
        await self.run_job("reconcile_day", provider="wechat", day=await self.trading_day())
        self.services.handlers[ERP] = answer
        await shop.sku("tea", stock=0, track_stock=False)
        await shop.put("/v1/services", {step: {"url": ERP} for step in STEPS})
        for _ in range(3):
            buyer = await self.buyer()
            await buyer.purchase("tea")
            await shop.refund(await buyer.buy({"tea": 1}), all=True)

    # Values.

    async def new(self):
        return f"new-{next(self._numbers)}"

    async def tenant(self):
        return self.shop.tenant

    async def recently(self):
        """When the last thousand orders of the history began."""
        return rfc3339(self._last_span)

    async def recently_ended(self):
        return rfc3339(self._last_span + SPAN)

    async def in_cart(self):
        """Fills the buyer's cart, and adds nothing to the address."""
        await self.cart()
        return ""

    async def file(self):
        return f"{self.folder}/{await self.new()}"

    async def tomorrow(self):
        return rfc3339(self.clock() + DAY)

    async def credentials(self):
        return self.market["wechat"].credentials

    async def units(self):
        return self.size

    async def skus(self):
        return [f"sku-{n + 1}" for n in range(self.size)]

    async def lines(self):
        return [{"sku": sku, "quantity": 1} for sku in await self.skus()]

    async def image(self):
        return png(*next(self._numbers).to_bytes(3))

    # People.

    async def owner(self):
        return self.shop

    async def finance(self):
        return self.approver

    async def public(self):
        return self.shop.public

    async def buyer(self):
        return await self.shop.buyer(await self.new(), funds=10**8)

    async def guest(self):
        guest = await self.shop.guest()
        await guest.post("/v1/cart/lines", {"lines": await self.lines()})
        return {"token": guest.token}

    async def customers(self):
        names = [f"student-{n}" for n in range(self.size * ROWS_A_LINE)]
        await self.shop.post("/v1/imports/customers", content="\n".join(["customer", *names]).encode())
        return names

    async def key(self):
        return await self.shop.staff("finance")

    async def staff(self):
        invited = await self.send("post", "/v1/staff", {"login": "{new}", "name": "Desk", "role": "clerk"})
        return invited.get("staff", invited) | {"secret": invited["link"].rpartition("/")[2]}

    async def sign_in_link(self):
        return (await self.send("post", "/v1/customers/{buyer}/sign-in-links", {}))["link"].rpartition("/")[2]

    async def password(self):
        """Setting it signs the buyer out, so the buyer gets a new token."""
        visitor, link = Visitor(web_app(self.shop)), await self.fill("/store/{tenant}/welcome/{sign_in_link}")
        page = await visitor.open(link)
        form = next(form["_form"] for form in page.forms if "new_password" in form)
        await visitor.send(page, form, {"new_password": PASSWORD})
        buyer = await self.made("buyer")
        buyer.token = (await self.shop.buyer(buyer.id, funds=0)).token
        return PASSWORD

    async def wechat_code(self):
        return self.market["wechat_login"].code_for(await self.new())

    async def wechat_user(self):
        session = await self.send("post", "/v1/sessions/wechat", {"code": "{wechat_code}"}, "public")
        return session["customer"]

    async def address(self):
        return await self.send("post", "/v1/addresses", ADDRESS, "buyer")

    # The catalogue.

    async def picture(self):
        return await self.send("post", "/v1/pictures", "{image}")

    async def category(self):
        return await self.send("put", "/v1/categories/{new}", {"name": "Gifts"})

    async def product(self):
        return await self.send("put", "/v1/products/{new}", {"title": "Mugs"})

    async def sold_product(self):
        product = (await self.product())["id"]
        for n in range(self.size):
            await self.shop.sku(f"{product}-{n}", stock=0, product=product)
        return product

    async def coupon(self, audience="issued"):
        await self.shop.coupon(code := await self.new(), amount_off=100, audience=audience)
        return code

    async def open_coupon(self):
        return await self.coupon("claimed")

    async def price_list(self):
        name = await self.new()
        rows = (f"{name}-{n},Tea {n},9.90,5" for n in range(self.size * ROWS_A_LINE))
        return "\n".join(["sku,title,price,stock", *rows]).encode()

    # Orders.

    async def cart(self):
        return await self.send("post", "/v1/cart/lines", {"lines": "{lines}"}, "buyer")

    async def checkout(self):
        return await self.send("post", "/v1/checkouts", {"lines": "{lines}", "address": ADDRESS}, "buyer")

    async def order(self):
        return await (await self.made("buyer")).order(await self.checkout())

    async def unpaid(self):
        return await (await self.made("buyer")).order(await self.checkout(), OFFLINE)

    async def pickup(self):
        return await (await self.made("buyer")).buy(dict.fromkeys(await self.skus(), 1))

    async def shipped(self):
        return await self.send("post", "/v1/packages/{order.packages.0}/shipments", {})

    async def refund(self):
        return await self.send("post", "/v1/orders/{order}/refunds", {"all": True})

    async def refund_request(self):
        return await self.send("post", "/v1/orders/{order}/refund-requests", {"all": True}, "buyer")

    async def voucher(self):
        return (await (await self.made("buyer")).purchase("pass", self.size))["vouchers"][0]

    async def used_voucher(self):
        await self.send("post", "/v1/redemptions", {"code": "{voucher.code}"})
        return await self.made("voucher")

    async def game_order(self):
        return await (await self.made("buyer")).purchase("sword")

    async def doubtful_order(self):
        order, self.game.usually, self.game.can_cancel = await self.game_order(), "error", False
        for seconds in (0, 60, 1, 5, 30, 120, 600):
            self.clock.advance(seconds)
            await self.run_job("deliver_orders")
        self.game.usually = None
        return order

    # Payments at a provider.

    async def attempt(self):
        return (await (await self.made("buyer")).order(await self.checkout(), WECHAT))["payments"][-1]

    async def notice(self, amount=None):
        wechat = self.market["wechat"]
        wechat.pay((await self.made("attempt"))["id"], amount)
        headers, body = wechat.seal(wechat.outbox.pop().facts)
        return {"headers": headers, "content": body}

    async def wrong_payment(self):
        notice = await self.notice(amount=1)
        await self.market.notify("wechat", notice["headers"], notice["content"])
        return await self.made("attempt")

    async def repayment(self):
        return await self.send("post", "/v1/payments/{wrong_payment}/return")

    async def failed_repayment(self):
        repayment, wechat = await self.repayment(), self.market["wechat"]
        await self.run_job("send_repayment", id=repayment["id"])
        wechat.settle_refund(list(wechat.refunds)[-1], "failed")
        await self.market.deliver()
        return repayment

    async def pretend_attempt(self):
        buyer = await self.made("buyer")
        return (await buyer.order(await self.checkout(), {"method": "pretend"}))["payments"][-1]

    async def apple_transaction(self):
        account = await self.send("post", "/v1/apple/account-token", by="buyer")
        return self.market["apple"].signed_transaction(self.market["apple"].buy("gems", account["token"]))

    async def apple_notice(self):
        await self.send("post", "/v1/payments/apple", {"signed_transaction": "{apple_transaction}"}, "buyer")
        apple = self.market["apple"]
        apple.refund(list(apple.purchases)[-1])
        return dict(zip(("headers", "content"), apple.take_notice(), strict=True))

    async def trading_day(self):
        """A day that is over, on which `size` orders were paid through WeChat."""
        self.clock.advance(days=-(ago := next(self._days_ago)))
        self.engine.provide(Limiter, Limiter())  # It would take a step back in time for a flood.
        day, buyer = f"{beijing(self.clock()):%F}", await self.buyer()
        for _ in range(self.size):
            self.clock.advance(0.05)
            await self.market.pay(await buyer.purchase("sku-1", payment=WECHAT))
        self.clock.advance(days=ago)
        return day

    async def bill(self):
        return self.market["wechat"].statement(await self.made("trading_day"))

    async def reconciliation(self):
        return await self.send("post", "/v1/reconciliations/upload?provider=wechat", "{bill}")

    async def alert(self):
        await self.wrong_payment()
        return (await self.shop.get("/v1/alerts", state="open"))["data"][0]

    # The office.

    async def rows(self):
        return [{"customer": name, "amount": 100} for name in await self.customers()]

    async def sheet(self):
        return "\n".join(["customer,amount", *(f"{name},1.00" for name in await self.customers())]).encode()

    async def roster(self):
        name = await self.new()
        rows = (f"{name}-{n},Student {n},1.00" for n in range(self.size * ROWS_A_LINE))
        return "\n".join(["customer,name,balance", *rows]).encode()

    async def earlier(self):
        reference = await self.new()
        rows = (f"{name},top_up,{reference},1.00" for name in await self.customers())
        return "\n".join(["customer,kind,reference,amount", *rows]).encode()

    async def draft(self):
        body = {"kind": "top_up", "reference": await self.new(), "rows": "{rows}"}
        return await self.send("post", "/v1/batches", body)

    async def submitted(self):
        return await self.send("post", "/v1/batches/{draft}/submit")

    async def posted(self):
        decision = {"process_id": "{submitted.process_id}", "approve": True}
        return await self.send("post", "/v1/batches/{submitted}/decision", decision, "finance")

    async def movements(self):
        return [{"customer": name, "asset": "GEM", "amount": 1} for name in await self.customers()]

    async def transfer(self):
        return await self.send("post", "/v1/transfers", {"reference": "{new}", "entries": "{movements}"})

    async def budget(self):
        terms = {"project": "{new}", "period": "2027", "currency": "CNY", "cap": 10**6}
        return await self.send("put", "/v1/budgets/{new}", terms)

    async def reserved(self):
        await self.send(
            "put", "/v1/budgets/{budget}/reservations/r", {"amount": 9, "expires_at": "{tomorrow}"}
        )
        return await self.made("budget")

    async def committed(self):
        await self.send("post", "/v1/budgets/{reserved}/reservations/r/confirm")
        return await self.made("budget")

    async def webhook(self):
        """Each replaces the last, since a tenant may have only a few."""
        await self.no_webhook()
        made = await self.send("post", "/v1/webhooks", {"url": HOOK})
        return made.get("webhook", made)

    async def no_webhook(self):
        for each in (await self.shop.get("/v1/webhooks"))["data"]:
            await self.shop.delete(f"/v1/webhooks/{each['id']}")
        return HOOK

    async def message(self):
        await self.send("post", "/v1/webhooks/{webhook}/test")
        return (await self.send("get", "/v1/webhooks/{webhook}/messages"))["data"][0]

    async def job(self):
        await self.unpaid()
        return (await self.shop.get("/v1/jobs", name="close_overdue_order"))["data"][0]

    async def own_service(self):
        """Sets one up and takes it away again, which leaves its secret."""
        await self.shop.put("/v1/services", {"freight": {"url": ERP}})
        await self.shop.put("/v1/services", {})
        return ""

    async def alipay(self):
        await self.market.set_up("alipay")
        return "alipay"
