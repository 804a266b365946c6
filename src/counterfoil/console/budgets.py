"""Budgets, their reservations and their history."""

from typing import Any

from counterfoil.budgets import budgets, reservations
from counterfoil.console.fields import asset_field
from counterfoil.kernel.actors import FINANCE
from counterfoil.kernel.operations import Operation
from counterfoil.pages import Facts, Field, Form, Link, List, Screen, Visit, page
from counterfoil.pages.columns import Column, money, state, text, time, word

_AMOUNTS = [money("cap"), money("reserved"), money("committed"), money("available")]


@page("/budgets", FINANCE)
async def budget_list(visit: Visit) -> Screen:
    found = List(
        budgets.list_budgets,
        [text("id", link="/budgets/{id}"), text("project"), text("period"), *_AMOUNTS],
        filters="project period",
        empty="No budgets yet. A budget caps what a project may spend in a period.",
    )
    new = Form(
        budgets.put_budget,
        [
            "id project",
            Field("period", hint="A label, such as 2027-Q1."),
            asset_field(visit, "currency"),
            "cap",
        ],
        initial={"currency": visit.tenant.currency},
        unless_found=budgets.get_budget,
        title="New budget",
        button="Create",
        then=lambda budget: visit.url("/budgets/{}", budget.id),
        folded=True,
    )
    return Screen(title="Budgets", blocks=[found, new])


@page("/budgets/{id}", FINANCE)
async def budget(visit: Visit) -> Screen:
    budget = await visit.run(budgets.get_budget.of(visit.path["id"]))
    this, asset = {"id": budget.id}, budget.currency

    def settle(operation: Operation[Any, ..., Any], button: str) -> Form:
        return Form(
            operation,
            given=this,
            carry=lambda row: {"rid": row.id},
            when=lambda row: row.state == "reserved",
            button=button,
        )

    actions = [
        settle(reservations.confirm_reservation, button="Confirm"),
        settle(reservations.cancel_reservation, button="Release"),
    ]
    columns = [text("id", link="/budgets/{budget}/{id}"), *_reservation(asset)]
    reserve = Form(
        reservations.reserve_budget,
        [Field("rid", hint="Such as a purchase request's number."), "amount expires_at note"],
        given=this,
        asset=asset,
        title="Reserve an amount",
        folded=True,
        half=True,
    )
    return Screen(
        title="Budget",
        subject=f"{budget.project} · {budget.period}",
        blocks=[
            Facts(budget, _AMOUNTS, figures=True),
            reserve,
            Form(budgets.put_budget, "cap", edits=budget, title="Change the cap", folded=True, half=True),
            List(
                reservations.list_reservations,
                columns,
                given=this,
                filters="state",
                actions=actions,
                title="Reservations",
            ),
            _history(asset, id=budget.id),
        ],
    )


@page("/budgets/{id}/{rid}", FINANCE)
async def reservation(visit: Visit) -> Screen:
    budget = await visit.run(budgets.get_budget.of(visit.path["id"]))
    found = await visit.run(reservations.get_reservation.of(budget.id, visit.path["rid"]))
    give_back = Form(
        reservations.adjust_reservation,
        "amount reason",
        given={"id": budget.id, "rid": found.id},
        carry={"aid": visit.posted.get("_with.aid") or visit.new_key()},
        asset=budget.currency,
        when=found.state == "committed",
        title="Give part back to the budget",
    )
    return Screen(
        title="Reservation",
        subject=found.id,
        blocks=[
            Facts(found, _reservation(budget.currency)),
            give_back,
            _history(budget.currency, id=budget.id, reservation=found.id),
        ],
        buttons=[Link("Budget", visit.url("/budgets/{}", budget.id))],
    )


def _reservation(asset: str) -> list[Column]:
    return [
        state("state"),
        text("note"),
        time("expires_at"),
        money("amount", asset=asset),
        money("returned", asset=asset),
    ]


def _history(asset: str, **given: str) -> List:
    columns = [
        time("at"),
        text("actor"),
        word("what"),
        text("reservation"),
        text("reason"),
        money("amount", asset=asset),
    ]
    return List(budgets.list_budget_history, columns, given=given, title="History", length=15)
