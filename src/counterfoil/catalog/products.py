"""A product groups SKUs, such as a shirt's sizes, and lends them its pictures and category."""

from counterfoil.catalog.categories import require_category
from counterfoil.catalog.definition import Product, ProductDefinition
from counterfoil.catalog.pictures import require_pictures
from counterfoil.catalog.records import (
    MOST_SKUS_IN_A_PRODUCT,
    ProductRow,
    SkuRow,
    lock_catalog,
    product_of,
    products,
    save_skus,
    sku_of,
    skus,
)
from counterfoil.kernel.actors import OFFICE, OPERATOR
from counterfoil.kernel.errors import Invalid, Refusal
from counterfoil.kernel.operations import command, query
from counterfoil.kernel.paging import Listing, Page, Paging
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Id

_LIST = Listing(products, "category", ascending=True)
_MEMBERS = skus.select(skus.matches("product"))


class ProductFilter(Paging):
    category: Id | None = None


@command(OPERATOR)
async def put_product(tx: Tx, id: Id, definition: ProductDefinition) -> Product:
    """Create or replace a product. A SKU joins it by naming it."""
    await lock_catalog(tx)
    await require_category(tx, definition.category)
    await require_pictures(tx, "pictures", definition.pictures)
    product = Product(id=id, **dict(definition))
    await products.save(
        tx, [ProductRow(id, product.category, product.model_dump_json(exclude_defaults=True))]
    )
    members = {row.id: row for row in await tx.all(_MEMBERS, product=id)}
    rows = [SkuRow.of(sku_of(row.definition), row.number, product) for row in members.values()]
    await save_skus(tx, [row for row in rows if row != members[row.id]], members)
    return product


@query(OFFICE)
async def get_product(tx: Tx, id: Id) -> Product:
    """Read a product. Its SKUs are listed by `GET /v1/skus?product=`."""
    row = await products.require(tx, "product", id)
    return product_of(row)


@query(OFFICE)
async def list_products(tx: Tx, filter: ProductFilter) -> Page[Product]:
    """List products by id."""
    return await _LIST.page(tx, filter, product_of)


@command(OPERATOR)
async def delete_product(tx: Tx, id: Id) -> Product:
    """Delete a product that has no SKUs."""
    await lock_catalog(tx)
    product = await get_product(tx, id)
    if member := await tx.first(_MEMBERS, product=id):
        raise Refusal("in_use", f"The SKU {member.id!r} belongs to this product.", sku=member.id)
    await products.remove(tx, id)
    return product


async def require_product(tx: Tx, id: str, joining: bool) -> Product:
    row = await products.get(tx, id)
    if row is None:
        raise Invalid("product", f"there is no product {id!r}; create it first")
    if joining and len(await tx.all(_MEMBERS, product=id)) >= MOST_SKUS_IN_A_PRODUCT:
        detail = f"A product has at most {MOST_SKUS_IN_A_PRODUCT} SKUs."
        raise Refusal("limit_exceeded", detail, product=id, limit=MOST_SKUS_IN_A_PRODUCT)
    return product_of(row)
