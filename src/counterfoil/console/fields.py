"""Fields that several pages share, most of them offering the tenant's own things."""

from counterfoil.catalog.categories import list_categories
from counterfoil.kernel.paging import LONGEST_PAGE, Paging
from counterfoil.pages import Field, Visit
from counterfoil.sellers.sellers import list_sellers

SPREADSHEET = Field("file", hint="CSV or Excel.", accept=".csv,.xlsx,.xls")


async def seller_field(visit: Visit, name: str = "seller", hint: str | None = None) -> Field:
    """With more sellers than a page holds, the id is typed."""
    sellers = await visit.run(list_sellers.of(Paging(limit=LONGEST_PAGE)))
    options = None if sellers.next_cursor else {seller.id: seller.name for seller in sellers.data}
    return Field(name, hint=hint, options=options)


def asset_field(visit: Visit, name: str = "asset") -> Field:
    own = {code: asset.name for code, asset in visit.assets.items()}
    return Field(name, options={visit.tenant.currency: visit.tenant.currency} | own)


async def category_field(visit: Visit) -> Field:
    found = await visit.run(list_categories.of(Paging(limit=LONGEST_PAGE)))
    return Field(
        "category", options=None if found.next_cursor else {each.id: each.name for each in found.data}
    )
