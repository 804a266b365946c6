"""Customers, adjustments and transfers, and the comparison of every wallet with the model."""

from collections import Counter

from tests.simulator import operation

CUSTOMERS = ("ann", "bo", "cy", "di")
ASSETS = ("CNY", "GEM", "SWORD")
DAY = 86_400_000


async def set_up(shop):
    shop.compared_balances, shop.signed_in_at = {}, shop.now
    for asset in ASSETS[1:]:
        await shop.put(f"/v1/assets/{asset}", {"name": asset})
    for customer in CUSTOMERS:
        await shop.add_customer(customer)


async def before_round(shop):
    if shop.now - shop.signed_in_at > 15 * DAY:
        shop.signed_in_at = shop.now
        for customer in list(shop.tokens):
            await shop.add_customer(customer, shared=False)


def short_of(shop, customer, amounts):
    """Whether any of these signed amounts, by asset, would overdraw the wallet."""
    return any(
        amount < 0 and shop.balances[customer, asset] + amount < 0 for asset, amount in amounts.items()
    )


@operation(8)
async def adjust_wallet(shop):
    customer, asset = shop.customer(), shop.random.choice(["CNY", "CNY", "CNY", "GEM"])
    balance = max(shop.balances[customer, asset], 1)
    credit = shop.random.randint(1, 20_000 if asset == "CNY" else 100)
    amount = credit if shop.chance(0.8) else shop.random.choice([-balance, -balance - 1, -balance // 2])
    if await shop.post(
        f"/v1/wallets/{asset}/adjustments",
        {"amount": amount, "reason": "same for all"},
        customer=customer,
        refuse={"insufficient_funds": short_of(shop, customer, {asset: amount})},
    ):
        shop.balances[customer, asset] += amount


@operation(3)
async def transfer(shop):
    giver, asset = shop.customer(), shop.random.choice(ASSETS)
    taker = shop.random.choice([customer for customer in shop.customers if customer != giver])
    amount = shop.random.randint(1, max(shop.balances[giver, asset], 0) * 5 // 4 + 1)
    moves = Counter({(giver, asset): -amount, (taker, asset): amount})
    moves[taker, "SWORD"] += 1
    entries = [{"customer": who, "asset": what, "amount": much} for (who, what), much in moves.items()]
    body = {"reference": shop.unique("quest"), "entries": entries}
    refuse = {"insufficient_funds": short_of(shop, giver, {asset: -amount})}
    if not await shop.post("/v1/transfers", body, refuse=refuse):
        return
    shop.balances.update(moves)
    if shop.chance(0.3):
        again = await shop.post("/v1/transfers", body | {"entries": entries[::-1]})
        assert again.status == 200, "/v1/transfers made a second transfer under one reference"
    if shop.chance(0.1):
        assert not await shop.post(
            "/v1/transfers", body | {"entries": entries[1:]}, refuse={"reference_conflict": True}
        ), "/v1/transfers took a used reference"


async def check(shop):
    for (customer, asset), net in list(shop.balances.items()):
        if shop.compared_balances.get((customer, asset)) != net:
            assert net >= 0 or customer in shop.debtors, f"{customer} overdrew {asset} to {net}"
            _compare(shop, await shop.get(f"/v1/wallets/{asset}", customer=customer))


async def finish(shop):
    for customer in shop.tokens:
        for wallet in await shop.all("/v1/wallets", customer=customer):
            _compare(shop, wallet)


def _compare(shop, wallet):
    key = wallet["customer"], wallet["asset"]
    net = shop.compared_balances[key] = shop.balances[key]
    assert wallet["balance"] - wallet["debt"] == net, f"The model has {net}, the product {wallet}"
