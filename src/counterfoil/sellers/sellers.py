"""A seller's terms: freight, opening hours, minimum order, packing fee and commission."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Annotated, NamedTuple

from pydantic import Field

from counterfoil.freight.templates import FreightTemplate
from counterfoil.kernel.actors import OFFICE, OPERATOR
from counterfoil.kernel.assets import require_assets
from counterfoil.kernel.errors import Invalid, NotFound
from counterfoil.kernel.operations import command, query
from counterfoil.kernel.paging import Listing, Page, Paging
from counterfoil.kernel.storage import Table
from counterfoil.kernel.transaction import Lock, Tx
from counterfoil.kernel.types import Amount, Id, Input, Name, Percent

DEFAULT_SELLER = "default"

TimeOfDay = Annotated[str, Field(pattern=r"^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$")]
Weekday = Annotated[int, Field(ge=1, le=7)]


class Opening(Input):
    """In the tenant's time zone. If it closes no later than it opens, it runs past midnight."""

    opens: TimeOfDay
    closes: TimeOfDay
    days: Annotated[list[Weekday], Field(min_length=1, max_length=7)] = Field(
        default_factory=lambda: [1, 2, 3, 4, 5, 6, 7], description="Monday is 1."
    )

    def covers(self, moment: datetime) -> bool:
        clock, today = f"{moment:%H:%M}", moment.isoweekday() in self.days
        if self.opens < self.closes:
            return today and self.opens <= clock < self.closes
        yesterday = (moment - timedelta(days=1)).isoweekday() in self.days
        return (today and clock >= self.opens) or (yesterday and clock < self.closes)


class SellerDefinition(Input):
    name: Name
    freight: FreightTemplate | None = None
    opening_hours: Annotated[list[Opening], Field(max_length=50)] | None = Field(
        default=None, description="When goods can be ordered. Without it, always; with an empty list, never."
    )
    min_order: Amount = Field(default=0, description="Of goods, before coupons, in the tenant's currency.")
    packing_fee: Amount = Field(
        default=0, description="Once for an order with goods, in the tenant's currency."
    )
    preparation_minutes: Annotated[int, Field(ge=0, le=525_600)] = 0
    commission_percent: Percent = 0


class Seller(SellerDefinition):
    id: str

    def is_open(self, moment: datetime) -> bool:
        return self.opening_hours is None or any(opening.covers(moment) for opening in self.opening_hours)


class SellerRow(NamedTuple):
    id: str
    definition: str


sellers = Table("sellers", SellerRow)

_LIST = Listing(sellers, ascending=True)


@lru_cache(maxsize=1024)
def seller_of(definition: str) -> Seller:
    """Cached by the stored text itself, so it is never stale."""
    return Seller.model_validate_json(definition)


@command(OPERATOR)
async def put_seller(tx: Tx, id: Id, definition: SellerDefinition) -> Seller:
    """Create or replace a seller."""
    if definition.freight and definition.freight.currency:
        await require_assets(tx, "freight.currency", [definition.freight.currency])
    seller = Seller(id=id, **dict(definition))
    await sellers.save(tx, [SellerRow(id, seller.model_dump_json(exclude_defaults=True))])
    return seller


@query(OFFICE)
async def get_seller(tx: Tx, id: Id) -> Seller:
    """Read a seller."""
    row = await sellers.require(tx, "seller", id)
    return seller_of(row.definition)


@query(OFFICE)
async def list_sellers(tx: Tx, paging: Paging) -> Page[Seller]:
    """List sellers."""
    return await _LIST.page(tx, paging, lambda row: seller_of(row.definition))


async def lock_seller(tx: Tx, id: str) -> None:
    tx.locking(Lock.SELLER, [id])
    if not await sellers.get(tx, id, lock=True):
        raise NotFound("seller", id)


async def unknown_sellers(tx: Tx, ids: Iterable[str]) -> set[str]:
    wanted = set(ids)
    return wanted - {row.id for row in await sellers.get_all(tx, sorted(wanted))}


async def require_sellers(tx: Tx, field: str, ids: Iterable[str]) -> None:
    if unknown := await unknown_sellers(tx, ids):
        raise Invalid(field, f"there is no seller {min(unknown)!r}")
