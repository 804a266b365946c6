"""Turns a checkout request into a quote and the claims that it makes on pools."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from counterfoil.access.addresses import saved_address
from counterfoil.access.customers import CustomerRow
from counterfoil.carts.rules import MOST_LINES, Line, Wish, Wishes
from counterfoil.carts.store import own_cart, read_cart
from counterfoil.catalog.claims import claims_on
from counterfoil.catalog.skus import find_offers
from counterfoil.checkout.basket import Basket, Handover, fill_basket
from counterfoil.checkout.pricing import price
from counterfoil.checkout.quote import Quote
from counterfoil.coupons.standing import guessed_standings
from counterfoil.freight.address import Address
from counterfoil.kernel.errors import Refusal
from counterfoil.kernel.pools import Claim
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Id, Input, Text

MOST_COUPONS = 10
"""Every combination across groups is priced to find the best, and ten codes make at most 36."""


class BasketRequest(Input):
    lines: Wishes | None = Field(default=None, description="Without it, the cart's selected lines.")
    address: Address | None = None
    address_id: Id | None = Field(default=None, description="One from the address book, or `default`.")
    handover: Annotated[dict[Id, Handover], Field(max_length=MOST_LINES)] = Field(
        default_factory=dict, description="By seller. Otherwise goods are delivered if there is an address."
    )
    currency: Id | None = None

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if self.address and self.address_id:
            raise ValueError("give address or address_id, not both")
        return self


class CheckoutRequest(BasketRequest):
    coupons: Annotated[list[Annotated[Text, Field(max_length=200)]], Field(max_length=MOST_COUPONS)] = Field(
        default_factory=list
    )
    source: Id | None = Field(default=None, description="Where the buyer came from, for the funnel.")


async def basket_for(
    tx: Tx, buyer: CustomerRow, request: BasketRequest, final_prices: bool = True
) -> tuple[Basket, dict[str, int]]:
    """Also answers the quantities that came from the cart, by line id."""
    selected = (
        [] if request.lines else [line for line in (await read_cart(tx, own_cart(tx))).lines if line.selected]
    )
    wishes: Sequence[Wish | Line] = request.lines or selected
    if not wishes:
        raise Refusal("empty_cart", "The cart has no selected lines.")
    address = await saved_address(tx, request.address_id) if request.address_id else request.address
    offers = await find_offers(tx, [wish.sku for wish in wishes])
    basket = fill_basket(
        tx.tenant, tx.now, buyer, wishes, offers, request.currency, address, request.handover, final_prices
    )
    return basket, {line.id: line.quantity for line in selected}


async def quote_for(tx: Tx, buyer: CustomerRow, request: CheckoutRequest) -> tuple[Quote, list[Claim]]:
    basket, from_cart = await basket_for(tx, buyer, request)
    quote = price(basket, await guessed_standings(tx, request.coupons))
    quote.from_cart, quote.source = from_cart, request.source
    return quote, claims_for(tx, buyer, basket, quote)


def claims_for(tx: Tx, buyer: CustomerRow, basket: Basket, quote: Quote) -> list[Claim]:
    """Also notes on each line the pools that it draws on."""
    claims, drawn_on = claims_on(tx, buyer.id, [(item.sku, item.quantity) for item in basket.items])
    for line, ids in zip(quote.lines, drawn_on, strict=True):
        line.pools = ids
    return claims
