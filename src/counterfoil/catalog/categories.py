"""The headings that buyers browse by."""

from typing import NamedTuple

from pydantic import Field

from counterfoil.catalog.pictures import require_pictures
from counterfoil.catalog.records import lock_catalog, products, skus
from counterfoil.kernel.actors import OFFICE, OPERATOR
from counterfoil.kernel.errors import Invalid, Refusal
from counterfoil.kernel.operations import command, query
from counterfoil.kernel.paging import Listing, Page, Paging
from counterfoil.kernel.storage import Table
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Count, Id, Input, Name, View


class CategoryRow(NamedTuple):
    id: str
    name: str
    position: int
    picture: str | None


categories = Table("categories", CategoryRow)
categories.index("position", "id")

DISPLAY_ORDER = ("position", "id")

_LIST = Listing(categories, by=DISPLAY_ORDER, ascending=True)
_A_PRODUCT = products.select(products.matches("category"), limit=1)
_A_SKU = skus.select(skus.matches("category"), limit=1)


class CategoryDefinition(Input):
    name: Name
    position: Count = Field(default=0, description="Lower ones are listed first.")
    picture: Id | None = None


class Category(View):
    id: str
    name: str
    position: int
    picture: str | None


@command(OPERATOR)
async def put_category(tx: Tx, id: Id, definition: CategoryDefinition) -> Category:
    """Create or replace a category."""
    await require_pictures(tx, "picture", [definition.picture])
    row = CategoryRow(id, **dict(definition))
    await categories.save(tx, [row])
    return Category.of(row)


@query(OFFICE)
async def get_category(tx: Tx, id: Id) -> Category:
    """Read a category."""
    row = await categories.require(tx, "category", id)
    return Category.of(row)


@query(OFFICE)
async def list_categories(tx: Tx, paging: Paging) -> Page[Category]:
    """List categories by position, empty ones too."""
    return await _LIST.page(tx, paging, Category.of)


@command(OPERATOR)
async def delete_category(tx: Tx, id: Id) -> Category:
    """Delete a category that no product or SKU is in."""
    await lock_catalog(tx)
    category = await get_category(tx, id)
    if product := await tx.first(_A_PRODUCT, category=id):
        raise Refusal("in_use", f"The product {product.id!r} is in this category.", product=product.id)
    if sku := await tx.first(_A_SKU, category=id):
        raise Refusal("in_use", f"The SKU {sku.id!r} is in this category.", sku=sku.id)
    await categories.remove(tx, id)
    return category


async def require_category(tx: Tx, id: str | None) -> None:
    if id is not None and not await categories.get(tx, id):
        raise Invalid("category", f"there is no category {id!r}; create it first")
