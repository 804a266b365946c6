"""Staff signing in and out. A session is a credential that names its person, who is then the actor."""

import hmac

import sqlalchemy as sa

from counterfoil.access.credentials import credentials, issue, recognize, revoke
from counterfoil.access.passwords import NewPassword, Password, check_password, hash_password
from counterfoil.access.staff import (
    SESSION,
    StaffRow,
    as_login,
    end_sessions,
    find_by_login,
    find_staff,
    link_hash,
    lock_staff,
    staff,
)
from counterfoil.access.tokens import Revocation, Token
from counterfoil.kernel.actors import PUBLIC, STAFF, SYSTEM, Role
from counterfoil.kernel.audit import Check, Select, breaches
from counterfoil.kernel.clock import HOUR
from counterfoil.kernel.engine import Caller
from counterfoil.kernel.errors import Refusal
from counterfoil.kernel.ids import first_id_at
from counterfoil.kernel.jobs import job
from counterfoil.kernel.operations import command, flow, query
from counterfoil.kernel.storage import param, starts_with
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Id, Input

SESSIONS_LAST = 12 * HOUR

_PRUNE = credentials.pruner(credentials.c.id >= f"{SESSION}_", credentials.c.id < param("before"))


class StaffSignIn(Input):
    login: Id
    password: Password


class FirstPassword(Input):
    new_password: NewPassword


class PasswordChange(FirstPassword):
    password: Password


@flow(PUBLIC)
async def sign_in_staff(caller: Caller, attempt: StaffSignIn) -> Token:
    """The answer is the same, and as slow, for an unknown login as for a wrong password."""
    row = await _with_password(caller, attempt.login, attempt.password)
    return await caller.as_system().run(start_staff_session.of(row, None))


@flow(PUBLIC)
async def use_staff_link(caller: Caller, id: Id, secret: Id, chosen: FirstPassword) -> Token:
    """Sets the password and signs in. A used link is good only with the password that it set."""
    row = await caller.run(read_staff_link.of(id, secret))
    if row.link_expires_at <= caller.engine.clock():
        return await sign_in_staff(caller, StaffSignIn(login=row.login, password=chosen.new_password))
    try:
        hashed = await hash_password(chosen.new_password)
        return await caller.as_system().run(start_staff_session.of(row, hashed))
    except Refusal:  # A copy of this request got there first.
        return await sign_in_staff(caller, StaffSignIn(login=row.login, password=chosen.new_password))


@flow(STAFF)
async def change_staff_password(caller: Caller, change: PasswordChange) -> Token:
    """Ends every session of this person, and starts a new one."""
    system = caller.as_system()
    login = (await system.run(read_staff_row.of(caller.actor.id))).login
    row = await _with_password(caller, login, change.password)
    return await system.run(start_staff_session.of(row, await hash_password(change.new_password)))


@command(STAFF, logged=False)
async def sign_out_staff(tx: Tx, token: str) -> Revocation:
    row = await recognize(tx, token)
    if row and row.person == tx.actor.id:
        await revoke(tx, row.id)
    return Revocation(revoked_at=tx.now)


@query(PUBLIC)
async def read_staff_link(tx: Tx, id: Id, secret: Id) -> StaffRow:
    row = await staff.get(tx, id)
    if not (row and row.active and hmac.compare_digest(row.link_hash or "", link_hash(secret))):
        raise Refusal("link_expired", "This link has expired or been replaced.")
    return row


@query(SYSTEM)
async def read_staff_row(tx: Tx, id: str) -> StaffRow:
    return await find_staff(tx, id)


@query(SYSTEM)
async def read_staff_logins(tx: Tx, login: str) -> list[StaffRow]:
    row = await find_by_login(tx, login)
    return [row] if row and row.active else []


@command(SYSTEM)
async def start_staff_session(tx: Tx, checked: StaffRow, new_hash: str | None) -> Token:
    """`checked` is the row as it was when the password or link was checked, which takes a while."""
    await lock_staff(tx)
    if await find_staff(tx, checked.id) != checked:
        raise _wrong_password()
    if new_hash:
        await staff.save(tx, [checked._replace(password_hash=new_hash, link_expires_at=0)])
        await end_sessions(tx, checked.id)
    expires_at = tx.now + SESSIONS_LAST
    _, token = issue(
        tx,
        SESSION,
        Role(checked.role),
        name=checked.name,
        seller=checked.seller,
        person=checked.id,
        expires_at=expires_at,
    )
    return Token(token=token, expires_at=expires_at)


@job(every=HOUR)
@command(SYSTEM)
async def prune_staff_sessions(tx: Tx) -> bool:
    return await _PRUNE(tx, before=first_id_at(SESSION, tx.now - SESSIONS_LAST))


@breaches("session {0}: it gives {1} rights that they no longer have")
def _sessions_match_their_people() -> Select:
    c = credentials.c
    entitled = sa.exists().where(
        staff.mine,
        staff.c.id == c.person,
        staff.c.active,
        staff.c.role == c.role,
        sa.func.coalesce(staff.c.seller, "") == sa.func.coalesce(c.seller, ""),
    )
    live = [starts_with(c.id, f"{SESSION}_"), c.revoked_at.is_(None)]
    return sa.select(c.id, c.person).where(credentials.mine, *live, ~entitled)


CHECKS: list[Check] = [_sessions_match_their_people]


async def _with_password(caller: Caller, login: str, password: str) -> StaffRow:
    found = await caller.as_system().run(read_staff_logins.of(login))
    account = f"{caller.actor.tenant.id}/staff/{as_login(login)}"
    if not await check_password(caller.engine, account, found[0].password_hash if found else None, password):
        raise _wrong_password()
    return found[0]


def _wrong_password() -> Refusal:
    return Refusal("wrong_password", "The login or the password is wrong.")
