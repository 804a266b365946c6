"""Keeps an Apple transaction's order equal to the share of it that Apple has not refunded.

When that share changes, the order is refunded whole and a new one is made for whatever stands. So prorated
refunds and reversals need no arithmetic of their own in grants, earnings, stock or limits.
"""

from counterfoil.access.customers import CustomerRow
from counterfoil.catalog.definition import Grant, Sku
from counterfoil.catalog.records import skus
from counterfoil.catalog.skus import find_offers
from counterfoil.catalog.stock import STOCK
from counterfoil.checkout.basket import Basket, Item, Parcel
from counterfoil.checkout.pricing import price
from counterfoil.checkout.quote import PackageKind, Quote, QuotedLine
from counterfoil.checkout.request import claims_for
from counterfoil.delivery.deliveries import deliveries
from counterfoil.kernel import pools
from counterfoil.kernel.alerts import raise_alert
from counterfoil.kernel.errors import Refusal
from counterfoil.kernel.events import emit
from counterfoil.kernel.money import CURRENCIES
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import json_text
from counterfoil.orders.from_quote import Remarks, new_sale
from counterfoil.orders.fulfil import become_paid
from counterfoil.orders.refund import give_refund
from counterfoil.orders.refund_parts import refundable
from counterfoil.orders.sale import open_sale
from counterfoil.payments.apple_records import AppleRow
from counterfoil.providers import WHOLE

_SOLD_AS = skus.select(skus.matches("apple_product_id"), order_by=())


async def match_order(tx: Tx, row: AppleRow, buyer: CustomerRow) -> AppleRow:
    quote = Quote.thawed(row.quote) if row.quote else await _quote(tx, row, buyer)
    await pools.lock(tx, quote.lines[0].pools)
    if row.order_id:
        await _take_back(tx, row.order_id)
        change = "apple.refunded" if row.refunded_share else "apple.refund_reversed"
        emit(tx, change, row.id, order=row.order_id, customer=buyer.id, refunded_share=row.refunded_share)
    row = row._replace(quote=json_text(quote), order_share=row.refunded_share, kept=0)
    if row.refunded_share == WHOLE:
        return row
    if row.order_id and await _may_have_been_delivered(tx, row.order_id):
        quote.packages[0].kind = "virtual"
        quote.lines[0].pools = [pool for pool in quote.lines[0].pools if not pool.startswith(STOCK)]
        row = row._replace(quote=json_text(quote))
    _reduce(quote, WHOLE - row.refunded_share)
    return row._replace(order_id=await _deliver(tx, row, buyer, quote), kept=quote.total)


async def _quote(tx: Tx, row: AppleRow, buyer: CustomerRow) -> Quote:
    """At Apple's price. It is too late to say no, so what would have refused it raises an alert."""
    offers = await find_offers(
        tx, [sku.id for sku in await tx.all(_SOLD_AS, apple_product_id=row.product_id)]
    )
    fitting = [offer for offer in offers.values() if offer.sku.kind == "virtual"]
    if not fitting:
        raise Refusal("unknown_apple_product", row.product_id)
    sku, seller = min(fitting, key=lambda offer: (bool(offer.sku.hidden_from(buyer, tx.now)), offer.sku.id))
    currency, amount = _charged(tx, row, sku)
    kind: PackageKind = "game_server" if sku.game_server else "virtual"
    item = Item(sku, {}, row.quantity, -(-amount // row.quantity))
    basket = Basket(tx.tenant, tx.now, currency, [item], [Parcel(seller, None, kind, [0])], None)
    quote = price(basket)
    _charge(quote, amount)
    claims = claims_for(tx, buyer, basket, quote)
    await pools.lock(tx, [claim.pool for claim in claims])
    room = await pools.room(tx, {claim.pool: claim.cap for claim in claims})
    objections = [claim.refuse(room[claim.pool]).code for claim in claims if room[claim.pool] < row.quantity]
    if hidden := sku.hidden_from(buyer, tx.now):
        objections.append(hidden)
    if objections:
        message = f"{sku.id!r} was paid through Apple and delivered, despite: {', '.join(objections)}."
        raise_alert(tx, "apple_delivered_anyway", row.id, message, customer=buyer.id, reasons=objections)
    return quote


def _charged(tx: Tx, row: AppleRow, sku: Sku) -> tuple[str, int]:
    """Old transactions name no price, and are booked at ours."""
    if row.amount is not None and row.currency in CURRENCIES:
        return row.currency, row.amount
    return tx.tenant.currency, sku.prices_at(tx.now).get(tx.tenant.currency, 0) * row.quantity


def _charge(quote: Quote, amount: int) -> None:
    (line,) = quote.lines
    line.commission = line.commission * amount // (line.total or 1)
    quote.discount = line.discount = quote.subtotal - amount


def _reduce(quote: Quote, share: int) -> None:
    (line,) = quote.lines
    _charge(quote, quote.total * share // WHOLE)
    amounts = [(grant.asset, grant.amount * share // WHOLE) for grant in line.grants]
    line.grants = [Grant(asset=asset, amount=amount) for asset, amount in amounts if amount]


async def _may_have_been_delivered(tx: Tx, order: str) -> bool:
    """Then the order that replaces it must not ask the game server again."""
    delivery = await deliveries.get(tx, order)
    if delivery is None or delivery.state == "cancelled":
        return False
    if delivery.state != "delivered":
        message = "An Apple order was replaced while its delivery was in doubt. Check that the buyer has it."
        raise_alert(tx, "apple_delivery_in_doubt", order, message, order=order)
    return True


async def _take_back(tx: Tx, order: str) -> None:
    sale = await open_sale(tx, order)
    if (parts := refundable(sale)).units:
        await give_refund(tx, sale, parts, "refunded by Apple", forced=True)
        await sale.save(tx)


async def _deliver(tx: Tx, row: AppleRow, buyer: CustomerRow, quote: Quote) -> str:
    id = tx.ids.new("ord")
    await _take_pools(tx, id, quote.lines[0])
    metadata = {"apple_transaction": row.id} | ({"replaces": row.order_id} if row.order_id else {})
    sale = new_sale(tx, id, id, buyer, quote, Remarks(metadata=metadata), [])
    sale.note(tx, "order.placed", total=quote.total, currency=quote.currency)
    if quote.total:
        transaction = f"{row.id}/{id}" if row.order_id else row.id
        await sale.tab.collect(
            tx, "apple", quote.total, transaction_id=transaction, handle=row.id, sandbox=row.sandbox
        )
    await become_paid(tx, sale, buyer)
    await sale.save(tx)
    return id


async def _take_pools(tx: Tx, order: str, line: QuotedLine) -> None:
    """It counts against limits even beyond them. Stock can't go below zero, so a shortage takes none."""
    caps = {pool: None if pool.startswith(STOCK) else pools.NEVER for pool in line.pools}
    room = await pools.room(tx, caps)
    line.pools = [pool for pool in line.pools if room[pool] >= line.quantity]
    short = Refusal("out_of_stock", f"Too few of {line.sku!r} are left.")
    claims = [pools.Claim(pool, line.quantity, lambda left: short, caps[pool]) for pool in line.pools]
    await pools.take(tx, order, claims, "order")
