"""Saving what changed in Redis to the database, in short batches. Every node takes part."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress

from counterfoil.carts.hashes import Hashes, Held
from counterfoil.carts.store import CartRow, carts
from counterfoil.kernel.actors import SYSTEM
from counterfoil.kernel.answers import requests
from counterfoil.kernel.engine import Engine
from counterfoil.kernel.errors import Busy, NotFound
from counterfoil.kernel.operations import command
from counterfoil.kernel.redis import RedisDown
from counterfoil.kernel.transaction import Lock, Tx

BATCH = 50
EVERY_SECONDS = 0.25

log = logging.getLogger(__name__)

_LOCK = carts.upserter(lambda new: {"stamp": carts.c.stamp}, returning=True)


@command(SYSTEM)
async def save_cart_copies(tx: Tx, batch: list[Held]) -> None:
    """A cart and the keys of its changes commit together. A stale copy leaves nothing, not even its keys."""
    copies = {held.copy.row.owner: held.copy for held in batch}
    # Request keys come before carts in the lock order, so they go in before it is known which will stay.
    claimed = await requests.insert_new(tx, sorted(row for held in batch for row in held.answers))
    tx.locking(Lock.CART, copies)
    stored = await _LOCK(tx, [CartRow(owner) for owner in sorted(copies)])
    current = {row.owner: copies[row.owner].row for row in stored if copies[row.owner].continues(row)}
    await carts.save(tx, list(current.values()))
    for row in claimed:
        if row.scope not in current:
            await requests.remove(tx, row.scope, row.key)


class WriteBehind:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._hashes = engine, Hashes(engine)
        self._loop = asyncio.create_task(self._work())

    async def save(self, batch: Sequence[Held]) -> None:
        for tenant in sorted({held.tenant for held in batch}):
            own = [held for held in batch if held.tenant == tenant]
            if unsaved := [held for held in own if held.unsaved]:
                try:
                    caller = await self._engine.system(tenant)
                except NotFound:
                    continue  # Left by another installation, or by one since restored. It will expire.
                await self._engine.run(caller.actor, save_cart_copies.of(unsaved))
            await self._hashes.mark_saved(own)

    async def save_batch(self, even_if_taken: bool = False) -> bool:
        """Says whether there may be more."""
        batch = await self._hashes.take_unsaved(BATCH, even_if_taken)
        await self.save(batch)
        return len(batch) == BATCH

    async def stop(self) -> None:
        self._loop.cancel()
        await asyncio.wait([self._loop])

    async def close(self) -> None:
        """The last node to stop leaves nothing unsaved. While others still serve, it need not catch up."""
        await self.stop()
        with suppress(RedisDown, Busy, TimeoutError):
            async with asyncio.timeout(5):
                await self.save_batch(even_if_taken=True)
                while await self.save_batch():
                    pass

    async def _work(self) -> None:
        while True:
            await asyncio.sleep(EVERY_SECONDS)
            try:
                while await self.save_batch():
                    pass
            except RedisDown:
                pass
            except Busy as busy:
                log.warning("Carts are waiting for the database: %s", busy)
            except Exception:
                log.exception("Carts could not be saved.")
