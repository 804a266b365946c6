"""Old orders leave the hot tables and lose nothing; old answers and events are pruned."""

import asyncio

import pytest

from counterfoil.archive import archiving
from counterfoil.kernel.storage.table import PRUNE_STEP
from tests.operations.trade import rows_in, trade
from tests.support.shop import refusal


async def everything_about(shop, orders):
    paths = ["/v1/orders", "/v1/order-summaries", "/v1/packages", "/v1/refunds", "/v1/vouchers"]
    for order in orders.values():
        paths += [f"/v1/orders/{order['id']}{part}" for part in ("", "/history", "/entries", "/refunds")]
    return [await shop.get(path) for path in paths] + [
        await shop.get("/v1/orders", **filter)
        for filter in ({"state": "closed"}, {"customer": "buyer"}, {"number": orders["refunded"]["number"]})
    ]


async def hot_orders(shop):
    return {row[1] for row in await rows_in(shop.engine, "order_lines")}


@pytest.fixture
async def history(shop):
    await shop.wait()
    return await trade(shop)


async def test_old_finished_orders_move_out_and_read_the_same(shop, history, monkeypatch):
    monkeypatch.setattr(archiving, "MOST_LINES", 1)
    _, _, orders = history
    await shop.wait(days=364)
    before = await everything_about(shop, orders)
    assert len(await hot_orders(shop)) == 4
    await shop.wait(days=2)
    assert await hot_orders(shop) == {orders["paid"]["id"]}
    assert "Campus Road" not in str(await rows_in(shop.engine, "orders"))
    assert await everything_about(shop, orders) == before


async def test_an_archived_orders_keys_still_hold(shop, history):
    _, checkout, orders = history
    await shop.wait(days=366)
    buyer, id = await shop.buyer(funds=0), orders["fulfilled"]["id"]
    assert (await refusal(buyer.order(checkout, key="first"), "already_done"))["object"] == id
    assert (await refusal(buyer.order(checkout), "checkout_used"))["order"] == id
    await refusal(shop.refund(orders["refunded"], all=True), "nothing_to_refund")
    await refusal((await shop.buyer("other")).get(f"/v1/orders/{id}"), "not_found", 404)
    assert id not in await hot_orders(shop)


async def test_an_archived_order_can_be_refunded_even_while_it_is_swept(shop, history):
    order = history[2]["fulfilled"]
    tea = [{"id": line["id"], "quantity": 1} for line in order["lines"] if line["sku"] == "tea"]
    await shop.wait(days=366)
    assert (await shop.refund(order, lines=tea))["amount"] == 450
    assert order["id"] in await hot_orders(shop)
    assert await shop.audit() == []
    await asyncio.gather(shop.wait(3600), shop.refund(order, lines=tea))
    await shop.wait(3600)
    assert order["id"] not in await hot_orders(shop)
    after = await shop.get(f"/v1/orders/{order['id']}")
    assert (after["refunded"], after["address"]) == (900, order["address"])


async def test_archiving_can_be_turned_off(shop, history, config):
    config.archive_after_days = 0
    await shop.wait(days=1000)
    assert len(await hot_orders(shop)) == 4


@pytest.mark.corrupts
@pytest.mark.parametrize(
    ("damage", "breach"),
    [
        ("UPDATE archived_order_lines SET unit_price = unit_price + 1", "its subtotal is"),
        ("UPDATE archived_order_lines SET restocked = restocked + 1", "orders account for"),
        ("DELETE FROM archived_orders", "entries in the archive"),
        ("INSERT INTO order_lines SELECT * FROM archived_order_lines", "its number of lines"),
    ],
)
async def test_the_audit_covers_the_archive(shop, history, damage, breach):
    await shop.wait(days=366)
    await shop.sql(damage)
    assert breach in "\n".join(await shop.audit())


async def test_answers_are_pruned_after_a_week_but_keys_that_moved_money_stay(shop):
    await shop.wait()
    await shop.sku("tea", stock=1)
    buyer = await shop.buyer()
    order = await buyer.purchase("tea", key="won")
    await refusal(buyer.purchase("tea", key="lost"), "out_of_stock")
    await shop.post("/v1/skus/tea/stock", {"delta": 1})
    await shop.wait(days=6)
    await refusal(buyer.purchase("tea", key="lost"), "out_of_stock")
    await shop.wait(days=1, seconds=1)
    assert {row[5] for row in await rows_in(shop.engine, "requests")} == {None}
    buyer = await shop.buyer(funds=0)
    assert (await refusal(buyer.purchase("tea", key="won"), "already_done"))["object"] == order["id"]
    assert (await buyer.purchase("tea", key="lost"))["state"] == "paid"


async def test_pruning_goes_on_past_one_step_and_spares_what_is_recent(shop):
    await shop.wait()
    many = PRUNE_STEP + 5
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {many})"
    await shop.sql(
        f"""INSERT INTO requests (tenant, scope, key, fingerprint, sealed, expires_at)
        {numbers} SELECT '{shop.tenant}', 'staff', 'k' || i, '', false, 1 FROM n;
        INSERT INTO events (tenant, id, type, subject, data, at)
        {numbers} SELECT '{shop.tenant}', 'evt_00000' || i, 'old', '', '{{}}', 1 FROM n"""
    )
    await shop.sku("tea")
    await (await shop.buyer()).purchase("tea")
    await shop.wait(days=89)
    kinds = {row[2] for row in await rows_in(shop.engine, "events")}
    assert "order.placed" in kinds and "old" not in kinds
    assert not [row for row in await rows_in(shop.engine, "requests") if row[2].startswith("k")]
    await shop.wait(days=2)
    assert "order.placed" not in {row[2] for row in await rows_in(shop.engine, "events")}
