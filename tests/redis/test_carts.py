import asyncio
import random
from functools import partial

import pytest

from counterfoil.app import open_engine
from counterfoil.carts.compare import compare_carts
from counterfoil.carts.front import MOST_UNSAVED
from counterfoil.carts.hashes import Hashes
from counterfoil.carts.store import stored_cart
from counterfoil.carts.write_behind import BATCH
from counterfoil.kernel.redis import RedisDown, key_of
from counterfoil.kernel.replays import quick_reads
from tests.redis.conftest import Node
from tests.support.servers import counterfoil
from tests.support.shop import lines, refusal


@pytest.fixture
async def buyer(shop):
    for sku in "abc":
        await shop.sku(sku, price=10, stock=1000)
    return await shop.buyer()


def quantities(cart):
    return {line["sku"]: line["quantity"] for line in cart["lines"]}


async def seen(client):
    return quantities(await client.get("/v1/cart"))


async def stored(shop, customer="buyer"):
    tx = quick_reads(shop.engine, (await shop.caller()).actor)
    return {
        line.sku: line.quantity for line in (await stored_cart(tx, f"customer/{customer}")).contents.lines
    }


def add(client, key, **wanted):
    return client.send("POST", "/v1/cart/lines", {"lines": lines(wanted)}, key=key)


async def test_changes_reach_every_node_at_once_and_the_database_later(
    shop, buyer, other, writes, write_behind
):
    writes.clear()
    await buyer.add(a=1)
    cart = await other(buyer).add(a=2, b=1)
    change = {"expected_version": 2, "lines": [{"id": cart["lines"][1]["id"], "quantity": 5}]}
    await buyer.post("/v1/cart/changes", change, key=None)
    assert await seen(other(buyer)) == {"a": 3, "b": 5}
    assert (writes, await stored(shop)) == ([], {})
    await write_behind()
    await write_behind()
    assert (len(writes), await stored(shop)) == (1, {"a": 3, "b": 5})


async def test_a_batch_is_short_and_its_statements_do_not_grow(shop, buyer, statements, write_behind):
    for guest in [await shop.guest() for _ in range(BATCH + 2)]:
        await guest.add(a=1)
    counts = []
    for more in (True, False):
        statements.log.clear()
        assert await write_behind() is more
        counts.append(len(statements.log))
    assert counts == [3, 3]


async def test_a_running_node_saves_by_itself_and_a_closing_one_leaves_nothing(shop, buyer, config):
    await buyer.add(a=1)
    async with open_engine(config, clock=shop.clock) as running:
        while not await stored(shop):
            await asyncio.sleep(0.02)
        await Node(running)(buyer).add(b=1)
    assert await stored(shop) == {"a": 1, "b": 1}


async def test_a_miss_is_read_back(shop, buyer, trouble, write_behind):
    before = await buyer.add(a=2)
    await write_behind()
    trouble.flush()
    assert await buyer.get("/v1/cart") == before
    assert await compare_carts(await shop.caller()) == {"same": 1}


async def test_unsaved_changes_are_bounded(shop, buyer, trouble):
    for _ in range(MOST_UNSAVED * 2 + 1):
        await buyer.add(a=1)
    trouble.flush()
    assert await seen(buyer) == {"a": MOST_UNSAVED + 1}


async def test_a_large_cart_goes_to_the_database_with_its_unsaved_changes(shop, buyer, trouble):
    await buyer.add(b=1)
    many = [{"sku": "a", "quantity": 1, "options": {"n": str(n)}} for n in range(1500)]
    await buyer.post("/v1/cart/lines", {"lines": many})
    await buyer.add(c=1)
    trouble.flush()
    assert len((await buyer.get("/v1/cart"))["lines"]) == 1502


async def test_a_key_acts_once_wherever_its_answer_is(shop, buyer, other, trouble, write_behind):
    first = await add(buyer, "k", a=1)
    await buyer.add(b=1)

    async def replays():
        again = await add(other(buyer), "k", a=1)
        assert (again.content, again.headers["idempotent-replayed"]) == (first.content, "true")
        assert (await add(buyer, "k", a=2)).status_code == 422
        await refusal(buyer.purchase("a", key="k"), "key_conflict", 422)
        assert await seen(buyer) == {"a": 1, "b": 1}

    await replays()
    await write_behind()
    await replays()
    trouble.flush()
    await replays()
    async with trouble.stopped():
        await replays()


async def test_a_key_that_the_database_served_first_is_replayed_by_redis(buyer, other):
    with other.blind():
        first = await add(other(buyer), "k", a=1)
    assert (await add(buyer, "k", a=1)).content == first.content
    assert (await add(buyer, "k", b=1)).status_code == 422
    assert await seen(buyer) == {"a": 1}


async def test_a_retry_on_a_node_without_redis_acts_once(shop, buyer, other, write_behind):
    await add(buyer, "k", a=1)
    with other.blind():
        await add(other(buyer), "k", a=1)
    await write_behind()
    await add(buyer, "k", a=1)
    assert await seen(buyer) == await stored(shop) == {"a": 1}


async def test_a_change_whose_confirmation_is_lost_acts_once(shop, buyer, other, write_behind, monkeypatch):
    async def unheard(*arguments, real=Hashes.set):
        await real(*arguments)
        raise RedisDown

    with monkeypatch.context() as patch:
        patch.setattr(Hashes, "set", unheard)
        await buyer.add(a=1)
        change = buyer.post("/v1/cart/changes", {"expected_version": 1, "select_all": False}, key=None)
        await refusal(change, "busy", 503)
    assert await seen(buyer) == {"a": 1}


async def test_refusals_are_remembered_under_their_key(shop, buyer):
    await buyer.add(a=1)
    assert (await add(buyer, "k", new=1)).status_code == 404
    await shop.sku("new")
    assert (await add(buyer, "k", new=1)).status_code == 404
    stale = buyer.post("/v1/cart/changes", {"expected_version": 0})
    assert (await refusal(stale, "version_conflict"))["version"] == 1
    await refusal(
        shop.post("/v1/cart/lines", {"lines": lines({"a": 1})}, customer="nobody"), "not_found", 404
    )


@pytest.mark.parametrize("saved_first", [True, False])
async def test_a_stale_copy_with_a_higher_version_never_wins(shop, buyer, trouble, write_behind, saved_first):
    await buyer.add(a=1)
    await write_behind()
    for n in range(5):
        await add(buyer, f"lost-{n}", b=1)
    trouble.snapshot()
    async with trouble.stopped():
        assert (await buyer.add(c=1))["version"] == 2
    assert await compare_carts(await shop.caller()) == {"stale": 1}
    if saved_first:
        await write_behind()
    assert await seen(buyer) == {"a": 1, "c": 1}
    await write_behind()
    assert await stored(shop) == {"a": 1, "c": 1}
    assert quantities((await add(buyer, "lost-0", b=1)).json()) == {"a": 1, "c": 1, "b": 1}


async def test_old_data_loses_to_changes_made_in_another_redis(shop, buyer, trouble, write_behind):
    await buyer.add(a=1)
    await write_behind()
    for _ in range(5):
        await buyer.add(b=1)
    trouble.snapshot()
    trouble.forget_snapshot()
    await trouble.restart()
    await buyer.add(c=1)
    await write_behind()
    trouble.find_snapshot()
    await trouble.restart()
    await write_behind()
    assert await seen(buyer) == await stored(shop) == {"a": 1, "c": 1}


async def test_unsaved_changes_survive_a_restart_that_kept_them(shop, buyer, trouble, write_behind):
    await buyer.add(a=1)
    trouble.snapshot()
    await trouble.restart()
    await write_behind()
    assert await stored(shop) == {"a": 1}


async def test_an_order_on_a_node_without_redis_stays_taken_out(shop, buyer, other, write_behind):
    await buyer.add(a=2)
    checkout = await buyer.checkout()
    for _ in range(3):
        await buyer.add(b=1)
    with other.blind():
        await other(buyer).order(checkout)
    await write_behind()
    assert await seen(buyer) == await stored(shop) == {}


async def test_checkout_sees_unsaved_additions_and_the_order_keeps_later_ones(shop, buyer, other, trouble):
    await buyer.add(a=2)
    assert (await other(buyer).post("/v1/checkouts/preview", {}))["total"] == 20
    await buyer.add(b=1)
    checkout = await other(buyer).checkout()
    assert quantities(checkout) == {"a": 2, "b": 1}
    await buyer.add(a=1, c=1)
    await other(buyer).order(checkout)
    assert await seen(buyer) == {"a": 1, "c": 1}
    trouble.flush()
    assert await seen(buyer) == {"a": 1, "c": 1}


async def test_an_addition_made_while_an_order_commits_stays(shop, buyer, other, monkeypatch):
    await buyer.add(a=1)
    checkout = await buyer.checkout()

    async def fence_then_add(hashes, *cart, real=Hashes.fence):
        monkeypatch.undo()
        held = await real(hashes, *cart)
        await other(buyer).add(b=1)
        return held

    monkeypatch.setattr(Hashes, "fence", fence_then_add)
    await buyer.order(checkout)
    assert await seen(buyer) == {"b": 1}


async def test_an_addition_drafted_before_an_order_commits_stays(shop, buyer, other, monkeypatch):
    await buyer.add(a=1)
    checkout = await buyer.checkout()

    async def order_then_set(*arguments, real=Hashes.set):
        monkeypatch.undo()
        await other(buyer).order(checkout)
        return await real(*arguments)

    monkeypatch.setattr(Hashes, "set", order_then_set)
    await buyer.add(b=1)
    assert await seen(buyer) == {"b": 1}


async def test_a_merge_commits_in_the_database_once(shop, buyer, other, trouble, write_behind):
    guest = await shop.guest()
    await guest.add(a=1, b=2)
    await buyer.add(a=1)
    trouble.snapshot()
    merge = {"guest_token": guest.token}
    await asyncio.gather(*(client.post("/v1/cart/merge", merge) for client in (buyer, other(buyer))))
    assert await stored(shop) == {"a": 2, "b": 2}
    await trouble.restart()
    await write_behind()
    await buyer.post("/v1/cart/merge", merge)
    assert (await seen(buyer), await seen(guest)) == ({"a": 2, "b": 2}, {})


async def test_racing_additions_retries_orders_and_saves_lose_and_double_nothing(
    shop, buyer, other, write_behind
):
    chance, nodes, bought = random.Random(1), [buyer, other(buyer)], []
    await buyer.add(a=1)

    async def adding(name):
        for n in range(8):
            first, second = await asyncio.gather(
                *(add(chance.choice(nodes), f"{name}-{n}", a=1) for _ in "12")
            )
            assert (first.status_code, first.content) == (200, second.content)
            await write_behind()

    async def ordering():
        for _ in range(4):
            await buyer.add(a=1)
            order = await chance.choice(nodes).order(await chance.choice(nodes).checkout())
            bought.append(order["lines"][0]["quantity"])

    await asyncio.gather(ordering(), *map(adding, "xyz"))
    await write_behind()
    assert await seen(buyer) == await stored(shop)
    assert sum(bought) + (await seen(buyer)).get("a", 0) == 1 + 4 + 3 * 8


async def test_the_write_pause_holds(buyer, pause):
    first = await add(buyer, "k", a=1)
    await pause("all")
    await refusal(buyer.add(a=1), "busy", 503)
    assert (await add(buyer, "k", a=1)).content == first.content
    assert await seen(buyer) == {"a": 1}


async def test_compare_and_refill(shop, buyer, other, trouble, write_behind):
    buyers = {name: await shop.buyer(name) for name in ("same", "unsaved", "missing", "stale", "damaged")}
    for client in buyers.values():
        await client.add(a=1)
    await write_behind()
    await buyers["unsaved"].add(a=1)
    with other.blind():
        await other(buyers["stale"]).add(a=1)
    trouble.ask("DEL", key_of("cart", shop.tenant, "customer/missing"))
    trouble.ask("HSET", key_of("cart", shop.tenant, "customer/damaged"), "lines", "[]")
    caller = await shop.caller()
    assert await compare_carts(caller) == await compare_carts(caller, refill=True) == dict.fromkeys(buyers, 1)
    assert await compare_carts(caller) == {"same": 5}
    assert [(await seen(client))["a"] for client in buyers.values()] == [1, 2, 1, 2, 1]


@pytest.mark.parametrize("dialect", ["sqlite"])
async def test_the_command_line(shop, buyer, db, redis, trouble, write_behind):
    await buyer.add(a=1)
    await write_behind()
    trouble.ask("HSET", key_of("cart", shop.tenant, "customer/buyer"), "lines", "[]")
    compared = counterfoil(db, "carts", "compare", "--redis", redis.url, check=False)
    assert compared.stdout == f"{shop.tenant}: 0 same, 0 unsaved, 0 missing, 0 stale, 1 damaged\n"
    assert compared.returncode == 1
    counterfoil(db, "carts", "refill", "--redis", redis.url)
    assert await seen(buyer) == {"a": 1}


async def test_an_order_that_outlives_its_request_still_sees_unsaved_changes(buyer, engine, monkeypatch):
    await buyer.add(a=1)
    checkout = await buyer.checkout()
    await buyer.add(b=1)
    begun, hung_up, write = asyncio.Event(), asyncio.Event(), engine.database.write

    async def after_the_hang_up(work, session):
        begun.set()
        await hung_up.wait()
        return await work(session)

    monkeypatch.setattr(engine.database, "write", lambda work, bulk: write(partial(after_the_hang_up, work)))
    request = asyncio.create_task(buyer.order(checkout, key="first"))
    await begun.wait()
    request.cancel()
    await asyncio.wait([request])
    hung_up.set()
    monkeypatch.undo()
    engine.patience_seconds = 0.1  # The key's ticket in Redis has no owner now.
    await buyer.order(checkout, key="first")
    assert [line["sku"] for line in (await buyer.get("/v1/cart"))["lines"]] == ["b"]
