"""What a command or query works with: one transaction, one tenant, one actor and one moment."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from enum import IntEnum
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

from counterfoil.kernel.actors import Actor
from counterfoil.kernel.errors import Broken, Invalid
from counterfoil.kernel.storage import Fetcher, Session, Statement
from counterfoil.kernel.storage.table import Inserter, Row

if TYPE_CHECKING:
    from counterfoil.kernel.engine import Engine

T = TypeVar("T")

_TABLE_NAME = attrgetter("table.sql.name")


class Lock(IntEnum):
    """The one order in which rows are locked, after the request's key. Within a level, by name."""

    BUYER = 1
    """Guards all that a customer owns: checkouts, orders, their parts, and wallets."""
    CART = 2
    SELLER = 3
    DOCUMENT = 4
    """A batch, a budget, a setting: whatever belongs to no one buyer."""
    POOL = 5


class Tx:
    def __init__(self, engine: "Engine", session: Fetcher, actor: Actor, key: str | None = None) -> None:
        self.engine = engine
        self.session = session
        self.actor = actor
        self.tenant = actor.tenant
        self.key = key
        self.now = engine.clock()
        self.ids = engine.ids
        self.moved = False
        """Money or stock moved, so the request's key is kept for ever."""
        self.created: bool | None = None
        """Overrides whether the answer is a 201."""
        self.deferred: list[tuple[Inserter[Any], Any]] = []
        self.on_commit: list[Callable[[], object]] = []
        self._held: set[tuple[Lock, str]] = set()
        self._last_lock = (Lock.BUYER, "")

    @property
    def buyer(self) -> str:
        if self.actor.customer is None:
            raise Invalid("customer", "a secret key must name the buyer, with ?customer=ID")
        return self.actor.customer

    def all(self, statement: Statement[T], /, **params: Any) -> Awaitable[list[T]]:
        params["tenant"] = self.tenant.id
        params["now"] = self.now
        return self.session.fetch(statement, params)

    async def first(self, statement: Statement[T], /, **params: Any) -> T | None:
        found = await self.all(statement, **params)
        return found[0] if found else None

    def defer(self, inserter: Inserter[Row], row: Row) -> None:
        """Writes a row just before the commit, with others of its kind. Of equal keys, the lowest wins."""
        self.deferred.append((inserter, row))

    async def write_deferred(self) -> None:
        grouped: dict[Inserter[Any], list[Any]] = {}
        for inserter, row in self.deferred:
            grouped.setdefault(inserter, []).append(row)
        self.deferred = []
        for inserter in sorted(grouped, key=_TABLE_NAME):
            rows = sorted(grouped[inserter], reverse=True)
            unique = dict(zip(map(inserter.table.key_of, rows), rows, strict=True))
            await inserter(self, [*reversed(unique.values())])

    def locking(self, level: Lock, names: Iterable[str]) -> None:
        """Announces locks that are about to be taken, in sorted order."""
        new = sorted({(level, name) for name in names} - self._held)
        if new:
            if new[0] < self._last_lock:
                raise Broken(f"Locking {level.name} {new[0][1]!r} after {self._last_lock} could deadlock.")
            self._held.update(new)
            self._last_lock = new[-1]

    def holds(self, level: Lock, name: str) -> bool:
        return (level, name) in self._held

    @asynccontextmanager
    async def attempt(self) -> AsyncIterator[None]:
        """If the block raises, it alone is undone, and the command may catch that and go on."""
        if not isinstance(self.session, Session):
            raise Broken("Only a transaction can be undone.")
        before = self.moved, [*self.deferred], [*self.on_commit], {*self._held}, self._last_lock
        await self.session.script("SAVEPOINT attempt")
        try:
            yield
            await self.session.script("RELEASE attempt")
        except Exception:
            self.moved, self.deferred, self.on_commit, self._held, self._last_lock = before
            await self.session.script("ROLLBACK TO attempt; RELEASE attempt")
            raise
