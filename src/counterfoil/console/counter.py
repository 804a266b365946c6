"""The clerk's counter: one field for voucher and pick-up codes, and the packages that wait for the seller."""

from typing import Any

from starlette.responses import Response

from counterfoil.console.counter_verdict import judge
from counterfoil.kernel.actors import CLERK, OPERATOR
from counterfoil.kernel.paging import LONGEST_PAGE, Paging
from counterfoil.orders import ship
from counterfoil.orders.package_lookup import Package, PackageFilter, list_packages
from counterfoil.orders.records import PackageState
from counterfoil.pages import Custom, Form, Screen, Visit, page
from counterfoil.sellers.sellers import list_sellers
from counterfoil.vouchers.lookup import VoucherFilter, list_vouchers

MOST_SHOWN = 50
RECENT = 5

_WAITING: list[tuple[PackageState, Any]] = [
    ("new", "pickup"),
    ("new", "delivery"),
    ("accepted", "pickup"),
    ("accepted", "delivery"),
    ("partly_shipped", "delivery"),
]


@page("/counter", CLERK | OPERATOR)
async def counter(visit: Visit) -> Screen | Response:
    """The script asks for one part of the page, by a header. Without scripts, forms get whole pages."""
    part = visit.request.headers.get("x-part")
    check: dict[str, Any] = {"verdict": None, "code": "", "key": visit.new_key(), "sellers": []}
    if visit.posted.get("_form") == "check":
        code, key = visit.posted.get("code", ""), visit.posted_key()
        verdict = await judge(visit, code, visit.posted.get("seller") or None, key)
        check |= {"verdict": verdict, "code": code[:40]} | ({"key": key} if verdict.kind == "unknown" else {})
        if part:
            return visit.render("counter_verdict.html", context=check)
    queue = await _queue(visit)
    if part:
        return visit.render("counter_queue.html", block=queue, context=queue.context)
    if visit.actor.seller is None:
        check["sellers"] = (await visit.run(list_sellers.of(Paging(limit=LONGEST_PAGE)))).data
    blocks = [Custom("counter.html", check, bare=True, half=True), queue]
    screen = Screen(title="Counter", blocks=blocks, layout="counter_layout.html")
    return visit.render(screen.layout, screen=screen, blocks=blocks) if check["verdict"] else screen


async def _queue(visit: Visit) -> Custom:
    def named(package: Package) -> dict[str, str]:
        return {"id": package.id}

    pages = [
        await visit.run(list_packages.of(PackageFilter(state=state, kind=kind, limit=MOST_SHOWN)))
        for state, kind in _WAITING
    ]
    redeemed = list_vouchers.of(VoucherFilter(limit=RECENT))
    context = {
        "packages": sorted((each for found in pages for each in found.data), key=lambda each: each.id),
        "more": any(found.next_cursor for found in pages),
        "redeemed": (await visit.run(redeemed)).data if visit.actor.seller else [],
    }
    forms = [
        Form(ship.accept_package, carry=named, done="Accepted."),
        Form(ship.ship_package, "carrier tracking_number", carry=named, done="Shipped."),
        Form(
            ship.decline_package,
            "reason",
            carry=named,
            confirm="The buyer gets the money back. Decline it?",
            done="Declined and refunded.",
        ),
    ]
    return Custom("counter_queue.html", context, forms, bare=True, half=True)
