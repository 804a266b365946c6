"""One transaction holds the key, the effects, the events and the answer."""

import asyncio

import pytest

from counterfoil.access.customers import lock_customer
from counterfoil.kernel import ledger
from counterfoil.kernel.actors import OWNER, SYSTEM
from counterfoil.kernel.alerts import raise_alert
from counterfoil.kernel.errors import Broken, Busy, Invalid, KeyConflict, Refusal
from counterfoil.kernel.events import emit, number_events
from counterfoil.kernel.jobs import answer_later, job
from counterfoil.kernel.ledger import Transfer, between, wallet
from counterfoil.kernel.operations import FollowedUp, command, flow
from counterfoil.kernel.transaction import Lock
from counterfoil.kernel.types import View
from tests.support.shop import refusal


class Credited(View):
    id: str


outside_calls = []
outside = {}


async def credit(tx, amount):
    await lock_customer(tx, "buyer")
    id = tx.ids.new("tst")
    await ledger.post(tx, [Transfer(id, "test", between("tests", wallet("buyer"), "CNY", amount))])
    emit(tx, "test.credited", id, amount=amount)
    return Credited(id=id)


@command(OWNER)
async def credit_then(tx, amount: int, then: str) -> Credited:
    credited = await credit(tx, amount)

    async def alert(tx):
        raise_alert(tx, "test", "buyer", "Look at this.")

    if then == "wait":
        answer_later(tx, ask_outside.of(amount))
    if then != "succeed":
        raise {
            "refuse": Refusal("no", "No.", why="because"),
            "follow up": FollowedUp(Refusal("no", "No."), alert),
            "fail": Invalid("amount", "bad"),
            "crash": RuntimeError("crash"),
        }[then]
    return credited


@job()
@flow(SYSTEM)
async def ask_outside(caller, amount: int) -> None:
    outside_calls.append(amount)
    await caller.answer(credit_then.of(1, await outside["answer"]()))


@command(OWNER)
async def credit_around_a_failed_attempt(tx) -> Credited:
    await credit(tx, 1)
    try:
        async with tx.attempt():
            await credit(tx, 10)
            await credit(tx, -1000)
    except Refusal:
        async with tx.attempt():
            return await credit(tx, 100)


@command(OWNER)
async def lock_in_order(tx, locks: list) -> bool:
    for level, name in locks:
        tx.locking(Lock[level], [name])
    return True


@command(SYSTEM)
async def amounts_in_events(tx) -> list[str]:
    return [event.data for event in await number_events(tx) if event.type == "test.credited"]


@pytest.fixture
async def buyer(shop):
    outside_calls.clear()
    return await shop.buyer(funds=0)


@pytest.fixture
async def run(shop):
    owner = (await shop.caller()).actor
    return lambda call, key=None: shop.engine.run(owner, call, key)


async def test_a_repeat_gets_the_first_answer_and_moves_nothing(buyer, run):
    answers = await asyncio.gather(*(run(credit_then.of(5, "succeed"), "k") for _ in range(20)))
    assert len({answer.encode() for answer in answers}) == 1
    assert sum(answer.replayed for answer in answers) == 19
    assert await buyer.balance() == 5


async def test_a_key_is_bound_to_its_content(buyer, run):
    await run(credit_then.of(5, "succeed"), "k")
    with pytest.raises(KeyConflict):
        await run(credit_then.of(6, "succeed"), "k")
    assert await buyer.balance() == 5


async def test_a_refusal_undoes_the_effects_and_is_remembered(shop, buyer, run):
    for replayed in (False, True):
        with pytest.raises(Refusal) as refused:
            await run(credit_then.of(5, "refuse"), "k")
        assert (refused.value.replayed, refused.value.facts) == (replayed, {"why": "because"})
    assert await buyer.balance() == 0
    assert await (await shop.engine.system(shop.tenant)).run(amounts_in_events.of()) == []


async def test_a_follow_up_commits_with_the_refusal(shop, buyer, run):
    with pytest.raises(Refusal):
        await run(credit_then.of(5, "follow up"), "k")
    assert [alert["kind"] for alert in await shop.all("/v1/alerts")] == ["test"]
    assert await buyer.balance() == 0


@pytest.mark.parametrize(("then", "error"), [("fail", Invalid), ("crash", RuntimeError)])
async def test_a_failure_stores_nothing_and_harms_no_neighbour(buyer, run, then, error):
    calls = [credit_then.of(1, "succeed"), credit_then.of(10, then), credit_then.of(100, "succeed")]
    outcomes = await asyncio.gather(*map(run, calls, "abc"), return_exceptions=True)
    assert isinstance(outcomes[1], error)
    assert not (await run(credit_then.of(1000, "succeed"), "b")).replayed
    assert await buyer.balance() == 1101


async def test_an_attempt_is_undone_alone(shop, buyer, run):
    await run(credit_around_a_failed_attempt.of())
    assert await buyer.balance() == 101
    events = await (await shop.engine.system(shop.tenant)).run(amounts_in_events.of())
    assert events == ['{"amount":1}', '{"amount":100}']


async def test_a_client_that_hangs_up_does_not_interrupt_the_command(buyer, run):
    request = asyncio.create_task(run(credit_then.of(5, "succeed"), "k"))
    await asyncio.sleep(0)
    request.cancel()
    await run(credit_then.of(5, "succeed"), "k")
    request = asyncio.create_task(run(credit_then.of(7, "succeed")))
    await asyncio.sleep(0)
    request.cancel()
    async with asyncio.timeout(30):
        while await buyer.balance() != 12:
            await run(lock_in_order.of([]))


async def test_duplicates_wait_for_a_pending_answer(buyer, run):
    async def slowly():
        await asyncio.sleep(0.05)
        return "succeed"

    outside["answer"] = slowly
    answers = await asyncio.gather(*(run(credit_then.of(10, "wait"), "k") for _ in range(5)))
    assert len({answer.encode() for answer in answers}) == 1
    assert sum(answer.replayed for answer in answers) == 4
    assert (outside_calls, await buyer.balance()) == ([10], 11)


async def test_a_pending_answer_may_be_a_refusal_and_needs_no_key(buyer, run):
    outside["answer"] = lambda: asyncio.sleep(0, "refuse")
    with pytest.raises(Refusal):
        await run(credit_then.of(10, "wait"))
    assert await buyer.balance() == 10


async def test_a_worker_finishes_a_pending_request_after_a_crash(shop, buyer, run):
    asked = asyncio.Event()

    async def hang():
        asked.set()
        await asyncio.Event().wait()

    outside["answer"], shop.engine.patience_seconds = hang, 0.05
    request = asyncio.create_task(run(credit_then.of(10, "wait"), "k"))
    await asked.wait()
    request.cancel()
    with pytest.raises(Busy):
        await run(credit_then.of(10, "wait"), "k")

    outside["answer"] = lambda: asyncio.sleep(0, "succeed")
    await shop.wait(29)
    assert outside_calls == [10]
    await shop.wait(1)
    assert (await run(credit_then.of(10, "wait"), "k")).replayed
    assert await buyer.balance() == 11


async def test_the_key_of_a_write_that_moved_money_lasts_for_ever(shop, buyer):
    def adjust():
        body = {"amount": 5, "reason": "gift"}
        return shop.post("/v1/wallets/CNY/adjustments", body, key="money", customer="buyer")

    first = await adjust()
    await shop.put("/v1/customers/other", {"name": "A"}, key="plain")
    await shop.wait(days=6)
    assert await adjust() == first
    await shop.wait(days=2)
    assert (await refusal(adjust(), "already_done"))["object"] == first["id"]
    assert (await shop.put("/v1/customers/other", {"name": "B"}, key="plain"))["name"] == "B"
    assert await buyer.balance() == 5


async def test_locks_out_of_order_stop_the_command(run):
    await run(lock_in_order.of([("BUYER", "a"), ("BUYER", "b"), ("POOL", "a"), ("BUYER", "a")]))
    for locks in ([("POOL", "a"), ("BUYER", "a")], [("POOL", "b"), ("POOL", "a")]):
        with pytest.raises(Broken, match="could deadlock"):
            await run(lock_in_order.of(locks))
