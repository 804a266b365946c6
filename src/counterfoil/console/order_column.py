"""For lists whose rows each belong to an order."""

from collections.abc import Awaitable, Callable
from typing import Any

from counterfoil.kernel.actors import OFFICE
from counterfoil.kernel.operations import query
from counterfoil.kernel.transaction import Tx
from counterfoil.orders.records import OrderRow, orders
from counterfoil.pages import Visit
from counterfoil.pages.columns import code

ORDER = code("number", link="/orders/{order}", value=lambda row: row["order_number"] or row["order"])


@query(OFFICE)
async def read_order_rows(tx: Tx, ids: list[str]) -> list[OrderRow]:
    return await orders.get_all(tx, ids)


def with_orders(visit: Visit) -> Callable[[list[Any]], Awaitable[list[dict[str, Any]]]]:
    """Adds its order's number and currency to each row, since that is what people know it by."""

    async def extend(rows: list[Any]) -> list[dict[str, Any]]:
        found = await visit.run(read_order_rows.of(sorted({row.order for row in rows if row.order})))
        known = {order.id: {"order_number": order.number, "currency": order.currency} for order in found}
        return [{"order_number": None, **known.get(row.order, {}), **dict(row)} for row in rows]

    return extend
