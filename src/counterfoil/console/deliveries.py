"""Deliveries to the tenant's game server, and where that server is."""

from contextlib import suppress
from dataclasses import replace

from counterfoil.console.order_column import ORDER, with_orders
from counterfoil.console.webhooks import show_signing_secret
from counterfoil.delivery import game_server
from counterfoil.delivery.deliveries import get_delivery, list_deliveries
from counterfoil.kernel.actors import OFFICE
from counterfoil.kernel.errors import NotFound
from counterfoil.orders.deliver_by_hand import cancel_delivery, decide_delivery, retry_delivery
from counterfoil.pages import Facts, Field, Form, List, Screen, Visit, page
from counterfoil.pages.columns import flag, number, state, text, time

_STANDING = [state("state"), flag("in_doubt"), number("attempts"), text("last_answer"), time("due_at")]


@page("/deliveries", OFFICE)
async def deliveries(visit: Visit) -> Screen:
    server = None
    if visit.can(game_server.get_game_server):
        with suppress(NotFound):
            server = await visit.run(game_server.get_game_server.of())

    def saved(answer: game_server.GameServer) -> str | Screen:
        return show_signing_secret(answer.secret, visit.here()) if answer.secret else visit.here()

    found = List(
        list_deliveries,
        [replace(ORDER, link="/deliveries/{order}"), time("created_at"), *_STANDING],
        filters="state",
        extend=with_orders(visit),
        empty="Nothing has been sold for a game server to deliver.",
    )
    where = Form(
        game_server.put_game_server,
        "url deadline_seconds",
        edits=server,
        title="Game server",
        then=saved,
        folded=True,
    )
    rotate = Form(
        game_server.rotate_game_server_secret,
        "overlap_seconds",
        when=server is not None,
        title="Replace the signing secret",
        then=saved,
        folded=True,
    )
    return Screen(title="Game deliveries", blocks=[found, where, rotate])


@page("/deliveries/{id}", OFFICE)
async def delivery(visit: Visit) -> Screen:
    delivery = await visit.run(get_delivery.of(visit.path["id"]))
    (row,) = await with_orders(visit)([delivery])
    this, unsettled = {"id": delivery.order}, delivery.state not in ("delivered", "cancelled")
    facts = [ORDER, text("customer", link="/customers/{customer}"), *_STANDING, time("deadline")]
    decide = Form(
        decide_delivery,
        [Field("delivered", kind="choice", options={True: visit.t("Yes"), False: visit.t("No")}), "note"],
        given=this,
        when=delivery.state == "needs_decision",
        title="Settle it by hand",
        note="Check the game server's own records first. If it was not delivered, the buyer is refunded.",
    )
    buttons = [
        Form(retry_delivery, given=this, when=unsettled, button="Try again", done="It will run in a moment."),
        Form(
            cancel_delivery,
            given=this,
            when=unsettled,
            button="Stop and refund",
            confirm="The money goes back the way it came. Refund it?",
            danger=True,
        ),
    ]
    return Screen(title="Game delivery", blocks=[Facts(row, facts), decide], buttons=buttons)
