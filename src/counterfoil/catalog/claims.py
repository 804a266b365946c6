"""What buying some SKUs takes from the pools of stock and limits."""

from collections.abc import Iterable

from counterfoil.catalog.definition import Sku
from counterfoil.catalog.limits import limit_claims
from counterfoil.catalog.stock import stock_claim
from counterfoil.kernel.pools import Claim
from counterfoil.kernel.transaction import Tx


def claims_on(
    tx: Tx, customer: str, wanted: Iterable[tuple[Sku, int]]
) -> tuple[list[Claim], list[list[str]]]:
    """The claims, summed by pool so that lines may share one, and the pools that each line draws on."""
    summed: dict[str, Claim] = {}
    drawn_on = []
    for sku, quantity in wanted:
        claims = limit_claims(tx, sku, customer, quantity) if sku.limits else []
        if sku.track_stock:
            claims.append(stock_claim(sku.id, quantity))
        for claim in claims:
            earlier = summed.get(claim.pool)
            summed[claim.pool] = earlier._replace(quantity=earlier.quantity + quantity) if earlier else claim
        drawn_on.append([claim.pool for claim in claims])
    return list(summed.values()), drawn_on
