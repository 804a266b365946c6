"""counterfoil import customers, and counterfoil import history"""

from collections.abc import Callable
from typing import TypeVar

from counterfoil.batches.history import HistoryReport, import_history
from counterfoil.cli.base import Db, TenantName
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
from counterfoil.kernel.operations import Call
from counterfoil.wallets.columns import MovingIn
from counterfoil.wallets.opening import CustomerReport, import_customers

Report = TypeVar("Report", CustomerReport, HistoryReport)


def _add_moving_in(
    name: str, help: str, load: Callable[[MovingIn, bytes], Call[Report]], tell: Callable[[Report, str], None]
) -> None:
    @imports.command(name, help=help)
    def command(
        file: InputFile,
        currency: Currency = None,
        dry_run: DryRun = False,
        tenant: TenantName = None,
        db: Db = None,
    ) -> None:
        async def work(caller: Caller) -> None:
            report = await caller.run(load(MovingIn(currency=currency, dry_run=dry_run), read_file(file)))
            tell(report, await money_text(caller, report.total, report.currency))
            if dry_run:
                print(DRY_RUN)

        with_progress(db, tenant, work)


def _tell_customers(report: CustomerReport, total: str) -> None:
    print(f"{report.created} new, {report.known} known. {report.opened} wallets opened with {total}.")


def _tell_history(report: HistoryReport, total: str) -> None:
    print(f"{report.added} new entries, {report.known} known. The file's amounts add up to {total}.")
    if report.against_direction:
        print(f"{report.against_direction} have the wrong sign for their kind, and will block their batch.")


_add_moving_in(
    "customers",
    "Create customers; safe to repeat. Columns: customer, and optionally name and balance.",
    import_customers.of,
    _tell_customers,
)
_add_moving_in(
    "history",
    "Keep what an earlier system paid. Columns: customer, kind, reference, amount; entry, deleted.",
    import_history.of,
    _tell_history,
)
