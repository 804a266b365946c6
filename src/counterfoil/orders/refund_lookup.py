"""Reading refunds."""

from pydantic_core import from_json

from counterfoil.kernel.actors import CUSTOMER, OFFICE
from counterfoil.kernel.operations import query
from counterfoil.kernel.paging import Listing, Page, Paging
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Id, Time, View
from counterfoil.orders.records import RefundRow, refunds
from counterfoil.orders.sale import read_sale
from counterfoil.payments.records import RepaymentState

_LIST = Listing(refunds, "order_id", "state")


class RefundedLine(View):
    id: str
    quantity: int
    amount: int


class RefundItems(View):
    lines: list[RefundedLine]
    freight: list[str]
    vouchers: list[str]
    used_vouchers: list[str]
    """Those that a refund of everything had to leave out."""


class Refund(RefundItems):
    id: str
    order: str
    amount: int
    state: RepaymentState
    reason: str
    created_by: str
    created_at: Time


class RefundFilter(Paging):
    state: RepaymentState | None = None


@query(CUSTOMER | OFFICE)
async def list_order_refunds(tx: Tx, id: Id, paging: Paging) -> Page[Refund]:
    """List an order's refunds, newest first."""
    await read_sale(tx, id)
    return await _LIST.page(tx, paging, refund_view, order_id=id)


@query(OFFICE)
async def list_refunds(tx: Tx, filter: RefundFilter) -> Page[Refund]:
    """List refunds, newest first."""
    return await _LIST.page(tx, filter, refund_view)


@query(OFFICE)
async def get_refund(tx: Tx, id: Id) -> Refund:
    """Read a refund."""
    row = await refunds.require(tx, "refund", id)
    return refund_view(row)


def refund_view(row: RefundRow) -> Refund:
    return Refund.of(row, order=row.order_id, **from_json(row.items))
