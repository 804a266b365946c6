"""One-time tokens that tie a WeChat user to a customer who exists already, such as a student number."""

import hashlib
from typing import Annotated, NamedTuple

from pydantic import Field

from counterfoil.access.customers import find_customer
from counterfoil.access.tokens import Revocation, Token, revoke_tokens
from counterfoil.kernel.actors import OPERATOR, SYSTEM
from counterfoil.kernel.clock import HOUR, SECOND
from counterfoil.kernel.errors import Refusal
from counterfoil.kernel.jobs import job
from counterfoil.kernel.operations import command
from counterfoil.kernel.storage import NOW, Table
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Id, Input
from counterfoil.payments.payers import wechat_users


class LinkRow(NamedTuple):
    hash: str
    customer: str
    expires_at: int


link_tokens = Table("link_tokens", LinkRow, key=("hash",))
link_tokens.index("expires_at")
link_tokens.index("customer")

_PRUNE = link_tokens.pruner(link_tokens.c.expires_at <= NOW)
_VOID = link_tokens.delete(link_tokens.matches("customer"))
_UNLINK = wechat_users.delete(wechat_users.matches("customer"))


class NewLink(Input):
    ttl_seconds: Annotated[int, Field(ge=1, le=90 * 86_400)] = 86_400


@command(OPERATOR, creates=True, secret=True)
async def create_link_token(tx: Tx, id: Id, request: NewLink) -> Token:
    """Make a token that lets one WeChat user become this customer. It voids the customer's earlier one."""
    await find_customer(tx, id, lock=True)
    await tx.all(_VOID, customer=id)
    # 32 characters fit the `scene` of a mini program's QR code.
    token = Token(token=tx.ids.secret()[:32], expires_at=tx.now + request.ttl_seconds * SECOND)
    await link_tokens.insert(tx, [LinkRow(_hash(token.token), id, token.expires_at)])
    return token


@command(OPERATOR)
async def unlink_wechat(tx: Tx, id: Id) -> Revocation:
    """Untie a customer from every WeChat user, and sign the customer out everywhere."""
    revocation = await revoke_tokens(tx, id)
    await tx.all(_VOID, customer=id)
    await tx.all(_UNLINK, customer=id)
    return revocation


@job(every=HOUR)
@command(SYSTEM)
async def prune_link_tokens(tx: Tx) -> bool:
    return await _PRUNE(tx)


async def linked_customer(tx: Tx, token: str, spend: bool = False) -> str:
    row = await (link_tokens.remove if spend else link_tokens.get)(tx, _hash(token))
    if row is None or row.expires_at <= tx.now:
        raise Refusal("link_token_invalid", "The link token is wrong, used or expired. Ask for a new one.")
    return row.customer


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
