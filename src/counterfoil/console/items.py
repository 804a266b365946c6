"""What is for sale: SKUs and their stock."""

from typing import Any

from counterfoil.api.route import UPLOAD_LIMIT
from counterfoil.catalog.definition import Sku
from counterfoil.catalog.skus import get_sku, list_skus, put_sku
from counterfoil.catalog.stock import Stock, adjust_stock, get_stock, list_stock_movements, stock_levels
from counterfoil.console.fields import asset_field, category_field, seller_field
from counterfoil.console.order_column import ORDER, with_orders
from counterfoil.console.pictures import gallery
from counterfoil.kernel.actors import OFFICE, OPERATOR
from counterfoil.kernel.operations import query
from counterfoil.kernel.transaction import Tx
from counterfoil.pages import Facts, Field, Form, Link, List, Screen, Visit, page
from counterfoil.pages.columns import code, money, number, state, text, time, word


@query(OFFICE)
async def read_stock_levels(tx: Tx, ids: list[str]) -> dict[str, Stock]:
    return await stock_levels(tx, ids)


def item_list(visit: Visit, **options: Any) -> List:
    async def with_stock(skus: list[Sku]) -> list[dict[str, Any]]:
        levels = await visit.run(read_stock_levels.of([sku.id for sku in skus if sku.track_stock]))
        return [_row(visit, sku) | dict(levels.get(sku.id, {})) for sku in skus]

    columns = [text("title", link="/skus/{id}"), code("id"), text("seller"), word("kind"), state("state")]
    return List(list_skus, [*columns, money("price"), number("available")], extend=with_stock, **options)


def _row(visit: Visit, sku: Sku) -> dict[str, Any]:
    prices = sku.prices_at(visit.engine.clock())
    currency = visit.tenant.currency if visit.tenant.currency in prices else next(iter(prices))
    standing = "on_sale" if sku.active else "withdrawn"
    return {**dict(sku), "currency": currency, "price": prices[currency], "state": standing}


async def _fields(visit: Visit) -> list[str | Field]:
    return [
        "title kind",
        await seller_field(visit),
        await category_field(visit),
        Field("product", hint="The id of a product that this is a variant of."),
        "active track_stock prices",
        "weight_grams volume_cm3 warehouse available_from available_until min_level min_vip",
        "apple_product_id game_server limits",
        Field("grants", hint="What the buyer's wallets get for each unit."),
        asset_field(visit, "grants.asset"),
        "promotion",
        Field("voucher", label="Voucher terms"),
        await seller_field(visit, "voucher.sellers"),
    ]


@page("/skus", OFFICE)
async def items(visit: Visit) -> Screen:
    filters = ["search", await seller_field(visit), await category_field(visit), "kind active"]
    found = item_list(
        visit, filters=filters, empty="Nothing is for sale yet. Add an item, or import a spreadsheet."
    )
    buttons = [Link("Import", visit.url("/import")), Link("New item", visit.url("/new-sku"), primary=True)]
    return Screen(title="Items and stock", blocks=[found], buttons=buttons)


@page("/new-sku", OPERATOR)
async def new_item(visit: Visit) -> Screen:
    form = Form(
        put_sku,
        ["id", *await _fields(visit)],
        initial={"product": visit.query.get("product")},
        unless_found=get_sku,
        button="Create",
        then=lambda sku: visit.url("/skus/{}", sku.id),
    )
    return Screen(title="New item", blocks=[form])


@page("/skus/{id}", OFFICE, most_bytes=UPLOAD_LIMIT)
async def item(visit: Visit) -> Screen:
    sku = await visit.run(get_sku.of(visit.path["id"]))
    row = _row(visit, sku) | (dict(await visit.run(get_stock.of(sku.id))) if sku.track_stock else {})
    this = {"id": sku.id}
    figures = [money("price"), number("available"), number("reserved", label="In checkouts"), number("sold")]
    adjust = Form(
        adjust_stock,
        [Field("delta", kind="number", hint="A negative number takes units away."), "reason"],
        given=this,
        when=sku.track_stock,
        title="Add stock",
        button="Adjust",
        half=True,
    )
    movements = [
        time("at"),
        text("actor", value=lambda row: visit.who(row["actor"])),
        text("reason", value=lambda row: visit.t.word(row["reason"]) if row["order"] else row["reason"]),
        ORDER,
        number("delta"),
    ]
    return Screen(
        title="Item",
        subject=sku.title,
        blocks=[
            Facts(row, figures, figures=True),
            adjust,
            gallery(visit, "sku", sku.id, sku.pictures),
            Form(put_sku, await _fields(visit), edits=sku, title="Edit", folded=True),
            List(
                list_stock_movements,
                movements,
                given=this,
                extend=with_orders(visit),
                title="Stock movements",
                length=10,
            ),
        ],
    )
