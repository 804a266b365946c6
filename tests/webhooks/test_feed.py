import asyncio

import pytest

from counterfoil.kernel import events
from counterfoil.kernel.actors import Actor
from counterfoil.kernel.transaction import Tx
from tests.support.shop import Shop, refusal


async def poll(shop, cursor=None, **query):
    seen = []
    while True:
        page = await shop.get("/v1/events", **query, **({"cursor": cursor} if cursor else {}))
        seen, cursor = seen + page["data"], page["resume_cursor"]
        if not page["next_cursor"]:
            return seen, cursor


async def test_polling_gives_each_event_once(shop, monkeypatch):
    monkeypatch.setattr(events, "NUMBERING_STEP", 2)
    seen, cursor = await poll(shop)
    assert seen == []
    await shop.sku("sword", kind="virtual")
    buyer = await shop.buyer()
    order = await buyer.purchase("sword")
    await refusal(buyer.purchase("sword", 101), "out_of_stock")
    seen, cursor = await poll(shop, cursor, limit=3)
    assert [event["type"] for event in seen if event["subject"] == order["id"]] == [
        *("order.placed", "order.paid", "package.completed", "order.fulfilled")
    ]
    assert await poll(shop, cursor) == ([], cursor)
    assert await shop.all("/v1/events") == seen
    (paid,), _ = await poll(shop, type="order.paid")
    assert (paid["timestamp"], paid["data"]["total"]) == ("2027-03-01T04:00:00Z", 1000)
    assert await (await Shop.open(shop.engine)).all("/v1/events") == []
    await refusal(buyer.get("/v1/events"), "forbidden", 403)
    await refusal(shop.get("/v1/events", cursor="nonsense"), "invalid_request", 400)


@pytest.mark.parametrize("dialect", ["postgres"])
async def test_an_event_that_commits_late_is_not_skipped(shop):
    actor = Actor.system(await shop.engine.tenant(shop.tenant))
    written, commit = asyncio.Event(), asyncio.Event()

    async def slow(session):
        tx = Tx(shop.engine, session, actor)
        events.emit(tx, "stock.adjusted", "slow")
        await tx.write_deferred()
        written.set()
        await commit.wait()

    late = asyncio.create_task(shop.engine.database.write(slow))
    try:
        await written.wait()
        await shop.sku("quick")
        (first,), cursor = await poll(shop)
    finally:
        commit.set()
        await late
    (second,), _ = await poll(shop, cursor)
    assert (first["subject"], second["subject"]) == ("quick", "slow")
    assert second["id"] < first["id"]


async def test_readers_racing_writers_all_see_one_order(shop):
    writing = asyncio.gather(*(shop.sku(f"sku-{n}") for n in range(30)))

    async def follow():
        seen, cursor, last = [], None, False
        while not last:
            last = writing.done()
            more, cursor = await poll(shop, cursor, limit=7)
            seen += [event["subject"] for event in more]
            await asyncio.sleep(0)
        return seen

    first, second = await asyncio.gather(follow(), follow())
    await writing
    assert first == second
    assert sorted(first) == sorted(f"sku-{n}" for n in range(30))


async def subjects(shop, cursor=None, **query):
    return [event["subject"] for event in (await poll(shop, cursor, **query))[0]]


@pytest.mark.parametrize("read_by_another", [True, False])
async def test_a_cursor_that_missed_pruned_events_is_told_how_to_go_on(shop, read_by_another):
    await shop.wait()
    _, at_the_start = await poll(shop)
    await shop.sku("seen")
    _, behind = await poll(shop)
    await shop.sku("missed")
    if read_by_another:
        await poll(shop)
    await shop.wait(days=89)
    await shop.sku("kept")
    await shop.wait(days=2)
    for cursor in (at_the_start, behind):
        for query in ({}, {"type": "stock.adjusted"}):
            problem = await refusal(poll(shop, cursor, **query), "cursor_expired")
            assert await subjects(shop, problem["resume_cursor"]) == ["kept"]
    assert await subjects(shop, limit=1) == ["kept"]


async def test_a_reader_that_missed_nothing_is_never_refused(shop):
    await shop.wait()
    await shop.sku("first")
    _, idle = await poll(shop)
    await shop.wait(days=91)
    await shop.sku("second")
    assert await subjects(shop, idle) == ["second"]
    rare = None
    for n in range(4):
        await shop.sku(f"sku-{n}")
        seen, rare = await poll(shop, rare, type="order.paid")
        assert seen == []
        await shop.wait(days=60)


async def test_pruning_out_of_position_leaves_the_list_readable(shop):
    await shop.wait()
    for sku in "abcd":
        await shop.sku(sku)
    await poll(shop)
    await shop.sql("UPDATE events SET id = 'evt_0' WHERE subject = 'c'")  # As if it had committed late.
    await shop.wait(days=1)
    assert await subjects(shop, limit=1) == ["d"]
