"""Opening a checkout, and using it once."""

from typing import NamedTuple

from counterfoil.access.customers import CustomerRow, lock_buyer, lock_customer
from counterfoil.access.tenants import Trading
from counterfoil.catalog.stock import checkout_holder
from counterfoil.checkout.quote import Quote
from counterfoil.checkout.remote import (
    Plan,
    begin,
    consulted_quote,
    live_saga,
    plan_quote,
    released_if_refused,
    start_again,
)
from counterfoil.checkout.request import CheckoutRequest, quote_for
from counterfoil.checkout.views import Checkout, Preview
from counterfoil.kernel import pools
from counterfoil.kernel.actors import BUYER, SYSTEM
from counterfoil.kernel.clock import DAY, HOUR, SECOND, rfc3339
from counterfoil.kernel.engine import Caller
from counterfoil.kernel.errors import NotFound, Refusal
from counterfoil.kernel.ids import first_id_at
from counterfoil.kernel.jobs import answer_later, job
from counterfoil.kernel.operations import command, flow, query
from counterfoil.kernel.pools import Claim
from counterfoil.kernel.storage import Table, param
from counterfoil.kernel.tallies import count
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.transitions import Machine
from counterfoil.kernel.types import Id
from counterfoil.services.consulting import Findings
from counterfoil.services.sagas import SAGA_STATES, SagaRow, release_saga, sagas
from counterfoil.services.settings import remote_steps

KEPT_FOR = 7 * DAY


class CheckoutRow(NamedTuple):
    id: str
    customer: str
    quote: str
    created_at: int
    expires_at: int
    state: str = "open"
    version: int = 0
    order_id: str | None = None
    remote: bool = False
    """It was opened with the tenant's own services, and has a saga of the same id."""


checkouts = Table("checkouts", CheckoutRow, wide=True)
checkouts.index("customer", unique=True, where=checkouts.c.state == "open")

STATES = Machine(
    checkouts,
    "checkout",
    {"open": ["used", "superseded", "expired"], "used": [], "superseded": [], "expired": []},
)
_OPEN = checkouts.select(checkouts.matches("customer"), checkouts.c.state == "open", order_by=())
_PRUNE = checkouts.pruner(checkouts.c.id < param("before_id"), checkouts.c.expires_at < param("before", int))


def funnel_label(source: str | None, buyer: CustomerRow) -> str:
    return f"{'new' if buyer.first_paid_at is None else 'returning'}/{source or ''}"


@command(BUYER, creates=True, logged=False, traffic="trading")
async def open_checkout(tx: Tx, request: CheckoutRequest) -> Checkout:
    """Freeze prices and hold stock and limits, all or nothing. It replaces the buyer's open checkout."""
    buyer = await lock_buyer(tx)
    expires_at = checkout_expiry(tx)
    if steps := remote_steps(tx.tenant):
        plan, old = await plan_quote(tx, buyer, request, steps), await tx.first(_OPEN, customer=buyer.id)
        replaces = old.id if old and old.remote else None
        answer_later(tx, consult_for_checkout.of(await begin(tx, plan, expires_at, replaces)))
    quote, claims = await quote_for(tx, buyer, request)
    return await _freeze(tx, buyer, quote, claims, tx.ids.new("chk"), expires_at)


@job()
@flow(SYSTEM)
async def consult_for_checkout(caller: Caller, planned: str) -> None:
    plan = Plan.model_validate_json(planned)
    await plan.as_buyer(caller).answer(open_consulted_checkout.of(plan, await plan.consult(caller)))


@command(SYSTEM, creates=True, logged=False)
async def open_consulted_checkout(tx: Tx, plan: Plan, findings: Findings) -> Checkout:
    with released_if_refused(plan):
        buyer = await lock_buyer(tx)
        saga = await live_saga(tx, plan.id)
        replaced = await sagas.get(tx, plan.hold.replaces) if plan.hold and plan.hold.replaces else None
        if plan.steps.inventory and replaced and replaced.state == "ordered":
            # The new hold counted the old one's units as free, and they have been sold since.
            raise start_again("The checkout that this one was to replace has made an order meanwhile.")
        quote, claims = await consulted_quote(tx, buyer, plan, findings)
        await SAGA_STATES.move(tx, saga, "held")
        return await _freeze(tx, buyer, quote, claims, saga.id, saga.expires_at, remote=True)


def checkout_expiry(tx: Tx) -> int:
    return tx.now + tx.tenant.settings(Trading).checkout_ttl_seconds * SECOND


async def _freeze(
    tx: Tx,
    buyer: CustomerRow,
    quote: Quote,
    claims: list[Claim],
    id: str,
    expires_at: int,
    remote: bool = False,
) -> Checkout:
    holder, old = checkout_holder(buyer.id), await tx.first(_OPEN, customer=buyer.id)
    if old:
        await _end(tx, old, "superseded" if old.expires_at > tx.now else "expired")
    await pools.hold(tx, holder, claims, expires_at, replacing=holder if old else None)
    row = CheckoutRow(id, buyer.id, quote.frozen(), tx.now, expires_at, remote=remote)
    await checkouts.insert(tx, [row])
    count(tx, "checkouts", funnel_label(quote.source, buyer))
    return _view(tx, row, quote)


async def _end(tx: Tx, row: CheckoutRow, state: str) -> CheckoutRow:
    if row.remote:
        await release_saga(tx, row.id)
    return await STATES.move(tx, row, state)


@query(BUYER)
async def get_checkout(tx: Tx, id: Id) -> Checkout:
    """Read a checkout, for 7 days after it expires."""
    row = await find_checkout(tx, id)
    return _view(tx, row, Quote.thawed(row.quote))


@command(BUYER, logged=False, traffic="trading")
async def release_checkout(tx: Tx, id: Id) -> Checkout:
    """Give up a checkout and free what it holds. One that is no longer open is left as it is."""
    await lock_customer(tx, tx.buyer)
    row = await find_checkout(tx, id)
    if row.state == "open":
        row = await _end(tx, row, "expired")
        await pools.release(tx, checkout_holder(row.customer))
    return _view(tx, row, Quote.thawed(row.quote))


async def find_checkout(tx: Tx, id: str) -> CheckoutRow:
    row = await checkouts.get(tx, id)
    if row is None or row.customer != tx.buyer:
        raise NotFound("checkout", id)
    return row


def require_open(tx: Tx, row: CheckoutRow) -> None:
    if row.order_id:
        raise checkout_used(row.order_id)
    if row.state == "superseded":
        raise Refusal("checkout_superseded", "A newer checkout replaced this one.")
    if row.state == "expired" or row.expires_at <= tx.now:
        raise _expired(row)


async def saga_behind(tx: Tx, row: CheckoutRow) -> SagaRow | None:
    """Refuses a checkout from before the stock moved to the tenant's own service: it holds none there."""
    saga, steps = await live_saga(tx, row.id) if row.remote else None, remote_steps(tx.tenant)
    if steps and steps.inventory and not (saga and saga.steps.inventory):
        raise start_again("The shop has changed how it keeps stock since this checkout.")
    return saga


def checkout_used(order: str) -> Refusal:
    return Refusal("checkout_used", f"This checkout already made the order {order}.", order=order)


async def use_checkout(tx: Tx, row: CheckoutRow, quote: Quote, order: str) -> None:
    """Confirms every hold. A rival whose clock runs ahead may have reclaimed some."""
    await STATES.move(tx, row, "used", order_id=order)
    demand = quote.demand()
    if demand and await pools.confirm(tx, checkout_holder(row.customer), order, "order") != demand:
        raise _expired(row)


@job(every=HOUR)
@command(SYSTEM)
async def prune_checkouts(tx: Tx) -> bool:
    before = tx.now - KEPT_FOR
    return await _PRUNE(tx, before=before, before_id=first_id_at("chk", before))


def _expired(row: CheckoutRow) -> Refusal:
    return Refusal(
        "checkout_expired", "The checkout has ended. Open a new one.", expires_at=rfc3339(row.expires_at)
    )


def _view(tx: Tx, row: CheckoutRow, quote: Quote) -> Checkout:
    state = "expired" if row.state == "open" and row.expires_at <= tx.now else row.state
    shown = {name: getattr(quote, name) for name in _QUOTE_FIELDS}
    shown.update(id=row.id, state=state, expires_at=row.expires_at, order=row.order_id)
    return Checkout.model_validate(shown, from_attributes=True)


_QUOTE_FIELDS = tuple(Preview.model_fields)
