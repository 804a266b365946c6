"""The shelves, the game shop and one item."""

from counterfoil.carts.operations import add_to_cart
from counterfoil.catalog.search import CatalogFilter
from counterfoil.kernel.errors import NotFound
from counterfoil.kernel.paging import Page, Paging
from counterfoil.orders.place import purchase
from counterfoil.pages import Custom, Form, Screen, Visit, page
from counterfoil.shop.directory import get_shop_seller, list_shop_categories, list_shop_sellers
from counterfoil.shop.items import ShopItem
from counterfoil.shop.listing import get_shop_item, get_shop_product, list_shop
from counterfoil.storefront.paying import Bill, after_ordering, ways_to_pay
from counterfoil.storefront.visitors import asked, become_guest, browse, source_of
from counterfoil.wallets.balances import list_wallets

SHELF = 24
MOST_TRIES = 4


async def shelf(visit: Visit, **filters: object) -> Page[ShopItem]:
    """The listing may answer an empty page with a cursor, which would look like an empty shop."""
    cursor = visit.query.get("after")
    for _ in range(MOST_TRIES):
        wanted = asked(CatalogFilter, **{"limit": SHELF, "cursor": cursor} | filters)
        found = await browse(visit, list_shop.of(wanted))
        if found.data or not (cursor := found.next_cursor):
            break
    return found


@page("/", None)
async def shop(visit: Visit) -> Screen:
    filters = {name: visit.query.get(name, "").strip() for name in ("search", "category", "seller")}
    context = {
        "shelf": await shelf(visit, **filters),
        "filtered": any(filters.values()),
        "categories": (await browse(visit, list_shop_categories.of(Paging()))).data,
        "sellers": (await browse(visit, list_shop_sellers.of(Paging()))).data,
        "seller": await browse(visit, get_shop_seller.of(filters["seller"])) if filters["seller"] else None,
    }
    return Screen(title="Shop", blocks=[Custom("shop.html", context, bare=True)])


@page("/game", None)
async def game(visit: Visit) -> Screen:
    found = await shelf(visit, kind="virtual")
    wallets = (await visit.run(list_wallets.of(Paging()))).data if visit.actor.customer else []
    context = {
        "items": [item for item in found.data if not tops_up(visit, item)],
        "cursor": found.next_cursor,
        "wallets": [wallet for wallet in wallets if wallet.asset != visit.tenant.currency],
    }
    return Screen(title="Game shop", blocks=[Custom("game.html", context, bare=True)])


def tops_up(visit: Visit, item: ShopItem) -> bool:
    return any(grant.asset == visit.tenant.currency for grant in item.grants)


@page("/items/{id}", None)
async def item_page(visit: Visit) -> Screen:
    try:
        item = await browse(visit, get_shop_item.of(visit.path["id"]))
    except NotFound:
        return Screen(title="This item is not on sale", layout="problem.html", status=404)
    if visit.posted.get("_form") == add_to_cart.name:
        await become_guest(visit)
    add = Form(add_to_cart, "lines", done="Added to your cart.", then=lambda _: visit.url("/cart"))
    buy = Form(
        purchase,
        "payment",
        given={"sku": item.id, "quantity": 1, "currency": item.currency, "source": source_of(visit)},
        carry={"expected_total": item.price},
        asset=item.currency,
        done="",
        then=lambda order: after_ordering(visit, order.id, order.payment.action),
    )
    direct = item.kind == "virtual" and visit.actor.customer
    context = {
        "item": item,
        "product": await browse(visit, get_shop_product.of(item.product)) if item.product else None,
        "ways": direct and await ways_to_pay(visit, Bill(item.currency, item.price, item.wallet_allowed)),
    }
    return Screen(title="", subject=item.title, blocks=[Custom("item.html", context, [add, buy], bare=True)])
