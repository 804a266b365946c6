"""Buyers' requests for refunds, and the refunds made."""

from typing import Any

from counterfoil.console.order_column import ORDER, with_orders
from counterfoil.kernel.actors import OFFICE
from counterfoil.orders.refund_lookup import list_refunds
from counterfoil.orders.refund_requests import decide_refund_request, list_refund_requests
from counterfoil.pages import Form, List, Screen, Visit, page
from counterfoil.pages.columns import money, state, text, time


@page("/refunds", OFFICE)
async def refunds(visit: Visit) -> Screen:
    def asked_for(request: dict[str, Any]) -> str:
        scope = request["scope"]
        if scope.all:
            return visit.t("Everything")
        units = visit.t("Units: {count}", count=sum(line.quantity for line in scope.lines))
        return f"{units} + {visit.t.word('freight')}" if scope.freight else units

    def decision(name: str, approve: bool, button: str, confirm: str) -> Form:
        return Form(
            decide_refund_request,
            name=name,
            given={"approve": approve},
            carry=lambda request: {"id": request["id"]},
            button=button,
            confirm=confirm,
        )

    requests = List(
        list_refund_requests,
        [
            ORDER,
            time("created_at"),
            text("customer"),
            text("asked_for", value=asked_for),
            text("scope.reason"),
        ],
        given={"state": "requested"},
        extend=with_orders(visit),
        actions=[
            decision(
                "approve", True, button="Approve", confirm="The money goes back the way it came. Refund it?"
            ),
            decision("decline", False, button="Decline", confirm="Decline this request?"),
        ],
        title="Requests to decide",
        empty="No buyer is waiting for an answer.",
    )
    made = List(
        list_refunds,
        [ORDER, time("created_at"), text("created_by"), text("reason"), state("state"), money("amount")],
        filters="state",
        extend=with_orders(visit),
        title="Refunds",
        empty="No refunds yet. Make one from an order's page.",
    )
    return Screen(title="Refunds", blocks=[requests, made])
