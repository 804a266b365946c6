"""Packages: accepting, shipping and completing. A clerk sees one seller's."""

from counterfoil.console.fields import seller_field
from counterfoil.console.orders import ADDRESS, describe
from counterfoil.kernel.actors import STAFF
from counterfoil.orders import ship
from counterfoil.orders.package_lookup import Package, get_package, list_packages
from counterfoil.pages import Facts, Field, Form, List, Screen, Table, Visit, page
from counterfoil.pages.columns import code, number, state, text, time, word


def _contents(package: Package) -> str:
    shown = ", ".join(f"{describe(line)} × {line.quantity}" for line in package.lines[:3])
    return shown + (" …" if len(package.lines) > 3 else "")


@page("/packages", STAFF)
async def packages(visit: Visit) -> Screen:
    columns = [
        code("number", link="/packages/{id}"),
        time("created_at"),
        text("seller_name"),
        word("kind"),
        text("contents", value=_contents),
        state("state"),
    ]
    seller = [] if visit.actor.seller else [await seller_field(visit)]
    empty = "No packages yet. A paid order makes one for each seller."
    return Screen(
        title="Packages", blocks=[List(list_packages, columns, filters=["state", *seller], empty=empty)]
    )


@page("/packages/{id}", STAFF)
async def package(visit: Visit) -> Screen:
    package = await visit.run(get_package.of(visit.path["id"]))
    this, goods = {"id": package.id}, package.kind in ("delivery", "pickup")
    untouched = goods and package.state in ("new", "accepted")
    unfinished = untouched or package.state == "partly_shipped"
    facts = [
        state("state"),
        code("number", link="/orders/{order}"),
        text("seller_name"),
        word("kind"),
        text("warehouse"),
        time("created_at"),
        time("arrives_at"),
        ADDRESS,
        text("note"),
    ]
    lines = [text("title", value=describe), number("quantity"), number("shipped"), number("refunded")]
    units = Field(
        "lines",
        kind="quantities",
        options={line.id: describe(line) for line in package.lines},
        label="Units to ship",
        hint="Leave these empty to ship all that is left.",
    )
    send = Form(
        ship.ship_package,
        ["carrier tracking_number", units],
        given=this,
        when=unfinished and package.kind == "delivery",
        title="Ship",
        button="Ship",
        done="Shipped.",
    )
    decline = Form(
        ship.decline_package,
        "reason",
        given=this,
        when=untouched,
        title="Decline",
        button="Decline and refund",
        confirm="The money goes back the way it came. Refund it?",
        danger=True,
        folded=True,
    )
    accept = Form(
        ship.accept_package, given=this, when=goods and package.state == "new", button="Accept", primary=True
    )
    complete = Form(
        ship.complete_package,
        given=this,
        when=package.state == "shipped" or (unfinished and not visit.actor.seller),
        button="Mark as received",
        confirm="Does the buyer have it? The seller earns it now.",
    )
    shipments = Table(
        package.shipments, [time("at"), text("carrier"), code("tracking_number")], title="Shipments"
    )
    return Screen(
        title="Package",
        subject=package.number,
        buttons=[accept, complete],
        blocks=[Facts(package, facts), Table(package.lines, lines, title="Items"), shipments, send, decline],
    )
