"""A SKU as it is shown to one buyer at one moment: its price, and whether it can be bought."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from counterfoil.catalog.definition import Grant, Kind, Limit, Product, Sku, VoucherTerms
from counterfoil.catalog.limits import Allowance, allowances
from counterfoil.catalog.pictures import picture_url
from counterfoil.catalog.records import SkuRow, products_named, sku_of
from counterfoil.catalog.stock import room_for_shopper, stock_pool
from counterfoil.kernel.clock import to_datetime
from counterfoil.kernel.pools import NEVER
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Time, View
from counterfoil.sellers.sellers import Seller, seller_of, sellers

Greyed = Literal["sold_out", "limit_reached", "seller_closed"]


class ShopLimit(Limit):
    remaining: int
    resets_at: Time | None


class ShopItem(View):
    id: str
    sku: str = Field(description="The same as `id`, under the name that carts and purchases use.")
    title: str
    kind: Kind
    seller: str
    seller_name: str
    product: str | None
    category: str | None
    pictures: list[str] = Field(description="Paths on this server: the SKU's own, or else its product's.")
    currency: str = Field(description="The one asked for, else the tenant's, else the first it is priced in.")
    price: int
    original_price: int | None = Field(description="To strike through, while a promotion lowers the price.")
    prices: dict[str, int]
    original_prices: dict[str, int]
    promotion_ends_at: Time | None
    available_until: Time | None
    grants: list[Grant]
    voucher: VoucherTerms | None
    wallet_allowed: bool = Field(description="False where money would buy itself.")
    limits: list[ShopLimit]
    remaining: int | None = Field(description="The most that this buyer can take now; null for any number.")
    available: bool
    reason: Greyed | None
    resets_at: Time | None = Field(description="With `limit_reached`: when it can be bought again, if ever.")


async def item_views(tx: Tx, rows: list[SkuRow], currency: str | None = None) -> list[ShopItem]:
    """With the same few statements for any number of rows."""
    skus = [sku_of(row.definition) for row in rows]
    # No customer has an empty id, so a guest finds every limit untouched.
    limits = {sku.id: allowances(tx, sku, tx.actor.customer or "") for sku in skus}
    caps: dict[str, int | None] = {stock_pool(sku.id): None for sku in skus if sku.track_stock}
    caps |= {each.pool: each.limit.quantity for listed in limits.values() for each in listed}
    room = await room_for_shopper(tx, caps, wanted=dict.fromkeys(caps, NEVER))
    products = await products_named(tx, [row.product for row in rows])
    found = await sellers.get_all(tx, sorted({row.seller for row in rows}))
    by_id = {row.id: seller_of(row.definition) for row in found}
    moment = to_datetime(tx.now, tx.tenant.zone)
    closed = {id for id, seller in by_id.items() if not seller.is_open(moment)}
    return [
        ShopItem.model_validate(
            _description(tx, sku, by_id[sku.seller], products.get(sku.product))
            | _pricing(tx, sku, currency)
            | _availability(sku, limits[sku.id], room, sku.seller in closed)
            | {"category": row.category}
        )
        for sku, row in zip(skus, rows, strict=True)
    ]


def _description(tx: Tx, sku: Sku, seller: Seller, product: Product | None) -> dict[str, object]:
    pictures = sku.pictures or (product.pictures if product else [])
    return {name: getattr(sku, name) for name in _SHOWN_AS_DEFINED} | {
        "sku": sku.id,
        "seller_name": seller.name,
        "pictures": [picture_url(tx.tenant.id, id) for id in pictures],
    }


_SHOWN_AS_DEFINED = ("id", "title", "kind", "seller", "product", "available_until", "grants", "voucher")


def _pricing(tx: Tx, sku: Sku, currency: str | None) -> dict[str, object]:
    prices = sku.prices_at(tx.now)
    currency = currency or (tx.tenant.currency if tx.tenant.currency in prices else next(iter(prices)))
    struck = {code: usual for code, usual in sku.prices.items() if prices[code] < usual}
    return {
        "currency": currency,
        "price": prices[currency],
        "original_price": struck.get(currency),
        "prices": prices,
        "original_prices": struck,
        "promotion_ends_at": sku.promotion.ends_at if struck and sku.promotion else None,
        "wallet_allowed": not sku.sells_money(currency),
    }


def _availability(
    sku: Sku, limits: list[Allowance], room: Mapping[str, int], closed: bool
) -> dict[str, object]:
    stock = [room[stock_pool(sku.id)]] if sku.track_stock else []
    resets = [each.resets_at or NEVER for each in limits if not room[each.pool]]
    reason: Greyed | None = None
    if stock == [0]:
        reason = "sold_out"
    elif resets:
        reason = "limit_reached"
    elif closed and sku.kind == "goods":
        reason = "seller_closed"
    return {
        "limits": [
            {**dict(limit), "remaining": room[pool], "resets_at": resets_at}
            for pool, limit, resets_at in limits
        ],
        "remaining": min(stock + [room[each.pool] for each in limits], default=None),
        "available": reason is None,
        "reason": reason,
        "resets_at": max(resets) if reason == "limit_reached" and NEVER not in resets else None,
    }
