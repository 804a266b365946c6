import asyncio

import pytest
import sqlalchemy as sa

from counterfoil.kernel import books, ledger
from counterfoil.kernel.actors import Actor
from counterfoil.kernel.audit import breaches, disagreements
from counterfoil.kernel.money import MAX_AMOUNT
from counterfoil.kernel.storage.expressions import type_of
from counterfoil.kernel.transaction import Tx
from tests.support.shop import OFFLINE, Shop


async def test_the_books_sum_past_what_a_column_holds(engine):
    shop = await Shop.open(engine)  # Not audited afterwards: the seller is credited without an order.
    legs = ledger.between("subsidies", "seller/default", "CNY", MAX_AMOUNT)
    transfers = [ledger.Transfer(f"large-{n}", "gift", legs) for n in range(1100)]
    actor, owed = Actor.system(await shop.engine.tenant(shop.tenant)), 1100 * MAX_AMOUNT
    assert owed > 2**63
    await shop.engine.database.write(lambda session: ledger.post(Tx(shop.engine, session, actor), transfers))

    assert (await shop.get("/v1/sellers/default/balance"))["owed"] == owed
    statement = await shop.get("/v1/statements")
    assert [account["closing"] for account in statement["sellers"] + statement["platform"]] == [owed, -owed]
    assert (await shop.get("/v1/sellers/default/balance"))["owed"] == owed

    async with shop.engine.database.snapshot() as session:
        assert [await check(Tx(shop.engine, session, actor)) for check in books.CHECKS] == [[], []]


@pytest.mark.parametrize("dialect", ["sqlite"])
async def test_a_shop_that_sold_and_granted_past_what_a_column_holds_can_be_audited(shop):
    await shop.put("/v1/assets/GEM", {"name": "Gems"})
    grants = [{"asset": "GEM", "amount": MAX_AMOUNT}]
    await shop.sku("hoard", MAX_AMOUNT, stock=2000, kind="virtual", grants=grants)

    async def sell(customers):
        for customer in map(str, customers):
            await shop.put(f"/v1/customers/{customer}", {})
            body = {"sku": "hoard", "quantity": 1, "payment": OFFLINE}
            order = await shop.post("/v1/purchases", body, customer=customer)
            await shop.post(f"/v1/orders/{order['id']}/mark-paid")

    await asyncio.gather(*(sell(range(first, 1025, 25)) for first in range(25)))
    assert await shop.audit() == []


async def test_sums_are_compared_and_reported_exactly(shop):
    def amounts(values):
        rows = sa.union_all(*(sa.select(sa.cast(value, type_of[int]).label("n")) for value in values))
        return sa.select(sa.literal("key"), rows.subquery().c.n)

    big, actor = [2**62] * 3, Actor.system(await shop.engine.tenant(shop.tenant))
    for stored, found in [
        (big, big),
        (big, [*big, 1]),
        (big, [*big, -(2**32)]),
        ([*big, *big[:1]], [0, 0]),
        ([2**32, 0], [2**31, 2**31]),
        ([2**32, -1], [2**32 - 1, 0]),
        ([-(2**62)] * 3, [-(2**62) + 1, -(2**62), -(2**62), -1]),
    ]:
        compared = disagreements(amounts(stored), amounts(found))
        check = breaches("{1} {2}")(lambda compared=compared: compared)
        async with shop.engine.database.snapshot(bulk=True) as session:
            named = await check(Tx(shop.engine, session, actor))
        assert named == ([] if sum(stored) == sum(found) else [f"{sum(stored)} {sum(found)}"])
