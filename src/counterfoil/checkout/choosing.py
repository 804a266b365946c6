"""Which coupon of each group leaves the lowest total, worked out without making a quote for each choice."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

from counterfoil.checkout.basket import Basket
from counterfoil.coupons.definition import Coupon
from counterfoil.kernel.money import spread

Stack = tuple[int, ...]
"""Coupons by their place in the order of precedence, which is the order that they apply in."""


class Usable(NamedTuple):
    coupon: Coupon
    covered: list[int]
    """Places in the basket's items."""


class Carriage(NamedTuple):
    items: list[int]
    fee: Callable[[int], int]
    """Of a parcel, given its goods' value after discounts. It never rises with that value."""


def best_choice(basket: Basket, groups: list[list[Usable]], carriages: list[Carriage]) -> Sequence[Usable]:
    """Of equal totals, the first in the order given."""
    ranked = sorted((usable for group in groups for usable in group), key=lambda it: it.coupon.precedence)
    rank = {usable.coupon.key: n for n, usable in enumerate(ranked)}
    totals = _Totals(basket, ranked, carriages)
    choices = list(product(*groups))
    stacks = [tuple(sorted(rank[usable.coupon.key] for usable in chosen)) for chosen in choices]
    (_, first), *others = sorted((totals.at_least(stack), n) for n, stack in enumerate(stacks))
    best = totals.exactly(stacks[first]), first
    for floor, n in others:
        if (floor, n) < best:
            best = min(best, (totals.exactly(stacks[n]), n))
    return choices[best[1]]


class _Totals:
    """Choices that start alike share their work, and a discount is spread only if its shares matter."""

    def __init__(self, basket: Basket, ranked: list[Usable], carriages: list[Carriage]) -> None:
        self._ranked = ranked
        self._covered = [frozenset(usable.covered) for usable in ranked]
        self._amounts: dict[Stack, int] = {}
        self._lines: dict[Stack, list[int]] = {(): [it.quantity * it.unit_price for it in basket.items]}
        parcels = [frozenset(carriage.items) for carriage in carriages]
        self._fees = [fee(self._value((), items)) for items, (_, fee) in zip(parcels, carriages, strict=True)]
        self._may_lose_free_freight = [
            (n, parcels[n], fee) for n, (_, fee) in enumerate(carriages) if fee(0) != self._fees[n]
        ]
        self._waivable = {
            place: [n for n, items in enumerate(parcels) if not items.isdisjoint(self._covered[place])]
            for place, usable in enumerate(ranked)
            if usable.coupon.free_freight
        }

    def exactly(self, chosen: Stack) -> int:
        """The total, less what no coupon changes."""
        stack, fees = self._off_goods(chosen), self._fees.copy()
        for n, items, fee in self._may_lose_free_freight:
            fees[n] = fee(self._value(stack, items))
        for place in chosen:
            if parcels := self._waivable.get(place):
                _reduce(fees, parcels, self._ranked[place].coupon)
        return sum(fees) - self._discount(stack)

    def at_least(self, chosen: Stack) -> int:
        """As if no parcel lost its free freight, and no waiver had a cap."""
        waived = {n for place in chosen for n in self._waivable.get(place, ())}
        return sum(self._fees) - sum(self._fees[n] for n in waived) - self._discount(self._off_goods(chosen))

    def _off_goods(self, chosen: Stack) -> Stack:
        return tuple(place for place in chosen if place not in self._waivable)

    def _discount(self, stack: Stack) -> int:
        return sum(self._amount(stack[: n + 1]) for n in range(len(stack)))

    def _amount(self, stack: Stack) -> int:
        """What the last of these takes off."""
        if stack not in self._amounts:
            value = self._value(stack[:-1], self._covered[stack[-1]])
            self._amounts[stack] = self._ranked[stack[-1]].coupon.takes_off(value)
        return self._amounts[stack]

    def _value(self, stack: Stack, items: frozenset[int]) -> int:
        if stack not in self._lines:
            covered = self._covered[stack[-1]]
            if covered <= items:
                return self._value(stack[:-1], items) - self._amount(stack)
            if covered.isdisjoint(items):
                return self._value(stack[:-1], items)
        return sum(map(self._lines_after(stack).__getitem__, items))

    def _lines_after(self, stack: Stack) -> list[int]:
        if stack not in self._lines:
            coupon, covered = self._ranked[stack[-1]]
            self._lines[stack] = self._lines_after(stack[:-1]).copy()
            _reduce(self._lines[stack], covered, coupon)
        return self._lines[stack]


def shares_of(coupon: Coupon, values: list[int]) -> list[int]:
    return spread(coupon.takes_off(sum(values)), values)


def _reduce(values: list[int], places: list[int], coupon: Coupon) -> None:
    for n, share in zip(places, shares_of(coupon, [values[n] for n in places]), strict=True):
        values[n] -= share
