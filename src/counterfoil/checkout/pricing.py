"""From a basket and some coupons to a quote. Pure functions, shared by the preview and the order."""

from collections.abc import Callable, Sequence

from counterfoil.catalog.definition import VoucherTerms
from counterfoil.checkout.basket import Basket, Parcel
from counterfoil.checkout.choosing import Carriage, Usable, best_choice, shares_of
from counterfoil.checkout.quote import CouponOutcome, Quote, QuotedLine, QuotedPackage
from counterfoil.coupons.definition import Coupon
from counterfoil.coupons.standing import Standing
from counterfoil.freight.address import Address
from counterfoil.freight.templates import FreightTemplate, Rate, rate
from counterfoil.kernel.clock import DAY, MINUTE
from counterfoil.kernel.errors import Invalid, Refusal
from counterfoil.kernel.money import MAX_AMOUNT, percent_of
from counterfoil.services.contract import JudgedCoupon


def price(basket: Basket, standings: Sequence[Standing] = (), judged: Sequence[JudgedCoupon] = ()) -> Quote:
    """Of the coupons in each group, applies the one that leaves the buyer the lowest total.

    `judged` come instead of `standings`, from the tenant's own service, which has chosen and spread them.
    """
    outcomes: dict[str, CouponOutcome] = {}
    groups: dict[str, list[Usable]] = {}
    for standing in standings:
        verdict = _judge(basket, standing)
        if isinstance(verdict, CouponOutcome):
            outcomes[standing.code] = verdict
        else:
            outcomes[standing.code] = CouponOutcome(standing.code, False, reason="excluded")
            groups.setdefault(verdict.coupon.group, []).append(verdict)
    quote = _apply(basket, _choose(basket, groups) if groups else (), judged)
    if outcomes:
        quote.coupons = list((outcomes | {outcome.code: outcome for outcome in quote.coupons}).values())
    if (
        quote.subtotal + quote.freight + quote.fees + sum(p.freight_subsidy for p in quote.packages)
        > MAX_AMOUNT
    ):
        raise Refusal("overflow", f"The total would pass {MAX_AMOUNT}.", limit=MAX_AMOUNT)
    return quote


def _judge(basket: Basket, standing: Standing) -> Usable | CouponOutcome:
    """Minimums are tested before any coupon."""
    code, coupon, reason = standing
    if coupon is None or reason:
        return CouponOutcome(code, False, reason=reason)
    names_an_amount = coupon.amount_off or coupon.max_off or coupon.min_subtotal
    if (
        coupon.currency or (basket.tenant.currency if names_an_amount else basket.currency)
    ) != basket.currency:
        return CouponOutcome(code, False, reason="wrong_currency")
    covers, currency = coupon.covers, basket.currency
    covered = [
        n
        for n, (sku, _, _, _) in enumerate(basket.items)
        if covers(sku.id, sku.seller, bool(sku.grants) and sku.sells_money(currency))
    ]
    if not covered:
        return CouponOutcome(code, False, reason="wrong_items")
    if coupon.min_subtotal:
        value = sum(basket.items[n].quantity * basket.items[n].unit_price for n in covered)
        if value < coupon.min_subtotal:
            return CouponOutcome(code, False, reason="below_minimum", shortfall=coupon.min_subtotal - value)
    return Usable(coupon, covered)


def _choose(basket: Basket, groups: dict[str, list[Usable]]) -> list[Usable]:
    rivals = [sorted(groups[name], key=lambda usable: usable.coupon.key) for name in sorted(groups)]
    if all(len(group) == 1 for group in rivals):
        chosen: Sequence[Usable] = [only for (only,) in rivals]
    else:
        delivered = [parcel for parcel in basket.parcels if parcel.kind == "delivery"]
        chosen = best_choice(basket, rivals, [_carriage(basket, parcel) for parcel in delivered])
    return sorted(chosen, key=lambda usable: usable.coupon.precedence)


def _carriage(basket: Basket, parcel: Parcel) -> Carriage:
    rate_at = _freight(basket, parcel)
    rate_at(0)  # So that the first parcel that can't be delivered is the one named, whatever its reason.
    return Carriage(parcel.items, lambda goods_value: rate_at(goods_value).fee)


def _apply(basket: Basket, chosen: Sequence[Usable], judged: Sequence[JudgedCoupon]) -> Quote:
    lines = [
        QuotedLine(sku.id, sku.title, options, quantity, unit_price, 0, grants=sku.grants)
        for sku, options, quantity, unit_price in basket.items
    ]
    quote = Quote(basket.currency, lines, [], address=basket.address)
    for coupon, covered in chosen:
        if not coupon.free_freight:
            quote.coupons.append(_outcome(coupon, _discount(coupon, [lines[n] for n in covered])))
    for given in judged:
        quote.coupons.append(_take_as_judged(given, lines))
    packed: set[str] = set()
    for parcel in basket.parcels:
        quote.packages.append(_package(basket, parcel, quote, packed))
    for coupon, covered in chosen:
        if coupon.free_freight:
            packages = [quote.packages[n] for n in sorted({lines[n].package for n in covered})]
            quote.coupons.append(_outcome(coupon, _waive_freight(coupon, packages)))
    for line in lines:
        quote.subtotal += line.quantity * line.unit_price
        quote.discount += line.discount
    quote.sells_money = any(sku.sells_money(basket.currency) for sku, _, _, _ in basket.items if sku.grants)
    for package in quote.packages:
        quote.freight += package.freight
        quote.fees += package.fees
    return quote


def _discount(coupon: Coupon, lines: list[QuotedLine]) -> int:
    shares = shares_of(coupon, [line.total for line in lines])
    _take_off(lines, shares, coupon.funded_by)
    return sum(shares)


def _take_as_judged(coupon: JudgedCoupon, lines: list[QuotedLine]) -> CouponOutcome:
    if coupon.reason:
        return CouponOutcome(coupon.code, False, reason=coupon.reason, shortfall=coupon.shortfall)
    _take_off(lines, coupon.discounts, coupon.funded_by)
    return CouponOutcome(coupon.code, True, coupon.amount, funded_by=coupon.funded_by)


def _take_off(lines: list[QuotedLine], shares: Sequence[int], funded_by: str) -> None:
    for line, share in zip(lines, shares, strict=True):
        line.discount += share
        line.subsidy += share if funded_by == "platform" else 0


def _waive_freight(coupon: Coupon, packages: list[QuotedPackage]) -> int:
    shares = shares_of(coupon, [package.freight for package in packages])
    for package, share in zip(packages, shares, strict=True):
        package.freight -= share
        package.freight_subsidy += share if coupon.funded_by == "platform" else 0
    return sum(shares)


def _outcome(coupon: Coupon, amount: int) -> CouponOutcome:
    """A coupon that saves nothing is not spent."""
    if not amount:
        return CouponOutcome(coupon.code, False, reason="no_effect")
    return CouponOutcome(coupon.code, True, amount, funded_by=coupon.funded_by)


def _package(basket: Basket, parcel: Parcel, quote: Quote, packed: set[str]) -> QuotedPackage:
    seller = parcel.seller
    package = QuotedPackage(seller.id, seller.name, parcel.warehouse, parcel.kind)
    place, commission_percent, goods_value = len(quote.packages), seller.commission_percent, 0
    for n in parcel.items:
        line = quote.lines[n]
        line.package = place
        goods_value += (total := line.total)
        if commission_percent:
            line.commission = percent_of(total + line.subsidy, commission_percent)
        if parcel.kind == "voucher":
            line.voucher = basket.items[n].sku.voucher or VoucherTerms()
    if parcel.kind in ("delivery", "pickup"):
        package.fees = 0 if seller.id in packed else seller.packing_fee
        packed.add(seller.id)
        package.arrives_at = basket.now + seller.preparation_minutes * MINUTE
        if parcel.kind == "delivery":
            package.freight, days = _freight(basket, parcel)(goods_value)
            package.arrives_at += days * DAY
    return package


def delivery_address(basket: Basket, parcel: Parcel) -> Address:
    if basket.address is None:
        raise Invalid("address", f"delivery from {parcel.seller.id!r} needs an address")
    return basket.address


def _freight(basket: Basket, parcel: Parcel) -> Callable[[int], Rate]:
    """The parcel's rate, given its goods' value after discounts."""
    seller, region = parcel.seller, delivery_address(basket, parcel).region
    template = None if basket.rates else seller.freight
    if template and (template.currency or basket.tenant.currency) != basket.currency:
        detail = f"{seller.name} has no freight rate in {basket.currency}."
        raise Refusal("undeliverable", detail, seller=seller.id, region=region, currency=basket.currency)
    size = _size(basket, parcel, template) if template else 0
    fixed = basket.rates[parcel.items[0]] if basket.rates else Rate(0, 0)

    def rate_at(goods_value: int) -> Rate:
        found = rate(template, region, size, goods_value) if template else fixed
        if found is None:
            detail = f"{seller.name} doesn't deliver to {region}."
            raise Refusal("undeliverable", detail, seller=seller.id, region=region)
        return found

    return rate_at


def _size(basket: Basket, parcel: Parcel, template: FreightTemplate) -> int:
    items = map(basket.items.__getitem__, parcel.items)
    if template.by == "piece":
        return sum(item.quantity for item in items)
    by_weight = template.by == "weight"
    return sum(
        quantity * (sku.weight_grams if by_weight else sku.volume_cm3) for sku, _, quantity, _ in items
    )
