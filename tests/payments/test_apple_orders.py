import asyncio

import pytest

from tests.fakes.market import Market
from tests.fakes.services import GameServer, Services
from tests.support.shop import Shop, race, refusal

GEMS = {"kind": "virtual", "grants": [{"asset": "GEM", "amount": 100}], "apple_product_id": "gems"}


async def open_game(shop, fakes=None):
    market = Market(shop, fakes)
    await market.set_up("apple")
    await shop.put("/v1/assets/GEM", {"name": "Gems"})
    await shop.sku("gems", 600, stock=10, **GEMS)
    return market


@pytest.fixture
async def market(shop):
    return await open_game(shop)


async def buy(market, buyer, product="gems", **more):
    market.shop.clock.advance(1)
    return market["apple"].buy(product, (await buyer.post("/v1/apple/account-token"))["token"], **more)


def present(market, client, id, **query):
    return client.post(
        "/v1/payments/apple", {"signed_transaction": market["apple"].signed_transaction(id)}, **query
    )


async def gems(buyer):
    wallet = await buyer.get("/v1/wallets/GEM")
    return wallet["balance"] - wallet["debt"]


async def test_a_transaction_makes_one_order_at_apples_price(shop, market, buyer):
    id = await buy(market, buyer, quantity=2)
    *orders, accepted = await asyncio.gather(
        *(present(market, buyer, id) for _ in range(3)), market.deliver()
    )
    (order,) = await buyer.all("/v1/orders")
    assert ({each["id"] for each in orders}, accepted) == ({order["id"]}, 1)
    assert (order["state"], order["total"], order["currency"]) == ("fulfilled", 198, "USD")
    assert (await gems(buyer), await market.held_at("apple", "USD"), await market.alerts()) == (200, 198, [])
    await refusal(shop.refund(order, all=True), "refund_through_apple")


async def test_nobody_else_can_present_it(shop, market, buyer):
    id, other = await buy(market, buyer), await open_game(await Shop.open(shop.engine), market.fakes)
    for stranger in (await shop.buyer("stranger"), await other.shop.buyer()):
        await refusal(present(market, stranger, id), "apple_account_mismatch")
    await refusal(present(market, other.shop, id, customer="buyer"), "apple_account_mismatch")
    assert (await present(market, buyer, id))["customer"] == "buyer"


async def test_only_staff_can_place_a_transaction_without_a_token(shop, market, buyer):
    id = market["apple"].buy("gems")
    await refusal(present(market, buyer, id), "apple_account_mismatch")
    await present(market, shop, id, customer="buyer")
    await shop.buyer("stranger")
    await refusal(present(market, shop, id, customer="stranger"), "apple_account_mismatch")
    assert await gems(buyer) == 100


async def test_forged_stale_and_foreign_messages_deliver_nothing(shop, market, buyer, monkeypatch):
    for change in (("signer", "Stranger"), ("bundle_id", "com.example.other")):
        with monkeypatch.context() as patch:
            patch.setattr(market["apple"], *change)
            await refusal(present(market, buyer, await buy(market, buyer)), "bad_notice", 400)
            assert not await market.notify("apple", *market["apple"].take_notice())
    await buy(market, buyer)
    shop.clock.advance(days=9)
    assert (await market.deliver(), await gems(buyer)) == (0, 0)


async def test_it_is_delivered_when_late_over_a_limit_or_out_of_stock(shop, market, buyer):
    await shop.sku("gems", 600, stock=0, active=False, limits=[{"quantity": 1, "period": "day"}], **GEMS)
    await present(market, buyer, id := await buy(market, buyer, quantity=11))
    (alert,) = await shop.all("/v1/alerts")
    assert alert["facts"]["reasons"] == ["limit_exceeded", "out_of_stock", "withdrawn"]
    assert await gems(buyer) == 1100
    market["apple"].refund(id)
    await market.deliver()
    assert (await gems(buyer), await shop.stock("gems")) == (0, (10, 0, 0))


async def test_what_cant_be_delivered_is_recorded_and_can_be_presented_again(shop, market, buyer):
    unknown = await buy(market, buyer, "chest")
    market["apple"].environment = "Sandbox"
    sandbox = await buy(market, buyer)
    assert await market.deliver() == 2
    await refusal(present(market, buyer, unknown), "unknown_apple_product")
    await refusal(present(market, buyer, sandbox), "sandbox_payment")
    assert await market.alerts() == ["sandbox_payment", "unknown_apple_product"]
    assert [each["order"] for each in await shop.all("/v1/apple/transactions")] == [None, None]
    await shop.sku("chest", **GEMS | {"apple_product_id": "chest"})
    await shop.patch("/v1/settings", {"accept_sandbox_payments": True})
    for id in (unknown, sandbox):
        await present(market, buyer, id)
    assert await gems(buyer) == 200


@pytest.mark.parametrize(("share", "gems_left", "money_left"), [(None, -70, 0), (40_000, -10, 59)])
async def test_a_refund_leaves_a_debt_and_its_reversal_undoes_it(
    shop, market, buyer, share, gems_left, money_left
):
    apple, id = market["apple"], await buy(market, buyer)
    await market.deliver()
    await shop.fund("buyer", -70, "GEM")
    old_copy = {"signed_transaction": apple.signed_transaction(id)}
    shop.clock.advance(1)
    apple.refund(id, share)
    refund = apple.take_notice()
    assert await asyncio.gather(*(market.notify("apple", *refund) for _ in range(2))) == [True, True]
    await buyer.post("/v1/payments/apple", old_copy)
    assert (await gems(buyer), await market.held_at("apple", "USD")) == (gems_left, money_left)
    shop.clock.advance(1)
    apple.reverse_refund(id)
    await market.deliver()
    await market.notify("apple", *refund)
    assert (await gems(buyer), await market.held_at("apple", "USD")) == (30, 99)
    assert (await shop.stock("gems"), await market.alerts()) == ((9, 0, 1), [])


async def test_the_game_server_delivers_once_through_a_refund_and_its_reversal(shop, market, buyer):
    Services().serve(shop.engine).handlers["https://game.test/"] = GameServer()
    await shop.put("/v1/game-server", {"url": "https://game.test/"})
    await shop.sku("sword", stock=10, kind="virtual", game_server=True, apple_product_id="sword")
    id = await buy(market, buyer, "sword")
    for step in (lambda id: None, market["apple"].refund, market["apple"].reverse_refund):
        step(id)
        await market.deliver()
        await shop.wait(1)
    orders = [(order["state"], order["delivery"]) for order in await buyer.all("/v1/orders")]
    assert orders == [("fulfilled", None), ("refunded", {"state": "delivered"})]
    assert (await shop.stock("sword"), await market.held_at("apple", "USD")) == ((9, 0, 1), 99)


async def test_a_refund_that_comes_first_stops_the_delivery(market, buyer):
    id = await buy(market, buyer)
    old_copy = {"signed_transaction": market["apple"].signed_transaction(id)}
    market["apple"].refund(id)
    await market.notify("apple", *market["apple"].take_notice())
    await market.deliver()
    await refusal(buyer.post("/v1/payments/apple", old_copy), "apple_revoked")
    assert await gems(buyer) == 0


@pytest.mark.corrupts
async def test_the_audit_sees_a_transaction_that_disagrees_with_its_payments(shop, market, buyer):
    await present(market, buyer, await buy(market, buyer))
    await shop.sql("UPDATE apple_transactions SET kept = 0")
    assert "0 of it stands, but its payments keep 99" in " ".join(await shop.audit())


async def test_restoring_a_purchase_delivers_nothing_more(market, buyer):
    bought = await buy(market, buyer, type="Non-Consumable")
    restored = await buy(market, buyer, type="Non-Consumable", originalTransactionId=bought)
    first, second = [await present(market, buyer, id) for id in (bought, restored)]
    assert (second["id"], await gems(buyer), await market.held_at("apple", "USD")) == (first["id"], 100, 99)


async def test_what_the_game_never_delivered_waits_for_apples_refund(shop, market, buyer):
    Services().serve(shop.engine).handlers["https://game.test/"] = game = GameServer()
    game.usually = "refuse"
    await shop.put("/v1/game-server", {"url": "https://game.test/"})
    await shop.sku("sword", stock=10, kind="virtual", game_server=True, apple_product_id="sword")
    order = await present(market, buyer, id := await buy(market, buyer, "sword"))
    await shop.wait()
    await shop.wait(days=7)
    found = await market.read(order)
    assert (found["refunded"], found["delivery"]) == (0, {"state": "needs_decision"})
    assert await market.alerts() == ["delivery_needs_decision"]
    market["apple"].refund(id)
    await market.deliver()
    found = await market.read(order)
    assert (found["state"], found["delivery"]) == ("refunded", {"state": "cancelled"})
    assert (await shop.stock("sword"), await market.held_at("apple", "USD")) == ((10, 0, 0), 0)


async def test_apple_sells_no_voucher_whose_expiry_it_could_not_refund(shop, market, buyer):
    await shop.sku("meal", kind="voucher", apple_product_id="meal")
    await refusal(present(market, buyer, await buy(market, buyer, "meal")), "unknown_apple_product")


@pytest.mark.parametrize("cancelled_first", [True, False])
async def test_a_refund_reversed_around_a_delivery_in_doubt_loses_nothing(
    shop, market, buyer, cancelled_first
):
    Services().serve(shop.engine).handlers["https://game.test/"] = game = GameServer()
    game.usually = "error"
    await shop.put("/v1/game-server", {"url": "https://game.test/"})
    await shop.sku("sword", stock=10, kind="virtual", game_server=True, apple_product_id="sword")
    await present(market, buyer, id := await buy(market, buyer, "sword"))
    await shop.wait()
    market["apple"].refund(id)
    await market.deliver()
    game.usually = None
    await shop.wait(60 if cancelled_first else 0.001)
    market["apple"].reverse_refund(id)
    await market.deliver()
    await shop.wait()
    replacement = (await buyer.all("/v1/orders"))[0]
    expected = ({"state": "delivered"}, []) if cancelled_first else (None, ["apple_delivery_in_doubt"])
    assert (replacement["delivery"], await market.alerts()) == expected


async def test_a_repeat_under_its_key_gets_the_first_answer_even_after_a_refund(market, buyer):
    id = await buy(market, buyer)
    body = {"signed_transaction": market["apple"].signed_transaction(id)}
    first = await buyer.post("/v1/payments/apple", body, key="k")
    market["apple"].refund(id)
    await market.deliver()
    again = await buyer.send("POST", "/v1/payments/apple", body, key="k")
    assert (again.json(), again.headers["idempotent-replayed"]) == (first, "true")
    assert (await buyer.post("/v1/payments/apple", body))["state"] == "refunded"


def signed(market, id):
    return {"signed_transaction": market["apple"].signed_transaction(id)}


async def test_a_key_that_was_used_for_anything_else_delivers_and_records_nothing(shop, market, buyer):
    first, second, unknown = [await buy(market, buyer, product) for product in ("gems", "gems", "chest")]
    order = await buyer.post("/v1/payments/apple", signed(market, first), key="apple")
    await buyer.post("/v1/apple/account-token", key="other")
    for key in ("apple", "other"):
        for id in (second, unknown):
            await refusal(buyer.post("/v1/payments/apple", signed(market, id), key=key), "key_conflict", 422)
    assert (await gems(buyer), await market.alerts()) == (100, [])
    assert [each["id"] for each in await shop.all("/v1/apple/transactions")] == [first]
    shop.clock.advance(1)
    assert await buyer.post("/v1/payments/apple", signed(market, first), key="apple") == order
    assert await market.read(order) == order


async def test_of_transactions_racing_under_one_key_one_is_delivered(market, buyer):
    bodies = [signed(market, await buy(market, buyer)) for _ in range(4)]
    won, lost = await race(*(buyer.post("/v1/payments/apple", body, key="k") for body in bodies))
    assert (len(won), lost, await gems(buyer)) == (1, ["key_conflict"] * 3, 100)


async def test_a_refusal_is_recorded_and_remembered_under_its_key(shop, market, buyer):
    body = signed(market, await buy(market, buyer, "chest"))
    await refusal(buyer.post("/v1/payments/apple", body, key="k"), "unknown_apple_product")
    (kept,) = await shop.all("/v1/apple/transactions")
    assert (kept["customer"], [kept["problem"]]) == ("buyer", await market.alerts())
    await shop.sku("chest", **GEMS | {"apple_product_id": "chest"})
    await refusal(buyer.post("/v1/payments/apple", body, key="k"), "unknown_apple_product")
    assert await gems(buyer) == 0
    await buyer.post("/v1/payments/apple", body, key="new")
    assert await gems(buyer) == 100


async def test_a_buyer_who_asks_for_a_refund_is_sent_to_apple(shop, market, buyer):
    order = await present(market, buyer, await buy(market, buyer))
    for scope in ({"all": True}, {"lines": [{"id": order["lines"][0]["id"], "quantity": 1}]}):
        await refusal(buyer.post(f"/v1/orders/{order['id']}/refund-requests", scope), "refund_through_apple")
    assert await shop.all("/v1/refund-requests") == []
