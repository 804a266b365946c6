"""The ways to pay that a page offers. The command decides whether the chosen one may be used."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from counterfoil.checkout.checkouts import find_checkout
from counterfoil.checkout.quote import Quote
from counterfoil.config import Config
from counterfoil.kernel.actors import BUYER
from counterfoil.kernel.money import CURRENCIES
from counterfoil.kernel.operations import query
from counterfoil.kernel.transaction import Tx
from counterfoil.orders.sale import read_sale
from counterfoil.pages import Visit
from counterfoil.payments.gateways import limits_for, list_payment_methods
from counterfoil.wallets.balances import get_wallet


class Bill(NamedTuple):
    currency: str
    due: int
    wallet_allowed: bool


@dataclass(frozen=True)
class Ways:
    currency: str
    due: int
    balance: int | None
    """None where the wallet can't be used."""
    others: list[str]
    return_url: str

    @property
    def wallet_covers(self) -> bool:
        return self.balance is not None and self.balance >= self.due


@query(BUYER)
async def read_checkout_bill(tx: Tx, id: str) -> Bill:
    quote = Quote.thawed((await find_checkout(tx, id)).quote)
    return Bill(quote.currency, quote.total, not quote.sells_money)


@query(BUYER)
async def read_order_bill(tx: Tx, id: str) -> Bill:
    sale = await read_sale(tx, id)
    return Bill(sale.order.currency, sale.due, not sale.particulars.sells_money)


async def ways_to_pay(visit: Visit, bill: Bill) -> Ways:
    currency, due, wallet_allowed = bill
    methods = (await visit.run(list_payment_methods.of())).data if currency in CURRENCIES else []
    balance = (await visit.run(get_wallet.of(currency))).balance if wallet_allowed or not due else None
    others = [
        each.method
        for each in methods
        if each.method == "offline"
        or (each.method != "wallet" and currency in limits_for(visit.engine, each.method).currencies)
    ]
    back = visit.engine.part(Config).public_url.rstrip("/") + visit.url("/orders")
    return Ways(currency, due, balance, others, back)


def after_ordering(visit: Visit, order: str, action: dict[str, Any] | None) -> str:
    """A form may lead only to this site, so the order's page links to a provider's."""
    url = str((action or {}).get("url", ""))
    return url if url.startswith(visit.url("/")) else visit.url("/orders/{}", order)
