"""counterfoil reconcile"""

from pathlib import Path
from typing import Annotated

import typer

from counterfoil.cli.base import Db, TenantName, cli, with_tenant
from counterfoil.kernel.engine import Caller
from counterfoil.kernel.money import CURRENCIES, to_major
from counterfoil.providers import PAYMENT_METHODS
from counterfoil.reconciliation.reconcile import StatementChoice, reconcile_download, reconcile_file
from counterfoil.reconciliation.records import (
    DifferenceFilter,
    Reconciliation,
    ReconciliationDifference,
    list_differences,
)

MOST_SHOWN = 20


@cli.command()
def reconcile(
    provider: Annotated[str, typer.Argument(help=f"One of {', '.join(PAYMENT_METHODS)}.")],
    file: Annotated[
        Path | None, typer.Argument(exists=True, dir_okay=False, help="Without one, it is downloaded.")
    ] = None,
    day: Annotated[str | None, typer.Option(help="YYYY-MM-DD. By default the latest, or the file's.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    tenant: TenantName = None,
    db: Db = None,
) -> None:
    """Compare a provider's statement with the books and book its fees. Exits with 1 if they differ."""
    choice = StatementChoice.model_validate({"provider": provider, "day": day}, strict=False)

    async def work(caller: Caller) -> tuple[Reconciliation, list[ReconciliationDifference]]:
        if file:
            with file.open("rb") as opened:
                report = await reconcile_file(caller, choice, opened)
        else:
            report = await caller.run(reconcile_download.of(choice))
        return report, (
            await caller.run(list_differences.of(report.id, DifferenceFilter(limit=MOST_SHOWN)))
        ).data

    report, shown = with_tenant(db, tenant, work)
    print(report.model_dump_json() if as_json else "\n".join(_describe(report, shown)))
    raise typer.Exit(1 if report.differences else 0)


def _describe(report: Reconciliation, shown: list[ReconciliationDifference]) -> list[str]:
    fees = ", ".join(_money(fee, currency) for currency, fee in report.fees_booked.items())
    lines = [
        f"{report.provider}, {' to '.join(dict.fromkeys([report.first_day, report.last_day]))}",
        *(
            f"  {total.count} {total.kind}s: {_money(total.amount, total.currency)}"
            for total in report.statement
        ),
        f"{report.matched} matched, {report.missing_here} missing here, "
        f"{report.missing_there} missing there, {report.different} with different amounts.",
        f"Fees booked now: {fees or 'none'}.",
    ]
    for each in shown:
        here, there = (
            _money(each.our_amount, each.our_currency),
            _money(each.their_amount, each.their_currency),
        )
        lines.append(f"  {each.kind} {each.number or each.transaction_id}: {here} here, {there} there")
    if report.differences > len(shown):
        lines.append(f"All differences: GET /v1/reconciliations/{report.id}/differences")
    return lines


def _money(amount: int | None, currency: str | None) -> str:
    return f"{to_major(amount or 0, CURRENCIES[currency])} {currency}" if currency else "nothing"
