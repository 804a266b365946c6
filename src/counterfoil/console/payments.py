"""Payments, and the money that goes back through them."""

from typing import Any

from counterfoil.console.order_column import ORDER, with_orders
from counterfoil.kernel.actors import OFFICE
from counterfoil.orders.receipts import return_payment
from counterfoil.orders.repayment_sending import retry_repayment
from counterfoil.orders.repayments import repay_by_hand
from counterfoil.pages import Form, List, Screen, Visit, page
from counterfoil.pages.columns import code, money, state, text, time, word
from counterfoil.payments.lookup import list_payments, list_repayments


@page("/payments", OFFICE)
async def payments(visit: Visit) -> Screen:
    def this(row: dict[str, Any]) -> dict[str, str]:
        return {"id": row["id"]}

    give_back = Form(
        return_payment,
        carry=this,
        when=lambda row: row["state"] == "succeeded" and not row["applied"] and row["repaid"] < row["amount"],
        button="Send back",
        confirm="The money goes back the way it came. Refund it?",
    )
    retry = Form(
        retry_repayment, carry=this, when=lambda row: row["state"] != "succeeded", button="Try again"
    )
    columns = [ORDER, time("created_at"), word("method"), state("state"), text("problem"), money("amount")]
    by_hand = text(
        "by_hand",
        link="/payments/{id}",
        value=lambda row: visit.t("Repay by hand") if row["state"] == "failed" else None,
    )
    extend = with_orders(visit)
    return Screen(
        title="Payments",
        blocks=[
            List(
                list_payments,
                [*columns, code("transaction_id")],
                extend=extend,
                actions=[give_back],
                length=15,
            ),
            List(
                list_repayments,
                [*columns, by_hand],
                filters="state",
                extend=extend,
                actions=[retry],
                title="Money going back",
                length=15,
            ),
        ],
    )


@page("/payments/{id}", repay_by_hand.allow)
async def repaid_by_hand(visit: Visit) -> Screen:
    form = Form(
        repay_by_hand,
        "note",
        given={"id": visit.path["id"]},
        note="Record that the buyer got this money some other way, such as by bank transfer.",
        then=lambda _: visit.url("/payments"),
    )
    return Screen(title="Repay by hand", blocks=[form])
