"""A priced basket. A checkout freezes one, and an order is made from one."""

from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from pydantic import TypeAdapter

from counterfoil.catalog.definition import Grant, VoucherTerms
from counterfoil.coupons.standing import Reason
from counterfoil.freight.address import Address

PackageKind = Literal["delivery", "pickup", "voucher", "virtual", "game_server"]
CouponReason = Reason | Literal["unavailable"]
"""`unavailable`: the tenant's coupon service did not answer."""


@dataclass(slots=True)
class QuotedLine:
    sku: str
    title: str
    options: dict[str, str]
    quantity: int
    unit_price: int
    package: int
    """Its place in the quote's packages."""
    discount: int = 0
    subsidy: int = 0
    """The part of the discount that the platform, not the seller, pays for."""
    commission: int = 0
    pools: list[str] = field(default_factory=list)
    """Each unit takes one from each of these, and every give-back goes to them."""
    grants: list[Grant] = field(default_factory=list)
    voucher: VoucherTerms | None = None

    @property
    def total(self) -> int:
        return self.quantity * self.unit_price - self.discount


@dataclass(slots=True)
class QuotedPackage:
    seller: str
    seller_name: str
    warehouse: str | None
    kind: PackageKind
    freight: int = 0
    freight_subsidy: int = 0
    fees: int = 0
    arrives_at: int | None = None


@dataclass(slots=True)
class CouponOutcome:
    code: str
    applied: bool
    amount: int = 0
    reason: CouponReason | None = None
    shortfall: int | None = None
    funded_by: str | None = None


@dataclass(slots=True)
class Quote:
    currency: str
    lines: list[QuotedLine]
    packages: list[QuotedPackage]
    coupons: list[CouponOutcome] = field(default_factory=list)
    address: Address | None = None
    sells_money: bool = False
    warnings: list[str] = field(default_factory=list)
    from_cart: dict[str, int] = field(default_factory=dict)
    """The quantities that the order takes out of the cart, by the cart's line ids."""
    source: str | None = None
    subtotal: int = 0
    discount: int = 0
    freight: int = 0
    fees: int = 0

    @property
    def total(self) -> int:
        return self.subtotal - self.discount + self.freight + self.fees

    def demand(self) -> dict[str, int]:
        """Summed by pool."""
        summed: dict[str, int] = {}
        for line in self.lines:
            for pool in line.pools:
                summed[pool] = summed.get(pool, 0) + line.quantity
        return summed

    def frozen(self) -> str:
        return _quotes().dump_json(self, exclude_defaults=True).decode()

    @staticmethod
    def thawed(frozen: str) -> "Quote":
        return _quotes().validate_json(frozen)


@cache
def _quotes() -> TypeAdapter[Quote]:
    return TypeAdapter(Quote)
