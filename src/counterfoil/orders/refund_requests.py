"""A buyer asks for a refund, and staff approve or decline."""

from typing import Literal, NamedTuple

from counterfoil.kernel.actors import BUYER, CUSTOMER, OFFICE
from counterfoil.kernel.errors import Refusal
from counterfoil.kernel.operations import command, query
from counterfoil.kernel.paging import Listing, Page, Paging
from counterfoil.kernel.storage import Table
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.transitions import Machine
from counterfoil.kernel.types import Id, Input, Text, Time, View, json_text
from counterfoil.orders.refund import give_refund
from counterfoil.orders.refund_parts import RefundScope, choose_parts
from counterfoil.orders.sale import open_sale

RequestState = Literal["requested", "approved", "declined"]


class RequestRow(NamedTuple):
    id: str
    order_id: str
    customer: str
    scope: str
    created_at: int
    state: str = "requested"
    version: int = 0
    refund: str | None = None
    note: str | None = None


refund_requests = Table("refund_requests", RequestRow)
refund_requests.index("state", "id")
refund_requests.index("customer", "id")
refund_requests.index("order_id", "id")

_STATES = Machine(
    refund_requests, "request", {"requested": ["approved", "declined"], "approved": [], "declined": []}
)
_LIST = Listing(refund_requests, "customer", "state", "order_id")
_OPEN = refund_requests.select(refund_requests.matches("order_id"), refund_requests.c.state == "requested")


class RefundRequest(View):
    id: str
    order: str
    customer: str
    scope: RefundScope
    state: RequestState
    refund: str | None
    note: str | None
    created_at: Time


class RefundRequestFilter(Paging):
    state: RequestState | None = None
    order: Id | None = None


class RefundDecision(Input):
    approve: bool
    restock: bool = False
    note: Text | None = None


@command(BUYER, creates=True, traffic="trading")
async def request_refund(tx: Tx, id: Id, scope: RefundScope) -> RefundRequest:
    """Ask for a refund. An order has one open request at a time."""
    sale = await open_sale(tx, id)
    if earlier := await tx.first(_OPEN, order_id=id):
        raise Refusal("refund_already_requested", "An earlier request is still open.", request=earlier.id)
    choose_parts(sale, scope)
    sale.tab.require_refundable()
    row = RequestRow(tx.ids.new("rrq"), id, sale.order.customer, json_text(scope), tx.now)
    await refund_requests.insert(tx, [row])
    sale.note(tx, "refund.requested", scope.reason, request=row.id)
    await sale.save(tx)
    return _view(row)


@command(OFFICE, traffic="trading")
async def decide_refund_request(tx: Tx, id: Id, decision: RefundDecision) -> RefundRequest:
    """Approve a request, which makes the refund, or decline it. A repeat changes nothing."""
    sale = await open_sale(tx, (await _find(tx, id)).order_id)
    row, outcome = await _find(tx, id), "approved" if decision.approve else "declined"
    if row.state == outcome:
        return _view(row)
    _STATES.check(row, outcome)
    refund = None
    if decision.approve:
        scope = RefundScope.model_validate_json(row.scope)
        refund = (await give_refund(tx, sale, choose_parts(sale, scope), scope.reason, decision.restock)).id
    else:
        sale.note(tx, "refund.declined", decision.note or "", request=id)
    await sale.save(tx)
    return _view(await _STATES.move(tx, row, outcome, refund=refund, note=decision.note))


@query(CUSTOMER | OFFICE)
async def list_refund_requests(tx: Tx, filter: RefundRequestFilter) -> Page[RefundRequest]:
    """List refund requests, newest first."""
    return await _LIST.page(tx, filter, _view, customer=tx.actor.customer, order_id=filter.order)


async def _find(tx: Tx, id: str) -> RequestRow:
    return await refund_requests.require(tx, "refund request", id)


def _view(row: RequestRow) -> RefundRequest:
    return RefundRequest.of(row, order=row.order_id, scope=RefundScope.model_validate_json(row.scope))
