"""Loads a price list from a spreadsheet, all or nothing."""

import asyncio
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa
from pydantic import Field, TypeAdapter, ValidationError

from counterfoil.catalog.definition import Product, Sku
from counterfoil.catalog.records import SkuRow, lock_catalog, products_named, save_skus, sku_of, skus
from counterfoil.catalog.stock import change_stock, stock_levels, stock_pool
from counterfoil.kernel import pools
from counterfoil.kernel.actors import OPERATOR
from counterfoil.kernel.engine import Caller
from counterfoil.kernel.money import CURRENCIES
from counterfoil.kernel.operations import command, flow, query
from counterfoil.kernel.storage import Statement, among
from counterfoil.kernel.tenants import Tenant
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Amount, Count, Id, Input, Name, View
from counterfoil.sellers.sellers import unknown_sellers
from counterfoil.sheets import Column, Sheet, read_sheet

T = TypeVar("T")

STEP = 5000
"""Rows worked on at once, which bounds the memory that an import needs beyond its file's."""

COLUMNS = (
    Column(
        "sku",
        ("sku", "sku id", "code", "item code", "商品编码", "商品编号", "编码", "编号", "货号", "SKU编码"),
        "id",
    ),
    Column("title", ("title", "name", "product name", "商品名称", "名称", "品名", "标题", "商品"), "text"),
    Column("price", ("price", "unit price", "价格", "单价", "售价", "销售价"), "amount"),
    Column("stock", ("stock", "quantity", "qty", "库存", "库存数量", "数量"), "integer", required=False),
    Column(
        "seller", ("seller", "seller id", "商家", "卖家", "商户", "商家编号", "店铺"), "id", required=False
    ),
)

_NUMBERS = Statement[tuple[str, int]](
    sa.select(skus.c.id, skus.c.number).where(skus.mine, among(skus.c.id, "ids"))
)


class ImportOptions(Input):
    dry_run: bool = False
    set_stock: bool = Field(
        default=False, description="Also set the units on hand of SKUs that exist already."
    )


class Item(NamedTuple):
    """A tuple, since 100,000 models would take 100 MB more."""

    sku: Id
    title: Name
    price: Amount
    stock: Count | None
    seller: Id | None


class ImportReport(View):
    created: int
    updated: int
    unchanged: int
    stock_set: int
    stock_kept: int
    """SKUs that exist already, whose stock in the file was not applied."""
    dry_run: bool


@flow(OPERATOR)
async def import_catalog(caller: Caller, options: ImportOptions, file: bytes) -> ImportReport:
    """Create and update SKUs from a spreadsheet with the columns sku, title, price, stock and seller."""
    sheet, items = await asyncio.to_thread(_read, file, caller.actor.tenant)
    unknown = await caller.run(
        check_sellers.of(sorted({item.seller for item in items.values() if item.seller}))
    )
    for number, item in items.items():
        if item.seller in unknown:
            sheet.reject(number, "seller", f"there is no seller {item.seller!r}; create it first")
    sheet.check()
    del sheet  # Its cells would otherwise stay in memory through the whole load.
    if options.dry_run:
        return await caller.run(preview_catalog.of(options, list(items.values())))
    return await caller.run(load_catalog.of(options, list(items.values())), caller.key)


@query(OPERATOR)
async def check_sellers(tx: Tx, ids: list[str]) -> set[str]:
    return await unknown_sellers(tx, ids)


@query(OPERATOR, bulk=True)
async def preview_catalog(tx: Tx, options: ImportOptions, items: list[Item]) -> ImportReport:
    return (await _define(tx, options, items, last_number=0, saving=False))[0]


@command(OPERATOR, bulk=True)
async def load_catalog(tx: Tx, options: ImportOptions, items: list[Item]) -> ImportReport:
    report, stock = await _define(tx, options, items, await lock_catalog(tx), saving=True)
    # SKUs were numbered in the file's order, but pools are locked by name.
    for step in _steps(sorted(stock)):
        deltas = {sku: stock[sku] for sku in step}
        if options.set_stock:
            await pools.lock(tx, map(stock_pool, step))
            # Reserved units are still on the shelf, so a count includes them.
            for sku, level in (await stock_levels(tx, step)).items():
                deltas[sku] = max(stock[sku] - level.reserved, 0) - level.available
        await change_stock(tx, deltas, "import")
        await tx.write_deferred()  # Only movements are waiting: no event, which webhooks must see first.
    return report


def _read(file: bytes, tenant: Tenant) -> tuple[Sheet, dict[int, Item]]:
    sheet = read_sheet(file, COLUMNS, CURRENCIES[tenant.currency], currency=tenant.currency)
    sheet.require_rows()
    items: dict[int, Item] = {}
    validate = TypeAdapter(Item).validate_python
    for row in sheet.rows:
        cells = {name: row.text(name) for name in ("sku", "title", "seller")}
        try:
            item = validate(cells | {name: row.integer(name) for name in ("price", "stock")})
        except ValidationError as error:
            for found in error.errors():
                sheet.reject(row.number, str(found["loc"][0]), found["msg"])
            continue
        sheet.require_unique(row.number, "sku", item.sku)
        items[row.number] = item
    return sheet, items


async def _define(
    tx: Tx, options: ImportOptions, items: list[Item], last_number: int, saving: bool
) -> tuple[ImportReport, dict[str, int]]:
    """Also answers the stock to set, by SKU."""
    numbers, created, changed = count(last_number + 1), 0, 0
    stock: dict[str, int] = {}
    for step in _steps(await _by_number(tx, items)):
        known = {row.id: row for row in await skus.get_all(tx, [item.sku for item in step])}
        products = await products_named(tx, [row.product for row in known.values()])
        rows = await asyncio.to_thread(_changed_rows, tx.tenant, step, known, products, numbers)
        if saving:
            await save_skus(tx, rows, known, bulk=True)
        created, changed = created + len(step) - len(known), changed + len(rows)
        for item in step:
            if item.stock is not None and (options.set_stock or item.sku not in known):
                stock[item.sku] = item.stock
    report = ImportReport(
        created=created,
        updated=changed - created,
        unchanged=len(items) - changed,
        stock_set=len(stock),
        stock_kept=sum(item.stock is not None for item in items) - len(stock),
        dry_run=options.dry_run,
    )
    return report, stock


async def _by_number(tx: Tx, items: list[Item]) -> list[Item]:
    """Then a step touches few blocks of the search index. New SKUs come last, in the file's order."""
    numbers: dict[str, int] = {}
    for step in _steps(items):
        numbers.update(await tx.all(_NUMBERS, ids=[item.sku for item in step]))
    return sorted(items, key=lambda item: numbers.get(item.sku, pools.NEVER))


def _steps(whole: list[T]) -> Iterator[list[T]]:
    return (whole[start : start + STEP] for start in range(0, len(whole), STEP))


def _changed_rows(
    tenant: Tenant,
    items: list[Item],
    known: dict[str, SkuRow],
    products: dict[str | None, Product],
    numbers: Iterator[int],
) -> list[SkuRow]:
    rows = []
    for item in items:
        old = known.get(item.sku)
        kept: dict[str, Any] = dict(sku_of(old.definition)) if old else {"id": item.sku, "prices": {}}
        changes = {"title": item.title, "prices": kept["prices"] | {tenant.currency: item.price}}
        sku = Sku.model_validate(kept | changes | ({"seller": item.seller} if item.seller else {}))
        row = SkuRow.of(sku, old.number if old else next(numbers), products.get(sku.product))
        if row != old:
            rows.append(row)
    return rows
