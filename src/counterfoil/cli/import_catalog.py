"""counterfoil import catalog"""

from typing import Annotated

import typer

from counterfoil.catalog.importing import ImportOptions, import_catalog
from counterfoil.cli.base import Db, TenantName, with_tenant
from counterfoil.cli.importing import (
    DRY_RUN,
    DryRun,
    InputFile,
    imports,
    read_file,
)


@imports.command()
def catalog(
    file: InputFile,
    dry_run: DryRun = False,
    set_stock: Annotated[
        bool, typer.Option("--set-stock", help="Also set the stock of SKUs that exist.")
    ] = False,
    tenant: TenantName = None,
    db: Db = None,
) -> None:
    """Create and update SKUs. Columns: sku, title, price in major units, and optionally stock and seller."""
    call = import_catalog.of(ImportOptions(dry_run=dry_run, set_stock=set_stock), read_file(file))
    report = with_tenant(db, tenant, lambda caller: caller.run(call))
    print(f"{report.created} new, {report.updated} changed, {report.unchanged} unchanged.")
    print(f"Stock was set for {report.stock_set}.")
    if report.stock_kept:
        print(f"The stock of {report.stock_kept} existing SKUs was left alone. Use --set-stock to set it.")
    if dry_run:
        print(DRY_RUN)
