"""Providers' statements against our own records."""

from counterfoil.api.route import UPLOAD_LIMIT
from counterfoil.kernel.actors import FINANCE
from counterfoil.pages import Facts, Field, Form, List, Screen, Table, Visit, page
from counterfoil.pages.columns import Column, code, money, number, state, text, time, word
from counterfoil.reconciliation.reconcile import reconcile_download, reconcile_upload
from counterfoil.reconciliation.records import (
    Reconciliation,
    ReconciliationDifference,
    get_reconciliation,
    list_differences,
    list_reconciliations,
)

_FINDINGS = [number(name) for name in ("matched", "missing_here", "missing_there", "different")]


def _days(run: Reconciliation) -> str:
    return " – ".join(dict.fromkeys([run.first_day, run.last_day]))


@page("/reconciliation", FINANCE, most_bytes=UPLOAD_LIMIT)
async def reconciliations(visit: Visit) -> Screen:
    def result(run: Reconciliation) -> str:
        return visit.url("/reconciliation/{}", run.id)

    found = List(
        list_reconciliations,
        [
            text("period", link="/reconciliation/{id}", value=_days),
            word("provider"),
            time("created_at"),
            *_FINDINGS,
        ],
        filters="provider",
        empty="None yet. Reconciling compares a provider's statement with the payments recorded here.",
    )
    download = Form(
        reconcile_download,
        ["provider", Field("day", label="Day", hint="Leave it empty for the latest.")],
        title="Fetch a day's statement",
        button="Reconcile",
        then=result,
        half=True,
    )
    upload = Form(
        reconcile_upload,
        ["provider", Field("file", hint="As downloaded from the provider.")],
        title="Upload a statement",
        button="Reconcile",
        then=result,
        half=True,
    )
    return Screen(title="Reconciliation", blocks=[found, download, upload])


@page("/reconciliation/{id}", FINANCE)
async def reconciliation(visit: Visit) -> Screen:
    run = await visit.run(get_reconciliation.of(visit.path["id"]))

    def amount(side: str) -> Column:
        def written(row: ReconciliationDifference) -> str | None:
            minor = getattr(row, f"{side}_amount")
            return None if minor is None else visit.money(minor, getattr(row, f"{side}_currency"))

        return text(f"{side}_amount", value=written)

    columns = [
        state("finding"),
        word("kind"),
        code("transaction_id"),
        code("order", link="/orders/{order}"),
        amount("our"),
        amount("their"),
    ]
    fees = [{"currency": currency, "amount": minor} for currency, minor in run.fees_booked.items()]
    return Screen(
        title="Reconciliation",
        subject=f"{visit.t.word(run.provider)} · {_days(run)}",
        blocks=[
            Facts(run, _FINDINGS, figures=True),
            List(
                list_differences,
                columns,
                given={"id": run.id},
                filters="finding",
                title="Differences",
                empty="Everything agrees.",
            ),
            Table(
                run.statement,
                [word("kind"), number("count"), money("amount")],
                title="In the statement",
                half=True,
            ),
            Table(fees, [text("currency"), money("amount")], title="Fees booked", half=True),
        ],
    )
