"""Loading items and customers from spreadsheets."""

from typing import Any

from counterfoil.api.route import UPLOAD_LIMIT
from counterfoil.catalog.importing import import_catalog
from counterfoil.console.fields import SPREADSHEET
from counterfoil.kernel.actors import OPERATOR, OWNER
from counterfoil.kernel.operations import Operation
from counterfoil.pages import Facts, Form, Link, Screen, Visit, page
from counterfoil.pages.columns import Column, money, number
from counterfoil.wallets.opening import import_customers


@page("/import", OPERATOR, most_bytes=UPLOAD_LIMIT)
async def item_import(visit: Visit) -> Screen:
    return _import_screen(
        import_catalog,
        "set_stock dry_run",
        [number(name) for name in ("created", "updated", "unchanged", "stock_set", "stock_kept")],
        title="Import items",
        note="Columns: sku, title, price, and optionally stock and seller. It loads all or nothing.",
        back=visit.url("/skus"),
    )


@page("/import-customers", OWNER, most_bytes=UPLOAD_LIMIT)
async def customer_import(visit: Visit) -> Screen:
    return _import_screen(
        import_customers,
        "dry_run",
        [number("created"), number("known"), number("opened"), money("total")],
        title="Import customers",
        note="Columns: customer, and optionally name and opening balance. It loads all or nothing.",
        back=visit.url("/customers"),
    )


def _import_screen(
    operation: Operation[Any, ..., Any], options: str, counts: list[Column], title: str, note: str, back: str
) -> Screen:
    def show(report: Any) -> Screen:
        facts = Facts(
            report,
            counts,
            figures=True,
            title="Checked, and nothing changed" if report.dry_run else "Imported",
        )
        return Screen(title, [facts], buttons=[Link("Done", back)])

    return Screen(title, [Form(operation, [SPREADSHEET, options], note=note, button="Import", then=show)])
