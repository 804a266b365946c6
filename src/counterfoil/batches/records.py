"""The rows of a batch, and how staff see them."""

import unicodedata
from collections.abc import AsyncIterator
from typing import Literal, NamedTuple

from counterfoil.kernel.events import emit
from counterfoil.kernel.storage import Table, param
from counterfoil.kernel.transaction import Lock, Tx
from counterfoil.kernel.transitions import Machine
from counterfoil.kernel.types import Time, View
from counterfoil.wallets import steps

MOST_ROWS = 100_000

SheetKind = Literal["top_up", "deduct", "return"]
BatchKind = Literal["top_up", "deduct", "return", "reversal"]
BatchState = Literal["draft", "in_review", "approved", "rejected"]

DIRECTION = {"top_up": 1, "deduct": -1, "return": -1}
_BY_CATEGORY = {"Pd": "-", "Cf": ""}
"""Unicode's dashes, and its invisible formatting marks."""


class BatchRow(NamedTuple):
    id: str
    kind: str
    reference: str
    """A reversal's reference is the id of the batch that it undoes."""
    currency: str
    direction: int
    """1 if wallets are credited, -1 if they are debited."""
    created_by: str
    created_at: int
    total: int = 0
    row_count: int = 0
    left_out: int = 0
    invoice: str | None = None
    note: str = ""
    allow_debt: bool = False
    imported: bool = False
    state: str = "draft"
    version: int = 0
    process_id: str | None = None
    submitter: str | None = None
    """The key or person, where `submitted_by` is only a name."""
    submitted_by: str | None = None
    submitted_at: int | None = None
    decided_by: str | None = None
    decided_at: int | None = None
    decision_note: str = ""
    posted: int = 0
    linked: int = 0

    @property
    def series(self) -> dict[str, str]:
        """With a customer, this is the business key that posts once."""
        return {"kind": self.kind, "reference": self.reference, "currency": self.currency}


class BatchLineRow(NamedTuple):
    batch: str
    customer: str
    row: int
    amount: int
    seller: str | None


class PostingRow(NamedTuple):
    """A business key, and the one entry that paid it: ours, or one of an earlier system."""

    kind: str
    reference: str
    currency: str
    customer: str
    batch: str
    amount: int
    """Signed, as the wallet sees it."""
    seller: str | None
    sequence: int | None
    earlier_entry: str | None


class EarlierEntryRow(NamedTuple):
    """Imported history. It moves no money and is never altered."""

    id: str
    kind: str
    reference: str
    currency: str
    customer: str
    amount: int
    deleted: bool


class InvoiceRow(NamedTuple):
    invoice: str
    batch: str


batches = Table("batches", BatchRow)
batches.index("state", "id")
batches.index("kind", "id")
batches.index("reference", "id")
batches.index("invoice", "id", where=batches.c.invoice.is_not(None))
batches.index("process_id", unique=True, where=batches.c.process_id.is_not(None))
lines = Table("batch_lines", BatchLineRow, key=("batch", "customer"))
lines.index("batch", "row", unique=True)
postings = Table("batch_postings", PostingRow, key=("kind", "reference", "currency", "customer"))
earlier_entries = Table("earlier_entries", EarlierEntryRow)
earlier_entries.index("reference", "kind", "currency", "customer")
invoices = Table("batch_invoices", InvoiceRow, key=("invoice",))

STATES = Machine(
    batches,
    "batch",
    {"draft": ["in_review"], "in_review": ["approved", "rejected"], "approved": [], "rejected": []},
)

_NEXT_LINES = lines.select(
    lines.matches("batch"), lines.c.customer > param("after"), limit=param("most", int)
)


class Batch(View):
    id: str
    kind: BatchKind
    reference: str
    currency: str
    state: BatchState
    version: int
    total: int
    row_count: int
    left_out: int
    """Rows that `only_new` dropped, because they were paid already."""
    posted: int
    """Rows that moved money."""
    linked: int
    """Rows that an earlier system had paid."""
    invoice: str | None
    note: str
    reverses: str | None
    allow_debt: bool
    imported: bool
    process_id: str | None
    created_by: str
    created_at: Time
    submitted_by: str | None
    submitted_at: Time | None
    decided_by: str | None
    decided_at: Time | None
    decision_note: str


def plain_reference(typed: str) -> str:
    """Spacing, width, a kind of dash or an invisible mark must not make a reference or invoice look new."""
    plain = unicodedata.normalize("NFKC", typed).replace("\N{MINUS SIGN}", "-")
    shown = (_BY_CATEGORY.get(unicodedata.category(character), character) for character in plain)
    return " ".join("".join(shown).split())


def batch_view(batch: BatchRow) -> Batch:
    return Batch.of(batch, reverses=batch.reference if batch.kind == "reversal" else None)


def announce(tx: Tx, what: str, batch: BatchRow) -> None:
    facts = (
        "kind",
        "reference",
        "currency",
        "total",
        "row_count",
        "posted",
        "linked",
        "invoice",
        "process_id",
    )
    emit(tx, what, batch.id, **{name: getattr(batch, name) for name in facts})


async def find_batch(tx: Tx, id: str, lock: bool = False) -> BatchRow:
    if lock:
        tx.locking(Lock.DOCUMENT, [id])
    return await batches.require(tx, "batch", id, lock=lock)


async def lines_in_steps(tx: Tx, batch: BatchRow, doing: str) -> AsyncIterator[list[BatchLineRow]]:
    """By customer, which is the order that they are locked in."""
    after, done = "", 0
    while done < batch.row_count and (
        step := await tx.all(_NEXT_LINES, batch=batch.id, after=after, most=steps.STEP)
    ):
        yield step
        after, done = step[-1].customer, done + len(step)
        tx.engine.part(steps.Progress).report(doing, done, batch.row_count)
