import asyncio
import cProfile
import pstats

import pytest

from counterfoil.api import rates
from counterfoil.kernel.limiter import Rate
from tests.fakes.market import Market
from tests.pages.visitor import Document
from tests.storefront.buyer import Buyer
from tests.support.shop import ADDRESS, Shop

SCRIPT = "<script>alert(1)</script>\"'><img src=x>"


async def test_browsing_stores_nothing_until_something_is_added(shop, statements):
    await shop.sku("tea")
    visitor = Buyer(shop)
    statements.log.clear()
    assert "The tea" in (await visitor.open("/store")).text
    for path in ("/store/items/tea", "/?search=tea", "/cart", "/game", "/sign-in"):
        await visitor.open(path)
    assert "Nothing matches" in (await visitor.open("/?search=coffee")).text
    assert {cookie.name for cookie in visitor.http.cookies.jar} == {"store_visitor"}
    assert not any("INSERT" in str(each) for each in statements.log)
    assert "¥20.00" in (await visitor.add("tea", 2)).text
    assert any("INSERT" in str(each) for each in statements.log)
    assert "Your cart is empty" in (await Buyer(shop).open("/cart")).text


async def test_a_guests_cart_joins_the_buyers_once(shop):
    await shop.sku("tea")
    known = await shop.buyer()
    await known.add(tea=1)
    visitor = Buyer(shop)
    await visitor.add("tea", 2)
    guest = visitor.http.cookies["store_guest"]
    assert (await visitor.open("/checkout")).path.startswith(f"{visitor.root}/sign-in?next=")
    await visitor.arrive()
    assert "store_guest" not in visitor.http.cookies
    visitor.http.cookies.set("store_guest", guest)
    await visitor.open("/cart")
    assert [line["quantity"] for line in (await known.get("/v1/cart"))["lines"]] == [3]


async def test_cart_buttons_act_once_and_a_bad_quantity_is_kept(shop):
    await shop.sku("tea")
    buyer = await Buyer(shop).arrive()
    refused = await buyer.add("tea", "lots", status=400)
    assert refused.errors == {"quantity": "Enter a number."}
    assert refused.form("add_to_cart")["lines.0.quantity"] == "lots"
    cart = await buyer.add("tea")
    untick, more, remove = cart.forms
    for _ in range(2):
        cart = Document(await buyer.http.post(cart.path, data=more))
    assert (cart.status, "Items ¥20.00" in cart.text) == (200, True)
    assert (await buyer.http.post(cart.path, data=remove)).status_code == 409
    untick = (await buyer.open("/cart")).forms[0]
    cart = Document(await buyer.http.post(cart.path, data=untick))
    assert "Tick what you want" in cart.text
    assert "Nothing in the cart is selected" in (await buyer.open("/checkout")).alert
    assert "Your cart is empty" in Document(await buyer.http.post(cart.path, data=cart.forms[-1])).text


async def test_checkout_explains_coupons_and_a_double_click_pays_once(shop):
    await shop.seller("cafe", freight={"by": "piece", "first": 5, "first_fee": 300, "step": 1, "step_fee": 0})
    await shop.sku("tea", seller="cafe")
    await shop.coupon("SAVE", amount_off=200)
    await shop.coupon("BIG", amount_off=900, min_subtotal=5000, listed=True)
    buyer = await Buyer(shop).arrive()
    await buyer.add("tea", 2)
    chosen = await buyer.send("/addresses?for=checkout&coupons=NOPE", "add_address", ADDRESS)
    chosen = await buyer.open(chosen.path + "&code=save")
    for said in (
        "Saves ¥2.00",
        "Add ¥30.00 more",
        "There is no such coupon",
        "Delivery ¥3.00",
        "Total ¥21.00",
    ):
        assert said in chosen.text
    assert "Total ¥18.00" in (await buyer.open(chosen.path + "&pickup=cafe")).text
    checkout = await buyer.send(chosen, "open_checkout")
    assert "Held for you until 12:15" in checkout.text
    first, second = await asyncio.gather(buyer.pay(checkout), buyer.pay(checkout))
    assert (
        first.path
        == second.path
        == (await buyer.pay(checkout)).path
        == (await buyer.open(checkout.path)).path
    )
    (order,) = await shop.all("/v1/orders")
    assert (order["state"], order["total"], order["source"]) == ("paid", 2100, "storefront")
    assert "¥979.00" in (await buyer.open("/wallet")).text
    await shop.post(f"/v1/packages/{order['packages'][0]['id']}/shipments", {"tracking_number": "T-1"})
    arrived = await buyer.send(first.path, "complete_package")
    assert "T-1" in arrived.text
    assert "Waiting for a decision" in (await buyer.send(arrived, "request_refund")).text
    await (await Buyer(shop).arrive("other")).open(first.path, 404)


async def test_a_checkout_that_ran_out_charges_nothing(shop):
    await shop.sku("tea")
    buyer = await Buyer(shop).arrive()
    await buyer.add("tea")
    checkout = await buyer.check_out()
    shop.clock.advance(901)
    assert "nothing was charged" in (await buyer.pay(checkout, status=409)).text
    assert await shop.stock("tea") == (100, 0, 0)


async def test_paying_by_qr_code_with_part_from_the_wallet(shop):
    market = Market(shop)
    await market.set_up("wechat", "stripe")
    await shop.sku("meal", kind="voucher")
    buyer = await Buyer(shop).arrive(funds=300)
    await buyer.open("/?source=poster")
    await buyer.add("meal")
    checkout = await buyer.check_out()
    assert "Use my balance first" in checkout.text
    page = await buyer.pay(checkout, method="stripe", wallet_amount="3.00")
    assert "Continue to pay ¥7.00" in page.text
    page = await buyer.pay(page, "pay_order", "wechat")
    assert "Scan with WeChat Pay to pay ¥7.00" in page.text
    assert 'class="qr"' in page.response.text

    async def mark():
        return (await buyer.http.get(page.path, headers={"x-part": "mark"})).text

    assert f'data-watch="{await mark()}"' in page.response.text
    order = await market.pay((await shop.all("/v1/orders"))[0])
    assert f'data-watch="{await mark()}"' not in page.response.text
    assert order["source"] == "poster"
    (voucher,) = order["vouchers"]
    assert "The meal" in (await buyer.open("/vouchers")).text
    assert voucher["code"] in (await buyer.open(f"/vouchers/{voucher['id']}")).text.replace(" ", "")
    await shop.post("/v1/redemptions", {"code": voucher["code"]})
    used = await buyer.open(f"/vouchers/{voucher['id']}")
    assert "Used at" in used.text
    assert 'class="qr"' not in used.response.text


async def test_the_game_shop_and_top_ups(shop):
    await Market(shop).set_up("alipay")
    await shop.put("/v1/assets/GEM", {"name": "gems"})
    virtual = {"kind": "virtual", "track_stock": False, "stock": 0}
    daily = [{"quantity": 1, "period": "day"}]
    await shop.sku("gems", 600, grants=[{"asset": "GEM", "amount": 60}], limits=daily, **virtual)
    await shop.sku("top-up", 5000, grants=[{"asset": "CNY", "amount": 5000}], **virtual)
    assert "Sign in to buy" in (await Buyer(shop).open("/items/gems")).text
    buyer = await Buyer(shop).arrive()
    seen = await buyer.open("/items/gems")
    await shop.sku("gems", 700, grants=[{"asset": "GEM", "amount": 60}], limits=daily, **virtual)
    seen = await buyer.pay(seen, "purchase", status=409)
    assert seen.alert == "The total is now ¥7.00."
    assert (await buyer.pay(seen, "purchase")).path == (await buyer.pay(seen, "purchase")).path
    game = (await buyer.open("/game")).text
    assert ("60 gems" in game, "Limit reached" in game, "top-up" in game) == (True, True, False)
    assert "The top-up" in (await buyer.open("/wallet")).text
    top_up = await buyer.open("/items/top-up")
    assert "Balance" not in top_up.text
    unpaid = await buyer.pay(top_up, "purchase", "alipay")
    assert "was not paid" in (await buyer.send(unpaid, "cancel_order")).text


def methods_offered(page):
    return [has["value"] for tag, has in page.tags if tag == "input" and has.get("type") == "radio"]


async def test_a_top_up_is_never_offered_the_wallet(shop):
    virtual = {"kind": "virtual", "track_stock": False, "stock": 0}
    await shop.sku("top-up", 5000, grants=[{"asset": "CNY", "amount": 5000}], **virtual)
    buyer = await Buyer(shop).arrive()
    assert "takes no payment for this online" in (await buyer.open("/items/top-up")).text
    await Market(shop).set_up("alipay")
    await (await shop.buyer(funds=0)).add(**{"top-up": 1})
    item, checkout = await buyer.open("/items/top-up"), await buyer.check_out()
    order = await buyer.pay(checkout, method="alipay")
    assert [methods_offered(page) for page in (item, checkout, order)] == [["alipay"]] * 3


async def test_a_provider_is_offered_only_for_its_currencies(shop):
    await Market(shop).set_up("wechat", "stripe")
    await shop.put("/v1/assets/GEM", {"name": "gems"})
    gems = {"kind": "virtual", "track_stock": False, "stock": 0, "grants": [{"asset": "GEM", "amount": 60}]}
    await shop.sku("gems", prices={"USD": 99}, **gems)
    buyer = await Buyer(shop).arrive()
    assert methods_offered(await buyer.open("/items/gems")) == ["wallet", "stripe"]


@pytest.mark.parametrize("dialect", ["sqlite"])
async def test_the_work_on_a_long_form_grows_only_with_its_length(shop):
    await shop.sku("tea")
    visitor = Buyer(shop)
    page = await visitor.open("/items/tea")

    async def calls(rows):
        typed = {f"lines.{n}.options.{k}.name": "a" for n in range(rows) for k in range(3)}
        with cProfile.Profile() as profile:
            answer = await visitor.http.post(page.path, data=page.form("add_to_cart") | typed)
        assert answer.status_code == 400
        return pstats.Stats(profile).total_calls

    await calls(1)
    assert await calls(200) < 5 * await calls(50)


async def test_each_tenant_has_its_own_storefront_and_session(shop):
    other = await Shop.open(shop.engine)
    await shop.sku("tea")
    await other.sku("pen")
    shop.clock.advance(2)
    buyer = await Buyer(shop).arrive()
    assert "address that it gave you" in (await buyer.open("/store/", 404)).text
    theirs = await buyer.open(f"/store/{other.tenant}/")
    assert ("The pen" in theirs.text, "The tea" in theirs.text) == (True, False)
    assert "/orders" in (await buyer.open("/orders")).path
    for token in (buyer.http.cookies["store_session"], other.token):
        stranger = Buyer(other)
        stranger.http.cookies.set("store_session", token)
        assert "/sign-in" in (await stranger.open("/orders")).path


async def test_text_stays_text(shop):
    await shop.seller("cafe", name=SCRIPT)
    await shop.put("/v1/categories/c", {"name": SCRIPT})
    await shop.put("/v1/products/p", {"title": SCRIPT, "description": SCRIPT, "category": "c"})
    await shop.sku("tea", title=SCRIPT, seller="cafe", product="p")
    await shop.coupon("C", title=SCRIPT, amount_off=1, listed=True)
    await shop.put("/v1/customers/buyer", {"name": SCRIPT})
    buyer = await Buyer(shop, "zh-CN").arrive()
    pages = [await buyer.open(path) for path in ("/", f"/?search={SCRIPT}", "/items/tea", "/account")]
    pages.append(await buyer.add("tea"))
    typed = dict.fromkeys(ADDRESS, SCRIPT)
    pages.append(await buyer.send("/addresses", "add_address", typed, status=400))
    pages.append(await buyer.send("/addresses?for=checkout", "add_address", typed | {"region": "GB"}))
    pages.append(await buyer.open(f"{pages[-1].path}&code={SCRIPT}"))
    pages.append(await buyer.send(pages[-1], "open_checkout"))
    pages.append(await buyer.send(pages[-1], "place_order", {"note": SCRIPT, "payment.method": "wallet"}))
    pages.append(await buyer.open("/orders"))
    for page in pages:
        assert "&lt;script&gt;" in page.response.text, page.path
        assert "<script>" not in page.response.text
        assert ("img", {"src": "x"}) not in page.tags
        assert "script-src 'self'" in page.response.headers["content-security-policy"]


async def test_a_forged_post_makes_no_guest(shop):
    await shop.sku("tea")
    visitor, forger = Buyer(shop), Buyer(shop)
    page = await visitor.open("/items/tea")
    forged = (await forger.open("/items/tea")).form("add_to_cart")
    assert (await visitor.http.post(page.path, data=forged)).status_code == 403
    assert "store_guest" not in visitor.http.cookies


@pytest.mark.parametrize("dialect", ["sqlite"])
async def test_bad_addresses_get_plain_answers(shop):
    buyer = await Buyer(shop).arrive()
    for path in (
        "/items/none",
        "/orders/none",
        "/vouchers/none",
        "/checkouts/none",
        "/pretend/none",
        "/x",
        "/?seller=x",
    ):
        await buyer.open(path, 404)
    for path in (
        "/?after=x",
        "/orders?after=x",
        "/?search=%00",
        "/?search=" + "x" * 101,
        "/checkout?address=a/b",
    ):
        await buyer.open(path, 400)


@pytest.mark.parametrize("dialect", ["sqlite"])
async def test_rate_limits_hold_on_pages(shop, monkeypatch):
    buyer = await Buyer(shop).arrive()
    monkeypatch.setattr(rates, "PER_TOKEN", Rate("few for a token", 2, 1))
    monkeypatch.setattr(rates, "PER_ADDRESS", Rate("few for an address", 2, 1))
    for each in (buyer, Buyer(shop)):
        for status in (200, 200, 429):
            await each.open("/cart", status)
