from counterfoil.kernel.clock import DAY
from counterfoil.kernel.tallies import BUCKET, tallies
from counterfoil.kernel.transaction import Tx
from counterfoil.statements import funnel
from tests.support.shop import ms

PERIODS = {
    (None, None): 20 * 96,
    ("2027-02-10T00:00:00+08:00", "2027-02-12T00:00:00+08:00"): 2 * 96,
    ("2027-02-10T23:00:00+08:00", "2027-02-11T01:00:00+08:00"): 2 * 96,
    ("2027-02-21T23:00:00+08:00", "2027-02-22T01:00:00+08:00"): 96 + 4,
    ("2027-02-27T10:10:00+08:00", "2027-02-27T11:00:00+08:00"): 4,
    ("1970-01-01T00:20:00Z", "1970-01-01T00:30:00Z"): 0,
}


async def test_old_days_are_folded_into_one_row_and_count_the_same(shop, monkeypatch):
    monkeypatch.setattr(funnel, "PRUNE_STEP", 95)  # A day's rows seem to fill a step.
    await shop.wait()
    start = ms("2027-02-09T00:00:00+08:00")
    for at in range(start, start + 20 * DAY, BUCKET):
        shop.engine.tallies.add(shop.tenant, at, "carts")

    async def carts(since, until):
        return (await shop.get("/v1/funnel", **({"since": since, "until": until} if since else {})))["carts"]

    assert {period: await carts(*period) for period in PERIODS} == PERIODS
    await shop.wait(3600)
    assert {period: await carts(*period) for period in PERIODS} == PERIODS
    async with shop.engine.database.snapshot(bulk=True) as session:
        tx = Tx(shop.engine, session, (await shop.caller()).actor)
        assert len(await tx.all(tallies.select(tallies.c.name == "carts"))) == 13 + 7 * 96
