"""Customers, and the lock that guards everything a customer owns."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import sqlalchemy as sa

from counterfoil.kernel.actors import BUYER, OFFICE, OPERATOR
from counterfoil.kernel.engine import Engine
from counterfoil.kernel.errors import Refusal
from counterfoil.kernel.operations import command, query
from counterfoil.kernel.paging import Listing, Page, Paging
from counterfoil.kernel.storage import Table, among, param, starts_with
from counterfoil.kernel.transaction import Lock, Tx
from counterfoil.kernel.types import Count, Id, Input, Name, Time, View


class CustomerRow(NamedTuple):
    id: str
    created_at: int
    name: str | None = None
    level: int = 0
    vip: int = 0
    active: bool = True
    first_paid_at: int | None = None
    tokens_from: str = ""
    """Tokens with a lower id are revoked."""


customers = Table("customers", CustomerRow)
customers.index("name", "id", where=customers.c.name.is_not(None))

_PUT = customers.upserter(
    lambda new: {name: new[name] for name in ("name", "level", "vip", "active")}, returning=True
)
_ENROL = customers.upserter(lambda new: {"name": sa.func.coalesce(new.name, customers.c.name)})
_LOCK_ALL = customers.select(among(customers.c.id, "ids"), lock=True)
_MARK_PAID = customers.overwrite("first_paid_at")
_LIST = Listing(customers, "name", ascending=True, prefix=starts_with(customers.c.id, param("prefix")))


class CustomerDefinition(Input):
    name: Name | None = None
    level: Count = 0
    vip: Count | bool = 0
    active: bool = True


class Customer(View):
    id: str
    name: str | None
    level: int
    vip: int
    active: bool
    created_at: Time


class CustomerFilter(Paging):
    prefix: Id | None = None
    name: Name | None = None


@command(OPERATOR)
async def put_customer(tx: Tx, id: Id, definition: CustomerDefinition) -> Customer:
    """Create or replace a customer. One who is not active can't sign in or buy, and keeps all records."""
    tx.locking(Lock.BUYER, [id])
    row = CustomerRow(id, tx.now, definition.name, definition.level, int(definition.vip), definition.active)
    if not definition.active:
        tx.on_commit.append(tx.engine.cache.clear)
    return Customer.of((await _PUT(tx, [row]))[0])


@query(OFFICE)
async def get_customer(tx: Tx, id: Id) -> Customer:
    """Read a customer."""
    return Customer.of(await find_customer(tx, id))


@query(BUYER)
async def get_me(tx: Tx) -> Customer:
    """Read the buyer's own record."""
    return await get_customer(tx, tx.buyer)


@query(OFFICE)
async def list_customers(tx: Tx, filter: CustomerFilter) -> Page[Customer]:
    """List customers, by the start of their id or by their exact name."""
    return await _LIST.page(tx, filter, Customer.of)


async def find_customer(tx: Tx, id: str, lock: bool = False) -> CustomerRow:
    if lock:
        tx.locking(Lock.BUYER, [id])
    return await customers.require(tx, "customer", id, lock=lock)


async def lock_customer(tx: Tx, id: str) -> CustomerRow:
    return await find_customer(tx, id, lock=True)


async def lock_buyer(tx: Tx) -> CustomerRow:
    buyer = await lock_customer(tx, tx.buyer)
    if not buyer.active:
        raise Refusal("customer_inactive", f"The customer {buyer.id!r} has been deactivated.")
    return buyer


async def lock_customers(tx: Tx, ids: Iterable[str]) -> dict[str, CustomerRow]:
    """Those that exist, locked in order with one statement."""
    wanted = sorted(set(ids))
    tx.locking(Lock.BUYER, wanted)
    return {row.id: row for row in await tx.all(_LOCK_ALL, ids=wanted)}


async def enrol_customers(tx: Tx, names: Mapping[str, str | None]) -> None:
    """Creates those who are missing, renames those who are given a name, and locks them all."""
    tx.locking(Lock.BUYER, names)
    await _ENROL(tx, [CustomerRow(id, tx.now, names[id]) for id in sorted(names)])


async def shopper(tx: Tx) -> CustomerRow | None:
    """None for a guest."""
    return None if tx.actor.customer is None else await find_customer(tx, tx.actor.customer)


async def note_first_payment(tx: Tx, customer: CustomerRow) -> None:
    if customer.first_paid_at is None:
        await tx.all(_MARK_PAID, id=customer.id, first_paid_at=tx.now)


def wire(engine: Engine) -> None:
    async def staff_name_a_real_customer(tx: Tx) -> None:
        if tx.actor.customer is not None and tx.actor.is_staff:
            await find_customer(tx, tx.actor.customer)

    engine.before_work.append(staff_name_a_real_customer)
