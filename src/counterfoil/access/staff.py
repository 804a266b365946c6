"""Members of staff. Each sets a password from a one-time link, so nobody else ever knows it."""

import hashlib
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from counterfoil.access.credentials import credentials
from counterfoil.config import Config
from counterfoil.kernel.actors import OWNER, SYSTEM
from counterfoil.kernel.clock import DAY
from counterfoil.kernel.errors import NotFound, Refusal
from counterfoil.kernel.marks import lock_mark
from counterfoil.kernel.operations import command, query
from counterfoil.kernel.paging import Listing, Page, Paging
from counterfoil.kernel.storage import NOW, Table, starts_with
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Id, Input, Name, Time, View
from counterfoil.sellers.sellers import DEFAULT_SELLER, require_sellers

StaffRole = Literal["owner", "operator", "finance", "clerk"]

LINKS_LAST = 3 * DAY
SESSION = "ses"


class StaffRow(NamedTuple):
    id: str
    login: str
    name: str
    role: str
    seller: str | None
    active: bool
    created_at: int
    password_hash: str | None = None
    link_hash: str | None = None
    link_expires_at: int = 0


staff = Table("staff", StaffRow)
staff.index("login", unique=True)

_LIST = Listing(staff, "role", by=("login",), ascending=True)
_BY_LOGIN = staff.select(staff.matches("login"), order_by=())
_OWNERS = staff.select(staff.c.role == "owner", staff.c.active, limit=2)
_END_SESSIONS = credentials.update(
    starts_with(credentials.c.id, f"{SESSION}_"), credentials.matches("person"), revoked_at=NOW
)


class StaffDefinition(Input):
    name: Name
    role: StaffRole
    seller: Id | None = Field(default=None, description="A clerk's seller; `default` if left out.")
    active: bool = True

    @model_validator(mode="after")
    def _only_clerks_have_a_seller(self) -> Self:
        if self.seller and self.role != "clerk":
            raise ValueError("only a clerk is confined to a seller")
        return self


class NewStaffMember(StaffDefinition):
    login: Id = Field(description="What they sign in with. Letter case is ignored.")


class StaffMember(View):
    id: str
    login: str
    name: str
    role: StaffRole
    seller: str | None
    active: bool
    has_password: bool
    created_at: Time


class StaffInvitation(StaffMember):
    link: str
    """Opens the console once, to set a password."""
    link_expires_at: Time


class StaffFilter(Paging):
    role: StaffRole | None = None


@command(OWNER, creates=True, secret=True)
async def invite_staff(tx: Tx, member: NewStaffMember) -> StaffInvitation:
    """Add a member of staff. The one-time link for setting a password is shown only here."""
    await lock_staff(tx)
    if await find_by_login(tx, member.login):
        raise Refusal("login_taken", f"Somebody already signs in as {member.login!r}.")
    login, seller = as_login(member.login), await _seller(tx, member)
    row = StaffRow(tx.ids.new("stf"), login, member.name, member.role, seller, member.active, tx.now)
    return await _with_new_link(tx, row)


@command(OWNER)
async def put_staff(tx: Tx, id: Id, definition: StaffDefinition) -> StaffMember:
    """Change or deactivate a member of staff. A change signs them out everywhere."""
    await lock_staff(tx)
    row = await find_staff(tx, id)
    if not (definition.role == "owner" and definition.active) and await tx.all(_OWNERS) == [row]:
        raise Refusal("last_owner", "Make somebody else an owner first.")
    seller = await _seller(tx, definition)
    changed = row._replace(
        name=definition.name, role=definition.role, seller=seller, active=definition.active
    )
    if not changed.active:  # Or the link would work again when they are let back in.
        changed = changed._replace(link_hash=None, link_expires_at=0)
    if changed != row:
        await staff.save(tx, [changed])
        await end_sessions(tx, id)
    return _view(changed)


@command(OWNER, creates=True, secret=True)
async def renew_staff_link(tx: Tx, id: Id) -> StaffInvitation:
    """Make a new one-time link, for a forgotten password. Any earlier link stops working."""
    await lock_staff(tx)
    return await _with_new_link(tx, await find_staff(tx, id))


@command(SYSTEM)
async def link_for_login(tx: Tx, login: Id) -> StaffInvitation:
    """The way in for whoever runs the server. A shop with no owner's account gets one."""
    await lock_staff(tx)
    if row := await find_by_login(tx, login):
        if not row.active:
            raise Refusal("staff_inactive", f"{login!r} has been deactivated.")
        return await _with_new_link(tx, row)
    if await tx.all(_OWNERS):
        raise NotFound("member of staff", login)
    return await invite_staff(tx, NewStaffMember(login=login, name=login, role="owner"))


@query(OWNER)
async def get_staff(tx: Tx, id: Id) -> StaffMember:
    """Read a member of staff."""
    return _view(await find_staff(tx, id))


@query(OWNER)
async def list_staff(tx: Tx, filter: StaffFilter) -> Page[StaffMember]:
    """List staff by login."""
    return await _LIST.page(tx, filter, _view)


async def lock_staff(tx: Tx) -> None:
    """One lock for all of a tenant's staff: they are few, and the last owner depends on the others."""
    await lock_mark(tx, "staff")


async def find_staff(tx: Tx, id: str) -> StaffRow:
    return await staff.require(tx, "member of staff", id)


async def find_by_login(tx: Tx, login: str) -> StaffRow | None:
    return await tx.first(_BY_LOGIN, login=as_login(login))


async def end_sessions(tx: Tx, person: str) -> None:
    await tx.all(_END_SESSIONS, person=person)
    tx.on_commit.append(tx.engine.cache.clear)


def as_login(typed: str) -> str:
    return typed.strip().casefold()


def link_hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


async def _seller(tx: Tx, definition: StaffDefinition) -> str | None:
    seller = (definition.seller or DEFAULT_SELLER) if definition.role == "clerk" else None
    await require_sellers(tx, "seller", [seller] if seller else [])
    return seller


async def _with_new_link(tx: Tx, row: StaffRow) -> StaffInvitation:
    secret = tx.ids.secret()
    row = row._replace(link_hash=link_hash(secret), link_expires_at=tx.now + LINKS_LAST)
    await staff.save(tx, [row])
    site = tx.engine.part(Config).public_url.rstrip("/")
    link = f"{site}/console/welcome/{tx.tenant.id}/{row.id}/{secret}"
    return StaffInvitation.of(row, has_password=bool(row.password_hash), link=link)


def _view(row: StaffRow) -> StaffMember:
    return StaffMember.of(row, has_password=bool(row.password_hash))
