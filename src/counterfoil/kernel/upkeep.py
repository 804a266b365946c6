"""The kernel's own recurring work, and what staff can see and do about jobs."""

from typing import Any, Literal

from pydantic_core import from_json

from counterfoil.kernel import answers, pools
from counterfoil.kernel.actors import OFFICE, SYSTEM
from counterfoil.kernel.clock import DAY, HOUR, MINUTE
from counterfoil.kernel.events import events
from counterfoil.kernel.ids import first_id_at
from counterfoil.kernel.jobs import JobRow, job, jobs
from counterfoil.kernel.marks import lock_mark, move_mark
from counterfoil.kernel.operations import command, query
from counterfoil.kernel.paging import Listing, Page, Paging
from counterfoil.kernel.storage import param, starts_with
from counterfoil.kernel.storage.table import PRUNE_STEP
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Id, Time, View

EVENTS_LAST = 90 * DAY
EVENTS_PRUNED = "events_pruned"
"""A mark: a reader who has not reached this position has missed an event."""

_PRUNE_EVENTS = events.delete(events.unlocked(events.c.id < param("before"), most=PRUNE_STEP))
_LIST = Listing(
    jobs,
    ascending=True,
    # A job's id starts with its name, so the key finds it.
    name=starts_with(jobs.c.id, param("name")) & jobs.matches("name"),
    waiting=jobs.c.due_at.is_not(None),
    failed=jobs.c.due_at.is_(None),
)

JobState = Literal["waiting", "failed"]


class Job(View):
    id: str
    name: str
    arguments: dict[str, Any]
    state: JobState
    due_at: Time | None
    attempts: int
    error: str | None


class JobFilter(Paging):
    state: JobState | None = None
    name: Id | None = None


@job(every=MINUTE)
@command(SYSTEM)
async def expire_holds(tx: Tx) -> bool:
    return await pools.expire(tx)


@job(every=HOUR)
@command(SYSTEM)
async def prune_answers(tx: Tx) -> bool:
    return await answers.prune(tx)


@job(every=HOUR)
@command(SYSTEM)
async def prune_events(tx: Tx) -> bool:
    last = await lock_mark(tx, "events")
    gone = await tx.all(_PRUNE_EVENTS, before=first_id_at("evt", tx.now - EVENTS_LAST))
    # Events that nobody has read have no position yet. They use one up, which puts every reader behind.
    highest = max((row.position or last + 1 for row in gone), default=0)
    if highest > last:
        await move_mark(tx, "events", highest)
    if highest > await lock_mark(tx, EVENTS_PRUNED):
        await move_mark(tx, EVENTS_PRUNED, highest)
    return len(gone) == PRUNE_STEP


@query(OFFICE)
async def list_jobs(tx: Tx, filter: JobFilter) -> Page[Job]:
    """List the work that is waiting or has given up."""
    return await _LIST.page(tx, filter, _view, **({filter.state: True} if filter.state else {}))


@command(OFFICE)
async def retry_job(tx: Tx, id: Id) -> Job:
    """Run a waiting or failed job now, with a fresh set of attempts."""
    row = await jobs.require(tx, "job", id, lock=True)
    if row.leased_until <= tx.now:
        row = row._replace(due_at=tx.now, attempts=0)
        await jobs.save(tx, [row])
        tx.on_commit.append(tx.engine.worker.wake)
    return _view(row)


def _view(row: JobRow) -> Job:
    return Job.of(
        row, arguments=from_json(row.arguments), state="failed" if row.due_at is None else "waiting"
    )
