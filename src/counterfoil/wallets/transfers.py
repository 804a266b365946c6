"""Rewards and crafting: several wallets change together, once for each reference."""

from collections import Counter
from typing import Annotated, NamedTuple

import sqlalchemy as sa
from pydantic import Field
from pydantic_core import from_json

from counterfoil.access.customers import lock_customers
from counterfoil.kernel import ledger
from counterfoil.kernel.actors import FINANCE
from counterfoil.kernel.assets import require_assets
from counterfoil.kernel.audit import Check, Select, breaches, disagreements
from counterfoil.kernel.errors import NotFound, Refusal
from counterfoil.kernel.events import emit
from counterfoil.kernel.ledger import Leg, wallet
from counterfoil.kernel.operations import command, query
from counterfoil.kernel.storage import Table
from counterfoil.kernel.transaction import Lock, Tx
from counterfoil.kernel.types import Id, Input, SignedAmount, Text, Time, View, json_text

ISSUANCE = "issuance"
"""Where granted currencies and items come from, and where spent materials go."""


class TransferRow(NamedTuple):
    reference: str
    id: str
    entries: str
    memo: str
    created_at: int


transfers = Table("transfers", TransferRow, key=("reference",))


class TransferEntry(Input):
    customer: Id
    asset: Id
    amount: SignedAmount


class NewTransfer(Input):
    reference: Id
    entries: Annotated[list[TransferEntry], Field(min_length=1, max_length=2000)]
    memo: Text = ""


class Transfer(View):
    id: str
    reference: str
    entries: list[TransferEntry]
    memo: str
    created_at: Time


@command(FINANCE, creates=True, traffic="trading")
async def create_transfer(tx: Tx, transfer: NewTransfer) -> Transfer:
    """Change several wallets, all or nothing. A repeated reference answers 200 and moves nothing."""
    entries = sorted(transfer.entries, key=lambda entry: (entry.customer, entry.asset, entry.amount))
    await require_assets(tx, "entries", [entry.asset for entry in entries])
    known = await lock_customers(tx, [entry.customer for entry in entries])
    row = TransferRow(transfer.reference, tx.ids.new("trf"), json_text(entries), transfer.memo, tx.now)
    tx.locking(Lock.DOCUMENT, [f"transfer/{row.reference}"])
    if not await transfers.insert_new(tx, [row]):
        earlier = await get_transfer(tx, row.reference)
        if earlier.entries != entries:
            raise Refusal(
                "reference_conflict", "This reference was used with other entries.", transfer=earlier.id
            )
        tx.created = False
        return earlier

    amounts: Counter[tuple[str, str]] = Counter()
    for entry in entries:
        if entry.customer not in known:
            raise NotFound("customer", entry.customer)
        amounts[wallet(entry.customer), entry.asset] += entry.amount
        amounts[ISSUANCE, entry.asset] -= entry.amount
    legs = [Leg(*key, amount) for key, amount in amounts.items()]
    await ledger.post(tx, [ledger.Transfer(row.id, "transfer", legs, transfer.memo or transfer.reference)])
    emit(tx, "transfer.posted", row.id, reference=row.reference, entries=entries)
    return Transfer.of(row, entries=entries)


@query(FINANCE)
async def get_transfer(tx: Tx, reference: Id) -> Transfer:
    """Read a transfer by its reference."""
    row = await transfers.require(tx, "transfer", reference)
    return Transfer.of(row, entries=from_json(row.entries))


@breaches("transfer {0}: it is recorded {1} times, but posted {2} times")
def _transfers_posted_once() -> Select:
    c = ledger.entries.c
    return disagreements(
        sa.select(transfers.c.id, sa.literal(1)).where(transfers.mine),
        sa.select(c.reference, sa.literal(1)).where(ledger.entries.mine, c.kind == "transfer", c.leg == 0),
    )


CHECKS: list[Check] = [_transfers_posted_once]
