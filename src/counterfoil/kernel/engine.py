"""Runs an operation for an actor: permission, then replay, then the work, then the stored answer."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random
from typing import Any, TypeVar

from counterfoil.kernel import answers, staff_log
from counterfoil.kernel.actors import Actor, Role
from counterfoil.kernel.answers import Answer, RequestRow
from counterfoil.kernel.cache import BriefCache
from counterfoil.kernel.clock import Clock, system_clock
from counterfoil.kernel.errors import Broken, Busy, NotFound, Refusal
from counterfoil.kernel.ids import Ids
from counterfoil.kernel.jobs import AnswerLater, Request
from counterfoil.kernel.operations import Call, FollowedUp
from counterfoil.kernel.settings import obey_pause
from counterfoil.kernel.storage import Database, Session
from counterfoil.kernel.tallies import Tallies
from counterfoil.kernel.tenants import Tenant, load_tenant
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.vault import Vault
from counterfoil.kernel.worker import Worker

R = TypeVar("R")
Hook = Callable[[Tx], Awaitable[None]]
Runner = Callable[[Actor, Call[Any], str | None], Awaitable[Answer[Any]]]
Interceptor = Callable[[Runner, Actor, Call[Any], str | None], Awaitable[Answer[Any]]]
Earlier = Callable[[Tx], Awaitable[RequestRow | None]]
"""Locks the request's key, and answers what an earlier copy of the request left under it."""
Outcome = Answer[R] | Refusal | AnswerLater | None
"""None: an earlier copy of the request is still waiting for an outside answer."""


class Engine:
    def __init__(
        self,
        database: Database,
        read_secret: Callable[[], str],
        clock: Clock = system_clock,
        random: Random | None = None,
    ) -> None:
        self.database = database
        self.clock = clock
        self.ids = Ids(clock, random)
        self.vault = Vault(read_secret)
        self.cache = BriefCache(clock)
        self.tallies = Tallies()
        self.worker = Worker(self)
        self.patience_seconds = 10.0
        """How long a duplicate waits for a pending answer."""
        self.before_work: list[Hook] = []
        self.before_commit: list[Hook] = []
        self.on_close: list[Callable[[], Awaitable[object]]] = []
        self._parts: dict[type, Any] = {}
        self._runner: Runner = self._perform

    def intercept(self, interceptor: Interceptor) -> None:
        """Wraps every permitted operation, outside its transaction. The last one added is outermost."""
        self._runner = partial(interceptor, self._runner)

    def provide(self, kind: type[R], part: R) -> None:
        """Gives this process its one instance of something that features share, such as a client."""
        self._parts[kind] = part

    def part(self, kind: type[R]) -> R:
        """What was provided, or else a default instance."""
        if kind not in self._parts:
            self._parts[kind] = kind()
        return self._parts[kind]  # type: ignore[no-any-return]

    async def tenant(self, id: str) -> Tenant:
        tenant = await self.cache.get(f"tenant/{id}", lambda: load_tenant(self.database, id))
        if tenant is None:
            raise NotFound("tenant", id)
        return tenant

    async def system(self, tenant: str, request: Request | None = None) -> "Caller":
        return Caller(self, Actor.system(await self.tenant(tenant)), request)

    async def close(self) -> None:
        await self.worker.stop()
        await self.tallies.flush(self)
        for close in self.on_close:
            await close()
        await self.database.close()

    async def run(self, actor: Actor, call: Call[R], key: str | None = None) -> Answer[R]:
        """Raises a `Refusal`, fresh or replayed, or another `Problem`."""
        call.operation.authorize(actor)
        return await self._runner(actor, call, None if actor.role == Role.PUBLIC else key)

    async def _perform(self, actor: Actor, call: Call[R], key: str | None) -> Answer[R]:
        operation = call.operation
        if operation.kind == "command":
            return await self._command(actor, call, key)
        if operation.kind == "flow":
            caller = Caller(self, actor, key=key)
            value = await operation(caller, **call.arguments)
            return Answer(operation, 200, value, replayed=key in caller.replayed)
        async with self.database.snapshot(operation.bulk) as session:
            value = await self._work(Tx(self, session, actor), call)
        return Answer(operation, 200, value)

    async def _command(self, actor: Actor, call: Call[R], key: str | None) -> Answer[R]:
        request = Request(actor.scope, key) if key else None
        earlier = partial(answers.claim, request=request, fingerprint=call.fingerprint()) if request else None
        outcome = await self._commit(actor, call, request, earlier)
        if isinstance(outcome, AnswerLater):
            await self.worker.run(actor.tenant.id, outcome.job)
            outcome = await self._wait_for(actor, call, outcome.request, replayed=False)
        elif outcome is None and request:
            outcome = await self._wait_for(actor, call, request, replayed=True)
        self.tallies.count_outcome(actor.tenant.id, self.clock(), outcome, keyed=bool(key))
        if not isinstance(outcome, Answer):
            raise outcome or Broken("A command left no answer.")
        return outcome

    async def settle(self, actor: Actor, call: Call[R], request: Request) -> None:
        """Runs a job's last command and stores its outcome under the pending key, unless that has one.

        The command may in turn `answer_later`, if `actor` is of the request's scope. No interceptor sees it,
        so it must not use a cart.
        """

        async def earlier(tx: Tx) -> RequestRow | None:
            row = await answers.requests.get(tx, *request, lock=True)
            return row if row and row.status is not None else None

        outcome = await self._commit(actor, call, request, earlier)
        if isinstance(outcome, AnswerLater):
            await self.worker.run(actor.tenant.id, outcome.job)

    async def _commit(
        self, actor: Actor, call: Call[R], request: Request | None, earlier: Earlier | None
    ) -> Outcome[R]:
        work = partial(self._attempt, actor, call, request, earlier)
        tx, outcome = await self.database.write(work, call.operation.bulk)
        for callback in tx.on_commit:
            callback()
        return outcome

    async def _attempt(
        self, actor: Actor, call: Call[R], request: Request | None, earlier: Earlier | None, session: Session
    ) -> tuple[Tx, Outcome[R]]:
        tx = Tx(self, session, actor, request and request.key)
        if earlier and (row := await earlier(tx)):
            return tx, None if row.status is None else answers.replay(tx, row, call.operation)
        try:
            return tx, await self._succeed(tx, call, request)
        except (Refusal, FollowedUp) as refused:
            refusal = refused.refusal if isinstance(refused, FollowedUp) else refused
            # Starting over costs a refusal one round trip; a savepoint would cost every success one.
            await session.restart()
            tx = Tx(self, session, actor)
            if earlier and (row := await earlier(tx)):
                return tx, None if row.status is None else answers.replay(tx, row, call.operation)
            if isinstance(refused, FollowedUp):
                await refused.follow_up(tx)
            await self._finish(tx, request, refusal, subject=None)
            return tx, refusal

    async def _succeed(self, tx: Tx, call: Call[R], request: Request | None) -> Answer[R] | AnswerLater:
        operation = call.operation
        if operation.traffic and tx.actor.role != Role.SYSTEM:
            await obey_pause(tx, operation.traffic)
        try:
            value = await self._work(tx, call)
        except AnswerLater as later:
            if not request:
                await answers.claim(tx, later.request, fingerprint="")
            staff_log.record(tx, call, None)
            await self._finish(tx, None, later, subject=None)
            return later
        created = operation.creates if tx.created is None else tx.created
        answer = Answer(operation, 201 if created else 200, value)
        # A model takes long to say that it lacks an attribute, so it is asked only if the id is wanted.
        wanted = tx.moved or operation.logged
        made = getattr(value, "id", None) if wanted else None
        staff_log.record(tx, call, made)
        await self._finish(tx, request, answer, (made or operation.name) if tx.moved else None)
        return answer

    async def _work(self, tx: Tx, call: Call[R]) -> R:
        for hook in self.before_work:
            await hook(tx)
        return await call.operation(tx, **call.arguments)

    async def _finish(
        self, tx: Tx, request: Request | None, outcome: Outcome[R], subject: str | None
    ) -> None:
        for hook in self.before_commit:
            await hook(tx)
        if tx.deferred:
            await tx.write_deferred()
        if request and isinstance(outcome, (Answer, Refusal)):
            await answers.store(tx, *request, outcome, subject)

    async def _wait_for(
        self, actor: Actor, call: Call[R], request: Request, replayed: bool
    ) -> Answer[R] | Refusal:
        give_up_at, pause = time.monotonic() + self.patience_seconds, 0.01
        while True:
            async with self.database.snapshot() as session:
                tx = Tx(self, session, actor)
                row = await answers.requests.get(tx, *request)
            if row and row.status is not None:
                outcome = answers.replay(tx, row, call.operation)
                outcome.replayed = replayed
                return outcome
            if time.monotonic() >= give_up_at:
                raise Busy("The request is waiting for an outside service. Repeat it with the same key.")
            await asyncio.sleep(pause := min(pause * 1.5, 0.25))


@dataclass(frozen=True, slots=True)
class Caller:
    """An engine and an actor: what a flow, a page or the command line runs operations with."""

    engine: Engine
    actor: Actor
    request: Request | None = None
    """The pending request that this job must answer."""
    key: str | None = None
    """The request key that a flow was given, to pass on to its one command that needs it."""
    replayed: set[str] = field(default_factory=set)
    """Holds that key once its command has been answered from the store."""

    async def run(self, call: Call[R], key: str | None = None) -> R:
        answer = await self.engine.run(self.actor, call, key)
        if key and key == self.key and answer.replayed:
            self.replayed.add(key)
        return answer.value

    async def answer(self, call: Call[Any]) -> None:
        """A job's last command. Its answer or refusal goes to the request that is waiting, once."""
        if self.request is None:
            raise Broken("No request is waiting for this job.")
        await self.engine.settle(self.actor, call, self.request)

    def as_system(self) -> "Caller":
        """For the steps of a flow that no key may ask for directly."""
        return replace(self, actor=Actor.system(self.actor.tenant, self.actor.label))
