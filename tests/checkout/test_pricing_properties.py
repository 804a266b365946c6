from itertools import product
from random import Random
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from counterfoil.access.customers import CustomerRow
from counterfoil.carts.rules import Wish
from counterfoil.catalog.definition import Sku
from counterfoil.catalog.skus import Offer
from counterfoil.checkout import pricing
from counterfoil.checkout.basket import fill_basket
from counterfoil.checkout.pricing import price
from counterfoil.checkout.quote import QuotedLine
from counterfoil.coupons.definition import Coupon
from counterfoil.coupons.standing import Standing
from counterfoil.freight.address import Address
from counterfoil.kernel.tenants import Tenant
from counterfoil.sellers.sellers import Seller
from tests.support.shop import ADDRESS

SKUS, SELLERS = ["a", "b", "c", "d", "e"], ["s", "t"]
FREIGHT = {"by": "piece", "first": 1, "first_fee": 60, "step": 1, "step_fee": 7, "free_from": 900}


def market(random):
    """Small amounts, so that ties, zeros and discounts larger than the basket are common."""
    skus = {
        id: {
            "title": id,
            "prices": {"CNY": random.choice([0, 1, 1, 33, 100, 999])},
            "seller": random.choice(SELLERS),
        }
        for id in SKUS
    }
    coupons = {
        f"C{n}": random.choice(
            [
                {"amount_off": random.randint(1, 400)},
                {"percent_off": random.randint(1, 100)},
                {"free_freight": True},
            ]
        )
        | random.choice([{}, {"skus": random.sample(SKUS, 2)}, {"sellers": ["s"], "funded_by": "seller"}])
        | {"group": random.choice("xyz"), "min_subtotal": random.choice([0, 0, 200])}
        for n in range(random.randint(0, 5))
    }
    lines = [
        {
            "sku": random.choice(SKUS),
            "quantity": random.randint(1, 4),
            "options": random.choice([{}, {"o": "1"}]),
        }
        for _ in range(random.randint(1, 7))
    ]
    return skus, coupons, lines


def quote(skus, coupons, lines):
    sellers = {
        id: Seller(id=id, name=id, freight=FREIGHT, packing_fee=5, commission_percent=12.5) for id in SELLERS
    }
    offers = {id: Offer(Sku(id=id, **sku), sellers[sku["seller"]]) for id, sku in skus.items()}
    tenant, wishes = Tenant("t", "T", "CNY", ZoneInfo("UTC")), [Wish(**line) for line in lines]
    basket = fill_basket(tenant, 0, CustomerRow("c", 0), wishes, offers, address=Address(**ADDRESS))
    return price(
        basket, [Standing(code, Coupon(code=code, **terms), None) for code, terms in coupons.items()]
    )


@settings(max_examples=400)
@given(st.randoms(use_true_random=False))
def test_shares_add_up_to_the_discount_and_nothing_is_negative(random):
    skus, coupons, lines = market(random)
    found = quote(skus, coupons, lines)
    off_goods = [c.amount for c in found.coupons if c.applied and "free_freight" not in coupons[c.code]]
    assert sum(line.discount for line in found.lines) == found.discount == sum(off_goods)
    assert all(0 <= line.subsidy <= line.discount and line.total >= 0 for line in found.lines)
    assert all(package.freight >= 0 for package in found.packages)
    assert found.total == sum(line.total for line in found.lines) + sum(
        p.freight + p.fees for p in found.packages
    )
    groups = [coupons[c.code]["group"] for c in found.coupons if c.applied]
    assert len(groups) == len(set(groups))


@settings(max_examples=400)
@given(st.randoms(use_true_random=False))
def test_the_order_of_lines_and_coupons_changes_nothing(random):
    skus, coupons, lines = market(random)
    first = quote(skus, coupons, lines)
    second = quote(
        skus, dict(random.sample(list(coupons.items()), len(coupons))), random.sample(lines, len(lines))
    )
    for found in (first, second):
        found.coupons.sort(key=lambda coupon: coupon.code)
    assert first == second


def rivalry(random):
    """Many coupons with crossing scopes, on parcels that a discount can cost their free freight."""
    ids, names = [f"k{n}" for n in range(random.randint(2, 9))], ["s", "t", "u"]
    freights = [None, FREIGHT, FREIGHT | {"by": "weight", "step": 50}, FREIGHT | {"free_from": None}]
    freights += [FREIGHT | {"free_from": random.randint(0, 400)} for _ in range(4)]
    sellers = {id: Seller(id=id, name=id, freight=random.choice(freights)) for id in names}
    offers = {}
    for id in ids:
        kind = random.choice([{}, {}, {"warehouse": "w", "weight_grams": 70}, {"kind": "virtual"}])
        prices = {"CNY": random.choice([0, 1, 1, 7, 33, 100, 101, 333])}
        sku = Sku(id=id, title=id, prices=prices, seller=random.choice(names), **kind)
        offers[id] = Offer(sku, sellers[sku.seller])
    wishes = [Wish(sku=id, quantity=random.randint(1, 3)) for id in ids]
    tenant = Tenant("t", "T", "CNY", ZoneInfo("UTC"))
    basket = fill_basket(tenant, 0, CustomerRow("c", 0), wishes, offers, address=Address(**ADDRESS))
    standings = []
    for code in random.sample("ABCDEFGHIJ", random.randint(2, 10)):
        cap = {"max_off": random.choice([None, 1, 30, 61])}
        percent, amount = random.choice([1, 10, 12.5, 50, 100]), random.choice([1, 2, 30, 60, 400])
        terms = random.choice(
            [{"amount_off": amount}, {"percent_off": percent} | cap, {"free_freight": True} | cap]
        )
        some = random.sample(ids, random.randint(1, len(ids)))
        terms |= random.choice([{}, {"skus": some}, {"sellers": random.sample(names, random.randint(1, 2))}])
        standings.append(Standing(code, Coupon(code=code, group=random.choice("wxyz"), **terms), None))
    return basket, standings


def test_the_choice_is_that_of_pricing_every_combination_whole():
    for seed in range(1500):
        basket, standings = rivalry(Random(seed))
        groups = {}
        for standing in sorted(standings, key=lambda standing: (standing.coupon.group, standing.code)):
            if price(basket, [standing]).coupons[0].reason != "wrong_items":
                groups.setdefault(standing.coupon.group, []).append(standing)
        best = min((price(basket, chosen) for chosen in product(*groups.values())), key=lambda it: it.total)
        found = price(basket, standings)
        found.coupons = [coupon for coupon in found.coupons if coupon.reason in (None, "no_effect")]
        for each in (found, best):
            each.coupons.sort(key=lambda coupon: coupon.code)
        assert found == best, seed


def test_only_the_best_combination_is_made_into_lines(monkeypatch):
    made = []
    monkeypatch.setattr(pricing, "QuotedLine", lambda *it, **more: made.append(it) or QuotedLine(*it, **more))
    for seed in range(20):
        basket, standings = rivalry(Random(seed))
        made.clear()
        price(basket, standings)
        assert len(made) == len(basket.items)


async def test_the_preview_equals_the_order(shop):
    for id in SELLERS:
        await shop.seller(id, freight=FREIGHT, packing_fee=5, commission_percent=12.5)
    buyer = await shop.buyer(funds=10**7)
    for seed in range(15):
        skus, coupons, lines = market(Random(seed))
        for id, sku in skus.items():
            await shop.put(f"/v1/skus/{id}", sku | {"track_stock": False})
        for code, terms in coupons.items():
            await shop.coupon(code, **terms)
        request = {"lines": lines, "coupons": list(coupons), "address": ADDRESS}
        preview = await buyer.post("/v1/checkouts/preview", request)
        order = await buyer.order(await buyer.checkout(**request))
        for name in ("subtotal", "discount", "freight", "fees", "total"):
            assert order[name] == preview[name]
        for part in ("lines", "packages"):
            for shown, ordered in zip(preview[part], order[part], strict=True):
                assert all(ordered[name] == value for name, value in shown.items() if name != "package")
