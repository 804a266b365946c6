"""Customers' and guests' tokens."""

from counterfoil.access.credentials import CredentialRow, credentials, expect, issue, revoke
from counterfoil.access.customers import CustomerRow, customers, lock_customer
from counterfoil.kernel.actors import CUSTOMER, GUEST, OPERATOR, PUBLIC, SYSTEM, Role
from counterfoil.kernel.clock import DAY, HOUR
from counterfoil.kernel.errors import Refusal
from counterfoil.kernel.ids import first_id_at
from counterfoil.kernel.jobs import job
from counterfoil.kernel.operations import command
from counterfoil.kernel.settings import current_tenant
from counterfoil.kernel.storage import param
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Id, Time, View

TOKENS_LAST = 30 * DAY

_REVOKE_ALL = customers.assign("tokens_from")
_PRUNE = credentials.pruner(credentials.c.id >= "tok_", credentials.c.id < param("before"))


class Token(View):
    token: str
    expires_at: Time


class Revocation(View):
    revoked_at: Time


@command(OPERATOR, creates=True, secret=True, logged=False)
async def issue_token(tx: Tx, id: Id) -> Token:
    """Sign a customer in for 30 days. Makes the customer if new."""
    remembered = tx.engine.cache.fresh()
    customer = await customers.get(tx, id)
    if customer is None:
        await customers.insert_new(tx, [CustomerRow(id, tx.now)])
    row, bearer = _issue(tx, Role.CUSTOMER, id)
    if customer and customer.active and not customer.tokens_from:
        expect(remembered, await current_tenant(tx), row, bearer)
    return Token(token=bearer, expires_at=tx.now + TOKENS_LAST)


@command(PUBLIC, creates=True, secret=True, logged=False)
async def create_guest(tx: Tx) -> Token:
    """Get a token for browsing and filling a cart before signing in."""
    return Token(token=_issue(tx, Role.GUEST, None)[1], expires_at=tx.now + TOKENS_LAST)


@command(OPERATOR)
async def revoke_tokens(tx: Tx, id: Id) -> Revocation:
    """Sign a customer out everywhere."""
    await lock_customer(tx, id)
    await tx.all(_REVOKE_ALL, id=id, tokens_from=tx.ids.new("tok"))
    tx.on_commit.append(tx.engine.cache.clear)
    return Revocation(revoked_at=tx.now)


@command(CUSTOMER | GUEST)
async def sign_out(tx: Tx) -> Revocation:
    """Revoke the token that this request carries."""
    if tx.actor.is_staff:
        raise Refusal("not_a_token", "This request carries a key. Revoke keys by their id.")
    await revoke(tx, tx.actor.id)
    return Revocation(revoked_at=tx.now)


@job(every=HOUR)
@command(SYSTEM)
async def prune_tokens(tx: Tx) -> bool:
    return await _PRUNE(tx, before=first_id_at("tok", tx.now - TOKENS_LAST))


def _issue(tx: Tx, role: Role, customer: str | None) -> tuple[CredentialRow, str]:
    return issue(tx, "tok", role, customer=customer, expires_at=tx.now + TOKENS_LAST)
