"""The ledger as a spreadsheet. Every list has its own export beneath it."""

from counterfoil.api.endpoint import response_for
from counterfoil.console.fields import asset_field
from counterfoil.exports.entries import export_entries
from counterfoil.kernel.actors import FINANCE
from counterfoil.pages import Field, Form, Screen, Visit, page


@page("/exports", FINANCE)
async def exports(visit: Visit) -> Screen:
    form = Form(
        export_entries,
        [Field("since", kind="date"), Field("until", kind="date"), asset_field(visit), "format"],
        note="Every ledger entry of a period, oldest first. Other lists have an export link beneath them.",
        button="Download",
        then=response_for,
    )
    return Screen(title="Ledger export", blocks=[form])
