"""What arranges the catalogue: products with their variants, categories, and game currencies."""

from counterfoil.api.route import UPLOAD_LIMIT
from counterfoil.catalog import categories, products
from counterfoil.console.fields import category_field
from counterfoil.console.items import item_list
from counterfoil.console.pictures import gallery
from counterfoil.kernel import assets
from counterfoil.kernel.actors import OFFICE
from counterfoil.pages import Field, Form, Link, List, Screen, Visit, page
from counterfoil.pages.columns import code, number, text


async def _fields(visit: Visit) -> list[str | Field]:
    return ["title", await category_field(visit), Field("description", kind="long")]


@page("/products", OFFICE)
async def product_list(visit: Visit) -> Screen:
    found = List(
        products.list_products,
        [text("title", link="/products/{id}"), code("id"), text("category")],
        filters=[await category_field(visit)],
        empty="No products yet. A product groups items that are variants of one thing, such as sizes.",
    )
    new = Form(
        products.put_product,
        ["id", *await _fields(visit)],
        unless_found=products.get_product,
        title="New product",
        button="Create",
        then=lambda product: visit.url("/products/{}", product.id),
        folded=True,
    )
    return Screen(title="Products", blocks=[found, new])


@page("/products/{id}", OFFICE, most_bytes=UPLOAD_LIMIT)
async def product(visit: Visit) -> Screen:
    product = await visit.run(products.get_product.of(visit.path["id"]))
    return Screen(
        title="Product",
        subject=product.title,
        blocks=[
            item_list(visit, given={"product": product.id}, title="Variants"),
            Form(products.put_product, await _fields(visit), edits=product, title="Edit", half=True),
            gallery(visit, "product", product.id, product.pictures),
        ],
        buttons=[Link("New item", visit.url("/new-sku", product=product.id))],
    )


@page("/categories", OFFICE)
async def category_list(visit: Visit) -> Screen:
    delete = Form(
        categories.delete_category,
        carry=lambda category: {"id": category.id},
        button="Delete",
        confirm="Delete this?",
        danger=True,
    )
    found = List(
        categories.list_categories,
        [text("name", link="/categories/{id}"), code("id"), number("position")],
        actions=[delete],
        empty="No categories yet. They are the storefront's shelves.",
    )
    new = Form(
        categories.put_category,
        "id name position",
        unless_found=categories.get_category,
        title="New category",
        button="Create",
    )
    return Screen(title="Categories", blocks=[found, new])


@page("/categories/{id}", OFFICE)
async def category(visit: Visit) -> Screen:
    category = await visit.run(categories.get_category.of(visit.path["id"]))
    edit = Form(categories.put_category, "name position", edits=category, title="Edit")
    items = item_list(visit, given={"category": category.id}, title="Items")
    return Screen(title="Category", subject=category.name, blocks=[edit, items])


@page("/assets", OFFICE)
async def asset_list(visit: Visit) -> Screen:
    found = List(
        assets.list_assets,
        [text("name"), code("code"), number("decimals")],
        empty="None yet. Gems, points and game items are kept in wallets, like money.",
    )
    put = Form(assets.put_asset, "code name decimals", title="Add or rename")
    return Screen(title="Game currencies", blocks=[found, put])
