"""counterfoil import batch and approved-batch, and counterfoil repost"""

from typing import Annotated

import typer

from counterfoil.batches.approval import BatchSubmission, repost_batch, submit_batch
from counterfoil.batches.records import MOST_ROWS, Batch, SheetKind
from counterfoil.batches.uploads import (
    BatchPreview,
    BatchPreviewOptions,
    BatchUpload,
    EarlierBatch,
    import_approved_batch,
    import_batch,
    preview_batch,
)
from counterfoil.cli.base import Db, TenantName, cli
from counterfoil.cli.importing import (
    DRY_RUN,
    Currency,
    DryRun,
    InputFile,
    imports,
    money_text,
    read_file,
    with_progress,
)
from counterfoil.kernel.engine import Caller

Kind = Annotated[SheetKind, typer.Option(help="It gives the direction, so amounts have no sign.")]
Reference = Annotated[
    str, typer.Option(help="Such as '2027-03 subsidy'. Each customer is paid once under it.")
]
Invoice = Annotated[str | None, typer.Option(help="An invoice belongs to one batch.")]
OnlyNew = Annotated[bool, typer.Option("--only-new", help="Leave out rows paid under this reference.")]


@imports.command()
def batch(
    file: InputFile,
    kind: Kind,
    reference: Reference,
    currency: Currency = None,
    invoice: Invoice = None,
    only_new: OnlyNew = False,
    submit: Annotated[bool, typer.Option("--submit", help="Also send it for approval.")] = False,
    dry_run: DryRun = False,
    tenant: TenantName = None,
    db: Db = None,
) -> None:
    """Draft a wallet batch. Columns: customer, amount in major units, and optionally name and seller."""
    heading = BatchUpload(
        kind=kind, reference=reference, currency=currency, invoice=invoice, only_new=only_new
    )

    async def work(caller: Caller) -> None:
        if dry_run:
            options = BatchPreviewOptions(**heading.model_dump(exclude={"replaces"}), limit=MOST_ROWS)
            return await _show_preview(
                caller, await caller.run(preview_batch.of(options, read_file(file))), only_new
            )
        made = await caller.run(import_batch.of(heading, read_file(file)))
        if submit:
            made = await caller.run(submit_batch.of(made.id, BatchSubmission(expected_version=made.version)))
        return await _show(caller, made)

    with_progress(db, tenant, work)


@imports.command()
def approved_batch(
    file: InputFile,
    kind: Kind,
    reference: Reference,
    process_id: Annotated[str, typer.Option(help="Its approval in the earlier system.")],
    currency: Currency = None,
    invoice: Invoice = None,
    only_new: OnlyNew = False,
    tenant: TenantName = None,
    db: Db = None,
) -> None:
    """Record a batch that an earlier system approved. Import its history, then repost it."""
    options = EarlierBatch(
        kind=kind,
        reference=reference,
        currency=currency,
        invoice=invoice,
        only_new=only_new,
        process_id=process_id,
    )

    async def work(caller: Caller) -> None:
        await _show(caller, await caller.run(import_approved_batch.of(options, read_file(file))))

    with_progress(db, tenant, work)


@cli.command()
def repost(
    batch: Annotated[str, typer.Argument(help="The batch's id.")], tenant: TenantName = None, db: Db = None
) -> None:
    """Post whichever rows of an approved batch are missing."""

    async def work(caller: Caller) -> None:
        await _show(caller, await caller.run(repost_batch.of(batch)))

    with_progress(db, tenant, work)


async def _show(caller: Caller, batch: Batch) -> None:
    total = await money_text(caller, batch.total, batch.currency)
    print(f"{batch.id} is {batch.state}: {batch.row_count} rows, {total}.")
    if batch.left_out:
        print(f"{batch.left_out} rows were paid already, and are left out.")
    if batch.state == "in_review":
        print(f"A second person decides it, with the process id {batch.process_id}.")
    if batch.state == "approved":
        print(f"{batch.posted} posted here, {batch.linked} paid by the earlier system.")


async def _show_preview(caller: Caller, preview: BatchPreview, only_new: bool) -> None:
    for row in preview.rows:
        for reason in row.reasons:
            print(f"row {row.row}, {reason}")
    counts = ", ".join(f"{count} {status}" for status, count in preview.counts.items() if count)
    total = await money_text(caller, preview.total, preview.currency)
    print(f"{counts}. The new rows come to {total}.\n{DRY_RUN}")
    blocking = ["bad", "history_conflict", *([] if only_new else ["already_posted"])]
    if any(count for status, count in preview.counts.items() if status in blocking):
        raise typer.Exit(1)
