"""Carts in the database: one row each, keyed by owner. With Redis, a `Visit` says what its copies add."""

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pydantic_core import from_json

from counterfoil.access.tokens import TOKENS_LAST
from counterfoil.carts import rules
from counterfoil.carts.rules import Contents, Line
from counterfoil.kernel.actors import SYSTEM, Actor, Role
from counterfoil.kernel.clock import HOUR
from counterfoil.kernel.ids import first_id_at
from counterfoil.kernel.jobs import job
from counterfoil.kernel.operations import command
from counterfoil.kernel.storage import Table, param
from counterfoil.kernel.transaction import Lock, Tx
from counterfoil.kernel.types import json_text


class CartRow(NamedTuple):
    owner: str
    version: int = 0
    lines: str = "[]"
    stamp: str = ""
    """New with every change. Two histories of a cart can reach the same version, but never the same stamp."""

    @property
    def contents(self) -> Contents:
        return Contents(self.version, [Line(*line) for line in from_json(self.lines)])


carts = Table("carts", CartRow, key=("owner",))

_OVERWRITE = carts.overwrite("version", "lines", "stamp")
_PRUNE = carts.pruner(carts.c.owner >= "guest/", carts.c.owner < param("before"))


class Copy(NamedTuple):
    """A cart as Redis has it."""

    row: CartRow
    trail: Sequence[str] = ()
    """The stamps that it went through, from the last one known to be in the database to its own."""

    def continues(self, stored: CartRow) -> bool:
        """If not, the database has gone another way and the copy is stale, whatever its version."""
        return stored.stamp in self.trail


@dataclass(slots=True)
class Visit:
    """One run of one operation, with Redis in front."""

    copies: dict[str, Copy | None] = field(default_factory=dict)
    """The carts that it may use. None where the database's row is all there is."""
    draft: Contents | None = None
    """If set, the cart is changed here and not in the database."""


class Visits(dict[int, Visit]):
    """By the identity of the run's own `Actor` object, the one thing that it hands to its transaction."""

    def begin(self, actor: Actor) -> tuple[Actor, Visit]:
        """It lasts as long as the actor answered here: a command goes on if its request is cancelled."""
        own = replace(actor)
        self[id(own)] = visit = Visit()
        weakref.finalize(own, self.pop, id(own))
        return own, visit


class CopyNeeded(Exception):
    """Undoes an operation that reached for a cart unannounced. It runs again once Redis has been asked."""

    def __init__(self, owner: str) -> None:
        self.owner = owner


def own_cart(tx: Tx) -> str:
    return guest_cart(tx.actor.id) if tx.actor.role == Role.GUEST else f"customer/{tx.buyer}"


def guest_cart(token_id: str) -> str:
    return f"guest/{token_id}"


async def stored_cart(tx: Tx, owner: str) -> CartRow:
    return await carts.get(tx, owner) or CartRow(owner)


def stamped(tx: Tx, owner: str, cart: Contents) -> CartRow:
    return CartRow(owner, cart.version, json_text(cart.lines), tx.ids.new("crt"))


async def read_cart(tx: Tx, owner: str) -> Contents:
    visit = _visit(tx, owner)
    if visit and visit.draft:
        return visit.draft
    copy, row = visit and visit.copies[owner], await stored_cart(tx, owner)
    return (copy.row if copy and copy.continues(row) else row).contents


async def lock_cart(tx: Tx, owner: str) -> Contents:
    if (visit := _visit(tx, owner)) and visit.draft:
        return visit.draft
    tx.locking(Lock.CART, [owner])
    while not (row := await carts.get(tx, owner, lock=True)):
        if await carts.insert_new(tx, [CartRow(owner)]):
            return Contents()
    return row.contents


async def save_cart(tx: Tx, owner: str, cart: Contents) -> None:
    """After `lock_cart`."""
    if (visit := _visit(tx, owner)) and visit.draft:
        visit.draft = cart
    else:
        await tx.all(_OVERWRITE, **stamped(tx, owner, cart)._asdict())


def _visit(tx: Tx, owner: str) -> Visit | None:
    visit = tx.engine.part(Visits).get(id(tx.actor))
    if visit and owner not in visit.copies:
        raise CopyNeeded(owner)
    return visit


async def take_out_of_cart(tx: Tx, bought: Mapping[str, int]) -> None:
    if bought:
        owner = own_cart(tx)
        await save_cart(tx, owner, rules.take_out(await lock_cart(tx, owner), bought))


@job(every=HOUR)
@command(SYSTEM)
async def prune_guest_carts(tx: Tx) -> bool:
    """A guest's cart lasts as long as the token that opens it."""
    before = guest_cart(first_id_at("tok", tx.now - TOKENS_LAST))
    return await _PRUNE(tx, before=before)
