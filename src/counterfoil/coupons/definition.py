"""A coupon's terms."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from counterfoil.kernel.money import percent_of
from counterfoil.kernel.types import (
    Amount,
    Count,
    EndTime,
    Id,
    Input,
    Name,
    PositiveAmount,
    PositivePercent,
    Time,
)

Scope = Annotated[list[Id], Field(min_length=1, max_length=2000)]


class CouponDefinition(Input):
    title: Name | None = None
    amount_off: PositiveAmount | None = None
    percent_off: PositivePercent | None = None
    max_off: PositiveAmount | None = Field(default=None, description="Caps a percentage or free freight.")
    free_freight: bool = False
    min_subtotal: Amount = Field(default=0, description="Of the items that it covers, before any coupon.")
    currency: Id | None = None
    skus: Scope | None = None
    sellers: Scope | None = None
    group: Id = "default"
    starts_at: Time | None = None
    ends_at: EndTime | None = None
    max_uses: Count | None = None
    max_uses_per_customer: Count | None = Field(
        default=None, description="Unlimited for a public code, else 1."
    )
    audience: Literal["public", "claimed", "issued"] = Field(
        default="public",
        description="Anyone with the code; customers who claim it; or those it is issued to.",
    )
    max_holders: Count | None = None
    listed: bool = Field(default=False, description="Offered to every buyer, who need not know the code.")
    funded_by: Literal["platform", "seller"] = "platform"
    active: bool = True

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if [bool(self.amount_off), bool(self.percent_off), self.free_freight].count(True) != 1:
            raise ValueError("give exactly one of amount_off, percent_off and free_freight")
        if self.max_off and self.amount_off:
            raise ValueError("max_off caps a percentage or free freight, not an amount")
        if self.starts_at and self.ends_at and self.ends_at <= self.starts_at:
            raise ValueError("ends_at must come after starts_at")
        if self.funded_by == "seller" and not (self.sellers or self.skus):
            raise ValueError("a coupon that sellers fund must name its sellers or skus")
        if self.listed and self.audience == "issued":
            raise ValueError("a coupon that is issued by staff can't be listed for everyone")
        return self


class Coupon(CouponDefinition):
    code: str

    @property
    def key(self) -> str:
        return coupon_key(self.code)

    @property
    def uses_per_customer(self) -> int | None:
        if self.max_uses_per_customer is None and self.audience != "public":
            return 1
        return self.max_uses_per_customer

    @cached_property
    def _scopes(self) -> tuple[frozenset[str], frozenset[str]]:
        return frozenset(self.skus or ()), frozenset(self.sellers or ())

    def covers(self, sku: str, seller: str, sells_money: bool) -> bool:
        skus, sellers = self._scopes
        return (sku in skus if skus or sells_money else True) and (not sellers or seller in sellers)

    def takes_off(self, value: int) -> int:
        """Of goods worth this much, or of this much freight."""
        uncapped = percent_of(value, self.percent_off) if self.percent_off else self.amount_off or value
        return min(uncapped, self.max_off or value, value)

    @property
    def precedence(self) -> tuple[int, int, bool, str]:
        """Narrower scope first, then percentages before amounts."""
        breadth = 0 if self.skus else 1 if self.sellers else 2
        return breadth, len(self._scopes[breadth]) if breadth < 2 else 0, self.percent_off is None, self.key


def coupon_key(code: str) -> str:
    """Codes ignore letter case and surrounding spaces."""
    return code.strip().casefold()
