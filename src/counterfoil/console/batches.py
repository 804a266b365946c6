"""Wallet batches: upload, look over the rows, submit, and have a second person approve."""

from counterfoil.api.route import UPLOAD_LIMIT
from counterfoil.batches import approval
from counterfoil.batches.drafts import delete_batch
from counterfoil.batches.lookup import get_batch, list_batch_rows, list_batches
from counterfoil.batches.records import Batch
from counterfoil.batches.reversal import reverse_batch
from counterfoil.batches.uploads import (
    BatchPreview,
    BatchPreviewOptions,
    BatchPreviewRow,
    BatchUpload,
    import_batch,
    preview_batch,
)
from counterfoil.console.fields import SPREADSHEET, asset_field
from counterfoil.kernel.actors import OFFICE
from counterfoil.kernel.engine import Caller
from counterfoil.kernel.errors import Forbidden, Refusal
from counterfoil.kernel.operations import flow
from counterfoil.pages import Facts, Field, Form, Link, List, Screen, Table, Visit, page
from counterfoil.pages.columns import code, flag, money, number, state, text, time, word
from counterfoil.sheets import BadRows

_ROWS = number("row_count")


@page("/batches", OFFICE)
async def batches(visit: Visit) -> Screen:
    found = List(
        list_batches,
        [
            text("reference", link="/batches/{id}"),
            word("kind"),
            time("created_at"),
            text("created_by"),
            state("state"),
            _ROWS,
            money("total"),
        ],
        filters="reference state kind since until",
        empty="No batches yet. A batch tops up or deducts from many wallets at once.",
    )
    new = Link("New batch", visit.url("/new-batch"), primary=True)
    return Screen(title="Wallet batches", blocks=[found], buttons=[new])


@flow(OFFICE)
async def draft_or_preview(caller: Caller, options: BatchUpload, file: bytes) -> Batch | BatchPreview:
    """A sheet that can't be a draft comes back as its preview, with the rows marked."""
    try:
        return await caller.run(import_batch.of(options, file), caller.key)
    except (BadRows, Refusal) as problem:
        if problem.code not in ("bad_rows", "already_posted"):
            raise
    heading = BatchPreviewOptions(**options.model_dump(exclude={"replaces"}))
    return await caller.run(preview_batch.of(heading, file))


@page("/new-batch", OFFICE, most_bytes=UPLOAD_LIMIT)
async def new_batch(visit: Visit) -> Screen:
    def next_step(answer: Batch | BatchPreview) -> str | Screen:
        if isinstance(answer, Batch):
            return visit.url("/batches/{}", answer.id)
        form.refused = visit.posted
        visit.alert = visit.t("No draft was made. Correct the marked rows and upload the file again.")
        return Screen(title="New batch", blocks=[*_preview(visit, answer), form], status=400)

    form = Form(
        draft_or_preview,
        [
            "kind",
            Field("reference", hint="Such as “March allowance”. It pays each customer only once."),
            asset_field(visit, "currency"),
            "invoice note only_new",
            SPREADSHEET,
        ],
        initial={"currency": visit.tenant.currency},
        note="Columns: customer and amount, and optionally name and seller. Nothing moves before approval.",
        button="Upload and check",
        done="The rows are in order. Look them over, then submit the batch.",
        then=next_step,
    )
    return Screen(title="New batch", blocks=[form])


def _preview(visit: Visit, preview: BatchPreview) -> list[Facts | Table]:
    def reasons(row: BatchPreviewRow) -> str:
        return " ".join(visit.t.reason(reason.split(": ", 1)[-1]) for reason in row.reasons)

    counts = {_status(status): count for status, count in preview.counts.items() if count}
    columns = [
        number("row"),
        state("status", value=lambda row: _status(row.status)),
        text("customer"),
        text("name"),
        money("amount", asset=preview.currency),
        text("reason", value=reasons),
    ]
    return [Facts(counts, [number(name) for name in counts], figures=True), Table(preview.rows, columns)]


def _status(status: str) -> str:
    return "ready" if status == "new" else status


@page("/batches/{id}", OFFICE)
async def batch(visit: Visit) -> Screen:
    batch = await visit.run(get_batch.of(visit.path["id"]))
    this, waiting = {"id": batch.id}, batch.state == "in_review"
    may_decide = waiting and await _is_second_person(visit, batch)
    facts = [
        state("state"),
        word("kind"),
        text("invoice"),
        text("note"),
        code("reverses", link="/batches/{reverses}"),
        flag("allow_debt", value=lambda _: batch.allow_debt or None),
        *(
            column
            for step in ("created", "submitted", "decided")
            for column in (text(f"{step}_by"), time(f"{step}_at"))
        ),
        text("decision_note"),
    ]
    rows = [
        number("row"),
        text("customer", link="/customers/{customer}"),
        text("name"),
        text("seller"),
        state("status"),
        money("amount", asset=batch.currency),
    ]
    process = {"process_id": batch.process_id or ""}
    reject = Form(
        approval.decide_batch,
        "note",
        name="reject",
        given=this | {"approve": False},
        carry=process,
        when=may_decide,
        title="Reject",
        button="Reject",
        danger=True,
        folded=True,
    )
    reverse = Form(
        reverse_batch,
        "note allow_debt",
        given=this,
        when=batch.state == "approved" and batch.posted > 0 and batch.kind != "reversal",
        title="Undo this batch",
        note="This drafts the opposite batch, which needs approval too.",
        button="Create",
        then=lambda draft: visit.url("/batches/{}", draft.id),
        folded=True,
    )
    buttons = [
        Form(
            approval.submit_batch,
            given=this,
            carry={"expected_version": batch.version},
            when=batch.state == "draft",
            button="Submit for approval",
            primary=True,
        ),
        Form(
            approval.decide_batch,
            name="approve",
            given=this | {"approve": True},
            carry=process,
            when=may_decide,
            button="Approve",
            primary=True,
            confirm="The money moves at once. Approve this batch?",
            done="Approved and posted.",
        ),
        Form(
            approval.repost_batch,
            given=this,
            when=batch.state == "approved" and batch.posted + batch.linked < batch.row_count,
            button="Post the missing rows",
        ),
        Form(
            delete_batch,
            given=this,
            when=batch.state == "draft",
            button="Delete",
            confirm="Delete this?",
            danger=True,
            then=lambda _: visit.url("/batches"),
        ),
    ]
    note = "It waits for a second person, in finance or an owner." if waiting and not may_decide else ""
    return Screen(
        title="Batch",
        subject=batch.reference,
        buttons=buttons,
        blocks=[
            Facts(
                batch, [money("total"), _ROWS, number("posted"), number("left_out")], figures=True, note=note
            ),
            Facts(batch, facts),
            reject,
            reverse,
            List(list_batch_rows, rows, given=this, filters="customer"),
        ],
    )


async def _is_second_person(visit: Visit, batch: Batch) -> bool:
    try:
        await visit.run(approval.require_second_person.of(batch.id))
    except Forbidden:
        return False
    return True
