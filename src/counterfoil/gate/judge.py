"""What a request wants, and the database's word, by reading alone, on whether it is hopeless."""

from collections import Counter

from counterfoil.access.customers import find_customer
from counterfoil.carts.rules import Line, Wish
from counterfoil.carts.store import own_cart, read_cart
from counterfoil.catalog.claims import claims_on
from counterfoil.catalog.skus import find_skus
from counterfoil.catalog.stock import checkout_holder
from counterfoil.checkout.request import CheckoutRequest, quote_for
from counterfoil.kernel import pools
from counterfoil.kernel.actors import SYSTEM
from counterfoil.kernel.answers import requests
from counterfoil.kernel.errors import Refusal
from counterfoil.kernel.operations import query
from counterfoil.kernel.pools import Claim
from counterfoil.kernel.settings import refuse_if_paused
from counterfoil.kernel.transaction import Tx

MOST_SKUS = 20
"""A larger basket is no part of a rush, and goes straight to the database."""


@query(SYSTEM)
async def selected_cart_lines(tx: Tx) -> list[Line]:
    return [line for line in (await read_cart(tx, own_cart(tx))).lines if line.selected]


async def likely_claims(tx: Tx, wishes: list[Wish] | list[Line]) -> list[Claim]:
    """Without pricing the basket or asking whether it is on sale."""
    demand: Counter[str] = Counter()
    for wish in wishes:
        demand[wish.sku] += wish.quantity
    found = await find_skus(tx, demand if len(demand) <= MOST_SKUS else [])
    return claims_on(tx, tx.buyer, [(sku, demand[id]) for id, sku in found.items()])[0]


async def room_for(tx: Tx, claims: list[Claim]) -> dict[str, int]:
    return await pools.room(tx, {claim.pool: claim.cap for claim in claims})


@query(SYSTEM)
async def find_shortage(
    tx: Tx, request: CheckoutRequest, expected_total: int | None, key: str | None
) -> Refusal | None:
    """The very refusal that the command would give over stock or a limit. None if it might say anything else.

    It is one snapshot, so a purchase that took the last unit is seen together with its key.
    """
    if key and await requests.get(tx, tx.actor.scope, key):
        return None
    refuse_if_paused(tx.tenant, "trading")
    buyer = await find_customer(tx, tx.buyer)
    # Coupons change no claim, and trying one here would count a wrong guess twice.
    quote, claims = await quote_for(tx, buyer, request.model_copy(update={"coupons": []}))
    if not buyer.active or expected_total not in (None, quote.total):
        return None
    room = await room_for(tx, claims)
    short = next((claim for claim in claims if room[claim.pool] < claim.quantity), None)
    if short is None or short.pool in await pools.held_by(tx, checkout_holder(buyer.id)):
        return None
    return short.refuse(room[short.pool])
