"""Defining and finding SKUs."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import sqlalchemy as sa

from counterfoil.catalog.categories import require_category
from counterfoil.catalog.definition import Sku, SkuDefinition
from counterfoil.catalog.pictures import require_pictures
from counterfoil.catalog.products import require_product
from counterfoil.catalog.records import SkuRow, lock_catalog, save_skus, sku_of, skus
from counterfoil.catalog.search import CatalogFilter, find_page
from counterfoil.kernel.actors import OFFICE, OPERATOR
from counterfoil.kernel.assets import require_assets
from counterfoil.kernel.errors import NotFound
from counterfoil.kernel.operations import command, query
from counterfoil.kernel.paging import Listing, Page
from counterfoil.kernel.storage import Statement, among
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Id
from counterfoil.sellers.sellers import Seller, require_sellers, seller_of, sellers

Found = TypeVar("Found")


class Offer(NamedTuple):
    sku: Sku
    seller: Seller


_LIST = Listing(skus, "seller", "product", "category", ascending=True)
_wanted = sa.select(skus.c.definition).where(skus.mine, among(skus.c.id, "ids"))
_SKUS = Statement(_wanted, sku_of)
_OFFERS = Statement(
    _wanted.add_columns(
        sa.select(sellers.c.definition).where(sellers.mine, sellers.c.id == skus.c.seller).scalar_subquery()
    ),
    lambda sku, seller: Offer(sku_of(sku), seller_of(seller)),
)


class SkuFilter(CatalogFilter):
    active: bool | None = None


@command(OPERATOR)
async def put_sku(tx: Tx, id: Id, definition: SkuDefinition) -> Sku:
    """Create or replace a SKU. Its stock is left alone."""
    await require_sellers(tx, "seller", [definition.seller])
    await require_sellers(tx, "voucher.sellers", (definition.voucher and definition.voucher.sellers) or [])
    await require_assets(tx, "prices", definition.prices)
    await require_assets(tx, "grants", [grant.asset for grant in definition.grants])
    await require_pictures(tx, "pictures", definition.pictures)
    last_number = await lock_catalog(tx)
    await require_category(tx, definition.category)
    sku, old, product = Sku(id=id, **dict(definition)), await skus.get(tx, id), None
    if sku.product:
        product = await require_product(tx, sku.product, joining=not old or old.product != sku.product)
    row = SkuRow.of(sku, old.number if old else last_number + 1, product)
    await save_skus(tx, [row], {id: old} if old else {})
    return sku


@query(OFFICE)
async def get_sku(tx: Tx, id: Id) -> Sku:
    """Read a SKU."""
    row = await skus.require(tx, "sku", id)
    return sku_of(row.definition)


@query(OFFICE)
async def list_skus(tx: Tx, filter: SkuFilter) -> Page[Sku]:
    """List SKUs, withdrawn ones too: by id, or oldest first with search, kind, currency or active."""
    if filter.words or filter.kind or filter.currency or filter.active is not None:
        rows, cursor = await find_page(tx, filter, filter.active)
    else:
        rows, cursor = await _LIST.rows(tx, filter)
    return Page(data=[sku_of(row.definition) for row in rows], next_cursor=cursor)


async def find_skus(tx: Tx, ids: Iterable[str]) -> dict[str, Sku]:
    wanted = set(ids)
    return _all_found(
        wanted, {sku.id: sku for sku in await tx.all(_SKUS, ids=sorted(wanted))} if wanted else {}
    )


async def find_offers(tx: Tx, ids: Iterable[str]) -> dict[str, Offer]:
    wanted = set(ids)
    return _all_found(wanted, {offer.sku.id: offer for offer in await tx.all(_OFFERS, ids=sorted(wanted))})


def _all_found(wanted: set[str], found: dict[str, Found]) -> dict[str, Found]:
    if len(found) < len(wanted):
        raise NotFound("sku", min(wanted - found.keys()))
    return found
