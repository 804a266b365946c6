"""What a SKU is, and what follows from that alone: its price and who may see it, at a given time."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from counterfoil.access.customers import CustomerRow
from counterfoil.kernel.clock import Period
from counterfoil.kernel.money import CURRENCIES
from counterfoil.kernel.types import (
    Amount,
    Count,
    EndTime,
    Id,
    Input,
    Name,
    PositiveAmount,
    PositiveCount,
    Text,
    Time,
)
from counterfoil.sellers.sellers import DEFAULT_SELLER

Prices = Annotated[dict[Id, Amount], Field(min_length=1, max_length=50)]
Pictures = Annotated[list[Id], Field(max_length=20)]
Kind = Literal["goods", "voucher", "virtual"]
Hidden = Literal["withdrawn", "not_started", "ended", "level", "vip"]


class Promotion(Input):
    prices: Prices
    starts_at: Time | None = None
    ends_at: EndTime | None = None


class Limit(Input):
    quantity: PositiveCount
    period: Period


class Grant(Input):
    asset: Id
    amount: PositiveAmount


class VoucherTerms(Input):
    valid_days: Annotated[int, Field(ge=1, le=36_500)] | None = Field(
        default=None, description="Through the end of this many days after the day of payment."
    )
    valid_from: Time | None = None
    valid_until: EndTime | None = None
    sellers: Annotated[list[Id], Field(min_length=1, max_length=500)] | None = Field(
        default=None, description="Where it can be redeemed; the SKU's own seller if left out."
    )
    refund_on_expiry: bool = False


class ProductDefinition(Input):
    title: Name
    description: Text = ""
    category: Id | None = None
    pictures: Pictures = Field(default_factory=list)


class Product(ProductDefinition):
    id: str


class SkuDefinition(Input):
    title: Name
    prices: Prices
    kind: Kind = "goods"
    seller: Id = DEFAULT_SELLER
    product: Id | None = None
    category: Id | None = Field(default=None, description="Its product's if left out.")
    pictures: Pictures = Field(default_factory=list, description="Its product's if left out.")
    warehouse: Id | None = None
    track_stock: bool = True
    weight_grams: Count = 0
    volume_cm3: Count = 0
    active: bool = Field(default=True, description="False withdraws it from sale.")
    available_from: Time | None = None
    available_until: EndTime | None = None
    min_level: Count = 0
    min_vip: Count = 0
    promotion: Promotion | None = None
    limits: Annotated[list[Limit], Field(max_length=4)] = Field(default_factory=list)
    grants: Annotated[list[Grant], Field(max_length=50)] = Field(default_factory=list)
    voucher: VoucherTerms | None = None
    game_server: bool = Field(
        default=False, description="A virtual SKU that the tenant's game server delivers."
    )
    apple_product_id: Id | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.promotion and not self.promotion.prices.keys() <= self.prices.keys():
            raise ValueError("promotion.prices names a currency that prices lacks")
        if len({limit.period for limit in self.limits}) < len(self.limits):
            raise ValueError("limits names a period twice")
        if self.voucher and self.kind != "voucher":
            raise ValueError("voucher terms need the kind voucher")
        if self.game_server and self.kind != "virtual":
            raise ValueError("game_server needs the kind virtual")
        return self


class Sku(SkuDefinition):
    id: str

    def prices_at(self, now: int) -> dict[str, int]:
        promotion = self.promotion
        if promotion and (promotion.starts_at or 0) <= now < (promotion.ends_at or now + 1):
            return self.prices | promotion.prices
        return self.prices

    def hidden_from(self, buyer: CustomerRow | None, now: int) -> Hidden | None:
        """Why this buyer, or a guest, can neither see nor buy it."""
        if self.min_level > (buyer.level if buyer else 0):
            return "level"
        if self.min_vip > (buyer.vip if buyer else 0):
            return "vip"
        if now < (self.available_from or 0):
            return "not_started"
        if not self.active:
            return "withdrawn"
        for end in self.available_until, self.voucher.valid_until if self.voucher else None:
            if end is not None and end <= now:
                return "ended"
        return None

    def sells_money(self, currency: str) -> bool:
        """Money never buys itself: such a SKU refuses the wallet and takes only coupons that name it."""
        return any(grant.asset in CURRENCIES or grant.asset == currency for grant in self.grants)
