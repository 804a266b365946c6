"""Keys and tokens. Only a hash of each is stored."""

import hashlib
import hmac
import re
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sa

from counterfoil.access.customers import customers
from counterfoil.kernel.actors import Actor, Role
from counterfoil.kernel.engine import Engine
from counterfoil.kernel.errors import Unauthorized
from counterfoil.kernel.storage import NOW, Statement, Table
from counterfoil.kernel.tenants import Tenant
from counterfoil.kernel.transaction import Tx


class CredentialRow(NamedTuple):
    id: str
    hash: str
    role: str
    created_at: int
    name: str = ""
    seller: str | None = None
    customer: str | None = None
    person: str | None = None
    """The member of staff whose session this is."""
    expires_at: int | None = None
    revoked_at: int | None = None


credentials = Table("credentials", CredentialRow)

_BEARER = re.compile(r"cf_[a-z]+\.([0-9a-z]{1,32})\.([a-z]+_[0-9a-f]{24})\.[0-9a-f]{40}")
_owner = (customers.c.tenant == credentials.c.tenant) & (customers.c.id == credentials.c.customer)
_VALID = Statement(
    sa.select(*credentials.columns)
    .outerjoin(customers.sql, _owner)
    .where(
        credentials.mine,
        credentials.matches("id"),
        credentials.c.revoked_at.is_(None),
        credentials.c.expires_at.is_(None) | (credentials.c.expires_at > NOW),
        credentials.c.customer.is_(None)
        | (customers.c.active & (credentials.c.id >= customers.c.tokens_from)),
    ),
    CredentialRow,
)
_REVOKE = credentials.update(
    credentials.matches("id"), revoked_at=sa.func.coalesce(credentials.c.revoked_at, NOW)
)


def issue(tx: Tx, prefix: str, role: Role, **details: Any) -> tuple[CredentialRow, str]:
    """Answers the stored row and the secret, which can't be recovered from it."""
    id = tx.ids.new(prefix)
    bearer = f"cf_{role}.{tx.tenant.id}.{id}.{tx.ids.secret()}"
    row = CredentialRow(id, _hash(bearer), role.value, tx.now, **details)
    tx.defer(credentials.insert, row)
    return row, bearer


async def revoke(tx: Tx, id: str) -> None:
    await tx.all(_REVOKE, id=id)
    tx.on_commit.append(tx.engine.cache.clear)


async def authenticate(engine: Engine, bearer: str) -> Actor:
    actor, expires_at = await engine.cache.get(f"bearer/{bearer}", partial(_look_up, engine, bearer))
    if expires_at is not None and expires_at <= engine.clock():
        raise Unauthorized
    return actor


async def _look_up(engine: Engine, bearer: str) -> tuple[Actor, int | None]:
    parts = _BEARER.fullmatch(bearer)
    if not parts:
        raise Unauthorized
    found = await engine.database.fetch(_VALID, {"tenant": parts[1], "id": parts[2], "now": engine.clock()})
    if not found or not hmac.compare_digest(found[0].hash, _hash(bearer)):
        raise Unauthorized
    return _holder(await engine.tenant(parts[1]), found[0])


def _holder(tenant: Tenant, row: CredentialRow) -> tuple[Actor, int | None]:
    actor = Actor(tenant, Role(row.role), row.person or row.id, row.name, row.seller, row.customer)
    return actor, row.expires_at


def expect(remembered: dict[str, Any], tenant: Tenant, row: CredentialRow, bearer: str) -> None:
    """Spares a new token its first look-up. Until its transaction commits, nobody knows it."""
    remembered[f"bearer/{bearer}"] = _holder(tenant, row)


async def recognize(tx: Tx, bearer: str) -> CredentialRow | None:
    """A valid credential of this tenant that came in a request's body."""
    parts = _BEARER.fullmatch(bearer)
    row = await tx.first(_VALID, id=parts[2]) if parts else None
    return row if row and hmac.compare_digest(row.hash, _hash(bearer)) else None


def _hash(bearer: str) -> str:
    # 160 random bits need no slow hash.
    return hashlib.sha256(bearer.encode()).hexdigest()
