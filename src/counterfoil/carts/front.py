"""Redis in front of the carts. The operations are the same ones; only where they find the cart differs.

Adding and changing run against a draft, which goes to Redis. Any other command that uses a cart, such as a
checkout, an order or a merge, has it fenced and saved first, and then works on the database as ever.
"""

from contextlib import suppress
from typing import Any

from counterfoil.carts.hashes import Hashes, Held
from counterfoil.carts.operations import add_to_cart, change_cart, get_cart
from counterfoil.carts.store import CopyNeeded, Visit, Visits, stamped, stored_cart
from counterfoil.carts.write_behind import WriteBehind
from counterfoil.config import Config
from counterfoil.kernel.actors import Actor, Role
from counterfoil.kernel.answers import Answer, requests
from counterfoil.kernel.engine import Engine, Runner
from counterfoil.kernel.errors import Busy, Refusal
from counterfoil.kernel.operations import Call
from counterfoil.kernel.redis import Redis, RedisDown
from counterfoil.kernel.replays import conclude, quick_reads, replay, request_row
from counterfoil.kernel.settings import refuse_if_paused

MOST_UNSAVED = 20
"""Changes to one cart. The next goes to the database, and takes these along."""
LARGEST_CART = 32 * 1024
"""In bytes, about 200 lines. Larger ones stay in the database, so that every batch is small."""


class Front:
    def __init__(self, engine: Engine, write_behind: WriteBehind) -> None:
        self._engine, self._write_behind = engine, write_behind
        self._hashes, self._visits = Hashes(engine), engine.part(Visits)
        self._cart_users: set[str] = set()
        """Operations that have needed the buyer's cart, and are now given it without a false start."""

    async def __call__(self, run: Runner, actor: Actor, call: Call[Any], key: str | None) -> Answer[Any]:
        if call.operation.kind == "flow":
            return await run(actor, call, key)
        has_cart = actor.customer is not None or actor.role == Role.GUEST
        if has_cart and call.operation in (get_cart, add_to_cart, change_cart):
            with suppress(RedisDown):
                if answer := await self._in_redis(actor, call, key):
                    return answer
        expected = has_cart and call.operation.name in self._cart_users
        return await self._in_database(run, actor, call, key, actor.scope if expected else None)

    async def _in_redis(self, actor: Actor, call: Call[Any], key: str | None) -> Answer[Any] | None:
        """None leaves the request to the database."""
        # Redis is read first: whatever has left the hash by then is in the database.
        owner, operation = actor.scope, call.operation
        held = await self._hashes.read(actor.tenant.id, owner, key)
        actor, visit = self._visits.begin(actor)
        tx = quick_reads(self._engine, actor)
        stored = await stored_cart(tx, owner)
        if len(stored.lines) > LARGEST_CART:
            return None
        current = held.copy.continues(stored)
        if operation.traffic:
            if key and (earlier := await requests.get(tx, owner, key)):
                return replay(tx, call, earlier)
            if current and held.answers:
                return replay(tx, call, held.answers[0])
            refuse_if_paused(actor.tenant, operation.traffic)
            if current and len(held.copy.trail) > MOST_UNSAVED:
                return None
        visit.copies[owner], visit.draft = None, (held.copy.row if current else stored).contents
        try:
            for hook in self._engine.before_work:
                await hook(tx)
            answer = Answer(operation, 200, await operation(tx, **call.arguments))
        except Refusal:
            return None  # The database refuses too, and stores that under the key.
        if operation is get_cart:
            if not current and stored.version:
                await self._hashes.set(held, stored)
            return answer
        if len(answer.encode()) > LARGEST_CART:
            return None
        try:
            keep = request_row(tx, call, key, answer) if key else None
            if not await self._hashes.set(held, stored, stamped(tx, owner, visit.draft), keep):
                return None
        except RedisDown as down:
            if key:
                raise
            raise Busy("The cart may or may not have changed. Read it again.") from down
        for callback in tx.on_commit:
            callback()
        return conclude(tx, answer, keyed=bool(key))

    async def _in_database(
        self, run: Runner, actor: Actor, call: Call[Any], key: str | None, needed: str | None
    ) -> Answer[Any]:
        fences: list[Held] = []
        actor, visit = self._visits.begin(actor)
        try:
            while True:
                if needed:
                    await self._prepare(actor, call, visit, needed, fences)
                try:
                    answer = await run(actor, call, key)
                    break
                except CopyNeeded as missing:
                    needed = missing.owner
                    if needed == actor.scope:
                        self._cart_users.add(call.operation.name)
        except Exception:
            # Not `finally`: a cancelled request's command may still commit, so its fences must stand.
            await self._unfence(fences)
            raise
        await self._unfence(fences)
        return answer

    async def _prepare(
        self, actor: Actor, call: Call[Any], visit: Visit, owner: str, fences: list[Held]
    ) -> None:
        visit.copies[owner] = None
        with suppress(RedisDown):
            if call.operation.kind == "query":
                visit.copies[owner] = (await self._hashes.read(actor.tenant.id, owner)).copy
                return
            fences.append(held := await self._hashes.fence(actor.tenant.id, owner))
            if held.unsaved:
                await self._write_behind.save([held])

    async def _unfence(self, fences: list[Held]) -> None:
        for held in fences:
            await self._hashes.unfence(held)


def wire(engine: Engine) -> None:
    if url := engine.part(Config).redis:
        engine.part(Redis).connect(engine, url)
        engine.provide(WriteBehind, write_behind := WriteBehind(engine))
        engine.on_close.insert(0, write_behind.close)
        engine.intercept(Front(engine, write_behind))
