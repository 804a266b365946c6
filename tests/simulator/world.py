"""A run: tenants take turns in rounds, time passes, jobs run late, and at the end all must agree."""

import asyncio
import hashlib
import inspect
import math
from collections import Counter, deque
from contextlib import suppress
from itertools import accumulate
from random import Random
from unittest.mock import patch

import sqlalchemy as sa

from counterfoil.access.tenants import NewTenant, create_tenant
from counterfoil.app import audit
from counterfoil.kernel.clock import SECOND
from counterfoil.kernel.errors import Busy
from counterfoil.kernel.jobs import POLICIES
from counterfoil.kernel.storage import Statement, is_postgres, sqlite
from counterfoil.orders.records import archived_orders
from tests.simulator.features import Features
from tests.simulator.machine import Machine
from tests.simulator.shop import Shop

_ARCHIVED = Statement.of_values(sa.select(sa.func.count()).select_from(archived_orders.sql), int)

TIMEZONES = ("Asia/Shanghai", "America/New_York", "Asia/Kolkata")
RIVALRY = 0.25
SETTLING_SECONDS = (1, 60, 900, 3600, *[6 * 3600] * 4, *[86_400] * 9)


class World:
    def __init__(self, db, seed, only=None, redis=None):
        self.seed, self.random = seed, Random(seed)
        self.features = Features(only)
        self.machine = Machine(db, seed, self._provide, redis)
        self.clock = self.machine.clock
        self.shops = []
        self.undisturbed = True
        self.ran, self.outcomes = Counter(), Counter()
        self.digest = hashlib.sha256()
        """Of every request and answer, so that two runs can be compared."""
        self._recent = deque(maxlen=40)

    @property
    def engine(self):
        """Another one after each crash."""
        return self.machine.engine

    def _provide(self, engine):
        for provide in self.features.hooks("provide"):
            provide(self, engine)

    async def run(self, operations):
        for prepare in self.features.hooks("prepare"):
            prepare(self)
        await self.machine.start(create=True)
        try:
            for zone in TIMEZONES:
                created = await create_tenant(
                    self.engine, NewTenant(name=zone, currency="CNY", timezone=zone)
                )
                self.shops.append(Shop(self, created, zone))
            await self._each("set_up")
            while self.ran.total() < operations:
                await self._round()
            await self._settle()
        except Exception as failure:
            recent = "\n".join(" ".join(str(part)[:300] for part in entry) for entry in self._recent)
            failure.add_note(f"Seed {self.seed}, operation {self.ran.total()}. Last requests:\n{recent}")
            raise
        finally:
            self.machine.may_fail = False
            await self.machine.stop()
        assert not self.machine.faults["deadlock"], "The database broke a deadlock."

    def note(self, shop, request, reply):
        method, url, _, body = request
        self.digest.update(b"%s %d %s" % (url.encode(), *reply))
        self._recent.append((shop.zone, self.clock(), shop.certain, method, url, body, *reply))
        if reply[0] == 409:
            self.outcomes[reply[1].partition(b'"status":409,"code":"')[2].partition(b'"')[0].decode()] += 1

    async def recover(self, stalled):
        """A request that stalls is waiting for a job, or for a lease to end."""

        async def let_jobs_run():
            self._jobs_ran = True
            self.clock.advance(20)
            await self.engine.worker.run_due()

        self.undisturbed = False
        await self.machine.recover(let_jobs_run if stalled else None)

    async def _round(self):
        luck = self.random.random()
        most_seconds = 2 * 86_400 if luck < 0.004 else 1200 if luck < 0.04 else 20
        self.clock.advance(self.random.randint(1, most_seconds))
        await self._each("before_round")
        self._jobs_ran = self.random.random() < 0.03
        self.undisturbed, self.machine.may_fail = not self._jobs_ran, True
        running = [self._failing_jobs()] if self._jobs_ran else []
        running += [chosen.run(shop) for shop in self.shops for chosen in self._choose(shop)]
        tasks = [asyncio.create_task(coroutine) for coroutine in running]
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            if outcome:
                raise outcome
        if not self._jobs_ran and self.random.random() < 0.06:
            self._jobs_ran = True
            await self._failing_jobs()
        self.machine.may_fail = False
        await self.machine.recover()
        for shop in self.shops:
            shop.has_rivals, shop.focus, self.undisturbed = False, None, True
        if self._jobs_ran:
            await self._catch_up()
        await self._each("check")

    def _choose(self, shop):
        shop.has_rivals = shop.chance(RIVALRY)
        choices = [each for each in self.features.operations if not (each.solo and shop.has_rivals)]
        count = shop.random.randint(2, 5) if shop.has_rivals else 1
        weights = list(accumulate(each.weight for each in choices))
        chosen = shop.random.choices(choices, cum_weights=weights, k=count)
        if shop.has_rivals:
            shop.focus = shop.customer() if shop.chance(0.7) else None
            chosen = chosen[:1] * count if shop.chance(0.4) else chosen
        self.ran.update(each.run.__name__ for each in chosen)
        return chosen

    async def _failing_jobs(self):
        with suppress(Busy):
            async with self.machine.in_use():
                await self.engine.worker.run_due()

    async def _catch_up(self):
        """Outwaits any lease or first retry that a fault left behind, so that all that is due has run."""
        self.clock.advance(max(policy.lease for policy in POLICIES.values()) / SECOND + 1)
        await self._each("before_jobs")
        await self.engine.worker.run_due()
        await self._each("after_jobs")

    async def _settle(self):
        await self._each("calm")
        for seconds in SETTLING_SECONDS:
            self.clock.advance(seconds)
            await self._each("before_round")
            await self._catch_up()
        await self._each("check")
        await self._each("finish")
        for shop in self.shops:
            stuck = [job for job in await shop.all("/v1/jobs") if job["state"] == "failed" or job["error"]]
            assert not stuck, f"Jobs are stuck: {stuck}"
        (self.archived,) = await self.engine.database.fetch(_ARCHIVED, {})
        breaches = [breach for found in (await audit(self.engine)).values() for breach in found]
        assert not breaches, f"The audit found: {breaches}"

    async def _each(self, name):
        for hook in self.features.hooks(name):
            for shop in self.shops:
                if inspect.isawaitable(outcome := hook(shop)):
                    await outcome


class ThreadlessLoop(asyncio.SelectorEventLoop):
    """Does the work of threads in place, so that nothing but the seed decides what happens first."""

    def run_in_executor(self, executor, function, *arguments):
        async def in_place():
            return function(*arguments)

        return self.create_task(in_place())


def simulate(db, seed, operations, only=None, redis=None):
    """Runs on a loop of its own. `only` names the files of operations to use beside the basic ones."""

    async def run():
        world = World(str(db), seed, only, redis)
        await world.run(operations)
        return world

    with (
        patch.object(sqlite, "LONGEST_GROUP_SECONDS", math.inf),
        asyncio.Runner(loop_factory=None if redis or is_postgres(str(db)) else ThreadlessLoop) as runner,
    ):
        return runner.run(run())
