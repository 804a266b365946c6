"""Orders account for every unit of stock, limit and coupon that is in use, and for everything granted."""

from collections import Counter

import sqlalchemy as sa

from counterfoil.catalog.stock import STOCK
from counterfoil.kernel.audit import MOST_BREACHES, Check, in_steps
from counterfoil.kernel.ledger import entries
from counterfoil.kernel.pools import movements
from counterfoil.kernel.storage import Statement, starts_with, total
from counterfoil.kernel.sums import split, whole
from counterfoil.kernel.transaction import Tx
from counterfoil.orders.contents import read_contents
from counterfoil.orders.records import Particulars, orders
from counterfoil.wallets.transfers import ISSUANCE

_USED = Statement[tuple[str, int]](
    sa.select(movements.c.pool, total(movements.c.used))
    .where(movements.mine, starts_with(movements.c.subject, "ord_"))
    .group_by(movements.c.pool)
)
_GRANTED = Statement[tuple[str, int]](
    sa.select(entries.c.asset, *map(total, split(entries.c.amount)))
    .where(entries.mine, entries.c.account == ISSUANCE, starts_with(entries.c.reference, "ord_"))
    .group_by(entries.c.asset),
    lambda asset, *parts: (asset, -whole(*parts)),
)


async def _orders_account_for_pools_and_grants(tx: Tx) -> list[str]:
    used: Counter[str] = Counter()
    granted: Counter[str] = Counter()
    async for step in in_steps(tx, orders):
        rows, lines = await read_contents(tx, [order for order in step if order.state != "closed"])
        live = {order.id: order for order in rows}
        for order in live.values():
            if order.state != "refunded":
                used.update(Particulars.model_validate_json(order.particulars).coupon_pools)
        for line in lines:
            for pool in line.pool_ids:
                used[pool] += line.quantity - (line.restocked if pool.startswith(STOCK) else line.refunded)
            for grant in line.grant_list if live[line.order_id].paid_at else []:
                granted[grant.asset] += grant.amount * (line.quantity - line.refunded)
    return [
        *_differences(
            "pool {}: its movements show {} in use, but orders account for {}", await tx.all(_USED), used
        ),
        *_differences(
            "asset {}: the ledger shows {} granted, but orders account for {}",
            await tx.all(_GRANTED),
            granted,
        ),
    ]


def _differences(message: str, rows: list[tuple[str, int]], expected: Counter[str]) -> list[str]:
    found = Counter(dict(rows))
    wrong = sorted(name for name in found.keys() | expected.keys() if found[name] != expected[name])
    return [message.format(name, found[name], expected[name]) for name in wrong[:MOST_BREACHES]]


CHECKS: list[Check] = [_orders_account_for_pools_and_grants]
