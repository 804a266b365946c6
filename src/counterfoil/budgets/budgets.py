"""A budget, its cap and its history. Its row's lock guards all of its reservations."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from counterfoil.kernel import pools
from counterfoil.kernel.actors import FINANCE
from counterfoil.kernel.assets import require_assets
from counterfoil.kernel.errors import Refusal
from counterfoil.kernel.events import emit
from counterfoil.kernel.operations import command, query
from counterfoil.kernel.paging import Listing, Page, Paging
from counterfoil.kernel.storage import Table
from counterfoil.kernel.transaction import Lock, Tx
from counterfoil.kernel.types import Amount, Id, Input, Name, Time, View

POOL = "budget/"

Label = Annotated[Name, Field(max_length=128)]
Happened = Literal["cap_set", "reserved", "committed", "released", "expired", "adjusted"]


class BudgetRow(NamedTuple):
    id: str
    project: str
    period: str
    currency: str
    created_at: int
    changes: int = 0


class BudgetChangeRow(NamedTuple):
    budget: str
    sequence: int
    what: str
    amount: int
    reservation: str | None
    adjustment: str | None
    reason: str
    actor: str
    at: int


budgets = Table("budgets", BudgetRow)
budgets.index("project", "period", "currency", unique=True)
changes = Table("budget_changes", BudgetChangeRow, key=("budget", "sequence"))
changes.index("reservation", "budget", "sequence", where=changes.c.reservation.is_not(None))
changes.index("adjustment", "budget", unique=True, where=changes.c.adjustment.is_not(None))

_SAME = budgets.select(budgets.matches("project", "period", "currency"), order_by=())
_COUNT = budgets.assign("changes")
_LIST = Listing(budgets, "project", "period", "currency", ascending=True)
_HISTORY = Listing(changes, "budget", "reservation", by=("sequence",))


class BudgetDefinition(Input):
    project: Label
    period: Label
    currency: Id
    cap: Amount


class Budget(View):
    id: str
    project: str
    period: str
    currency: str
    cap: int
    reserved: int
    committed: int
    available: int
    created_at: Time


class BudgetFilter(Paging):
    project: Label | None = None
    period: Label | None = None
    currency: Id | None = None


class BudgetChange(View):
    sequence: int
    what: Happened
    amount: int
    reservation: str | None
    adjustment: str | None
    reason: str
    actor: str
    at: Time


class BudgetChangeFilter(Paging):
    reservation: Id | None = None


@command(FINANCE, traffic="trading")
async def put_budget(tx: Tx, id: Id, definition: BudgetDefinition) -> Budget:
    """Create a budget or change its cap. Its project, period and currency never change."""
    await require_assets(tx, "currency", [definition.currency])
    identity = definition.model_dump(exclude={"cap"})
    tx.locking(Lock.DOCUMENT, [POOL + id])
    created = await budgets.insert_new(tx, [BudgetRow(id, created_at=tx.now, **identity)])
    same = await tx.first(_SAME, **identity)
    if same is None:
        raise Refusal("budget_conflict", "A budget's project, period and currency never change.")
    if same.id != id:
        detail = f"The budget {same.id!r} has this project, period and currency."
        raise Refusal("budget_exists", detail, budget=same.id)
    budget, pool = await find_budget(tx, id, lock=True), POOL + id
    cap = (await pools.levels(tx, [pool]))[pool].capacity

    def too_low(pool: str, free: int) -> Refusal:
        detail = f"{cap - free} is reserved or committed, so the cap can't be lower."
        return Refusal("over_budget", detail, least_cap=cap - free)

    if created or definition.cap != cap:
        await pools.resize(tx, {pool: definition.cap - cap}, "cap", too_low, id)
        await record(tx, budget, "cap_set", definition.cap)
    return (await _views(tx, [budget]))[0]


@query(FINANCE)
async def get_budget(tx: Tx, id: Id) -> Budget:
    """Read a budget, with what is reserved, committed and available."""
    return (await _views(tx, [await find_budget(tx, id)]))[0]


@query(FINANCE)
async def list_budgets(tx: Tx, filter: BudgetFilter) -> Page[Budget]:
    """List budgets by id."""
    found, cursor = await _LIST.rows(tx, filter)
    return Page(data=await _views(tx, found), next_cursor=cursor)


@query(FINANCE)
async def list_budget_history(tx: Tx, id: Id, filter: BudgetChangeFilter) -> Page[BudgetChange]:
    """Who changed a budget, by how much and why, newest first."""
    await find_budget(tx, id)
    return await _HISTORY.page(tx, filter, BudgetChange.of, budget=id)


async def find_budget(tx: Tx, id: str, lock: bool = False) -> BudgetRow:
    if lock:
        tx.locking(Lock.DOCUMENT, [POOL + id])
    return await budgets.require(tx, "budget", id, lock=lock)


async def record(
    tx: Tx,
    budget: BudgetRow,
    what: Happened,
    amount: int,
    reservation: str | None = None,
    reason: str = "",
    adjustment: str | None = None,
) -> BudgetChangeRow:
    """A command makes one change to the budget that it has locked."""
    sequence = budget.changes + 1
    row = BudgetChangeRow(
        budget.id, sequence, what, amount, reservation, adjustment, reason, tx.actor.label, tx.now
    )
    await tx.all(_COUNT, id=budget.id, changes=sequence)
    tx.defer(changes.insert, row)
    emit(tx, f"budget.{what}", budget.id, amount=amount, reservation=reservation, adjustment=adjustment)
    return row


async def _views(tx: Tx, found: list[BudgetRow]) -> list[Budget]:
    levels = await pools.levels(tx, [POOL + budget.id for budget in found])
    return [
        Budget.of(
            budget, cap=level.capacity, reserved=level.held, committed=level.used, available=level.available
        )
        for budget, level in zip(found, levels.values(), strict=True)
    ]
