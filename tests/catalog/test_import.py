import httpx
import pytest

from counterfoil.catalog import importing
from counterfoil.kernel.errors import Refusal
from tests.sheets.files import workbook
from tests.support.servers import Server, counterfoil, init_tenant
from tests.support.shop import Shop, race, refusal


def load(shop, sheet, **options):
    return shop.post(
        "/v1/imports/catalog", content=sheet.encode() if isinstance(sheet, str) else sheet, **options
    )


async def prices(shop):
    return {sku["id"]: sku["prices"] for sku in await shop.all("/v1/skus")}


@pytest.mark.parametrize(
    "sheet",
    [
        "sku,title,price,stock,seller\n007,奶茶,19.90,5,cafe\n",
        "商家,商品编码,商品名称,价格（元）,库存\ncafe,007,奶茶,19.90,5\n".encode("gbk"),
        workbook([["SKU", "Title", "Price", "Stock", "Seller"], ["007", "奶茶", 19.9, 5, "cafe"]]),
        workbook([["货号", "品名", "单价", "数量", "店铺"], [(7, "000"), "奶茶", 19.9, 5, "cafe"]]),
    ],
    ids=["csv", "chinese-csv", "xlsx", "chinese-xlsx"],
)
async def test_every_form_of_a_price_list_gives_the_same_sku(shop, sheet):
    await shop.seller("cafe")
    preview = await load(shop, sheet, dry_run=True)
    assert (preview["created"], await prices(shop)) == (1, {})
    assert await load(shop, sheet) == preview | {"dry_run": False}
    (item,) = await shop.all("/v1/shop", search="茶")
    assert [item[name] for name in ("sku", "price", "remaining", "seller")] == ["007", 1990, 5, "cafe"]


async def test_one_bad_row_stops_everything_and_all_are_named(shop):
    await shop.sku("old")
    rows = [
        "old,Old,5,1,",
        "a,A,1.9999,1,",
        "b,B,-1,1,",
        "c,,1,1,",
        "old,Twice,1,1,",
        "d,D,1,1,nobody",
        "e/f,E,1,1,",
        "g,G,1,-1,",
    ]
    problem = await refusal(load(shop, "\n".join(["sku,title,price,stock,seller", *rows])), "bad_rows", 400)
    assert sorted(row["row"] for row in problem["rows"]) == [3, 4, 5, 6, 7, 8, 9]
    assert {row["row"]: row["column"] for row in problem["rows"]}[9] == "stock"
    await refusal(load(shop, "sku,title,price\n"), "invalid_request", 400)
    assert await prices(shop) == {"old": {"CNY": 1000}}


async def test_yen_have_no_decimals(shop):
    tokyo = await Shop.open(shop.engine, currency="JPY")
    await refusal(load(tokyo, "sku,title,price\na,A,80.5\n"), "bad_rows", 400)
    await load(tokyo, "sku,title,price\na,A,80\n")
    assert (await prices(tokyo), await prices(shop)) == ({"a": {"JPY": 80}}, {})


async def test_importing_again_keeps_stock_and_what_the_sheet_does_not_say(shop):
    await shop.put("/v1/products/drink", {"title": "Oolong"})
    await shop.sku("tea", {"CNY": 100, "USD": 20}, stock=10, product="drink", weight_grams=9)
    buyer, sheet = await shop.buyer(), "sku,title,price,stock\ntea,Iced,2.50,50\n"
    await buyer.purchase("tea", 3)
    await buyer.checkout({"tea": 2})
    report = await load(shop, sheet)
    assert (report["updated"], report["stock_kept"], await shop.stock("tea")) == (1, 1, (5, 2, 3))
    (tea,) = await shop.all("/v1/skus", search="iced oolong")
    assert (tea["prices"], tea["weight_grams"]) == ({"CNY": 250, "USD": 20}, 9)
    assert (await load(shop, sheet + "cake,Cake,1,7", set_stock=True))["unchanged"] == 1
    assert (await shop.stock("tea"), await shop.stock("cake")) == ((48, 2, 3), (7, 0, 0))


async def test_racing_imports_and_edits_stock_each_sku_once(shop):
    sheet = "sku,title,price,stock\n" + "".join(f"s{n},Tea,1,5\n" for n in range(20))
    await race(*(load(shop, sheet) for _ in range(3)), *(shop.sku(f"t{n}", stock=5) for n in range(5)))
    assert [item["remaining"] for item in await shop.all("/v1/shop")] == [5] * 25


async def test_the_statements_of_an_import_do_not_grow_within_a_step(shop, statements):
    counts = []
    for size in (2, 20, 2500):
        statements.log.clear()
        await load(shop, "sku,title,price,stock\n" + "".join(f"{size}-{n},Tea,1,5\n" for n in range(size)))
        counts.append(len(statements.log))
    assert counts[1] == counts[2]


async def test_a_long_import_goes_by_steps_and_is_still_all_or_nothing(shop, monkeypatch):
    monkeypatch.setattr(importing, "STEP", 3)
    await shop.sku("e", stock=9, title="Old")
    await shop.sku("b", 100, stock=2, title="Tea b")
    order = "gcebhadf"
    sheet = "sku,title,price,stock\n" + "".join(f"{id},Tea {id},1,{n}\n" for n, id in enumerate(order))
    steps, change_stock, refusing = [], importing.change_stock, "h"

    async def watched(tx, deltas, reason):
        steps.append(("".join(deltas), len(tx.deferred)))
        if refusing in deltas:
            raise Refusal("overflow", "The last step fails.")
        await change_stock(tx, deltas, reason)

    monkeypatch.setattr(importing, "change_stock", watched)
    await refusal(load(shop, sheet, set_stock=True), "overflow")
    assert steps == [("abc", 0), ("def", 0), ("gh", 0)]
    assert (await prices(shop), await shop.stock("e")) == ({"b": {"CNY": 100}, "e": {"CNY": 1000}}, (9, 0, 0))

    refusing = None
    preview = await load(shop, sheet, set_stock=True, dry_run=True)
    assert [preview[name] for name in ("created", "updated", "unchanged", "stock_set")] == [6, 1, 1, 8]
    assert await load(shop, sheet, set_stock=True) == preview | {"dry_run": False}
    assert [sku["id"] for sku in await shop.all("/v1/skus", search="tea")] == list("ebgchadf")
    assert await shop.all("/v1/skus", search="old") == []
    assert [(await shop.stock(id))[0] for id in order] == list(range(8))


def test_the_command_chooses_a_tenant_and_shows_at_once_beside_a_live_server(db, tmp_path):
    (file := tmp_path / "prices.csv").write_text("sku,title,price,stock\ntea,Tea,19.90,5\n")
    first, second = init_tenant(db), init_tenant(db)
    with Server(db) as server:

        def shown(tenant):
            headers = {"Authorization": f"Bearer {tenant['secret_key']}"}
            page = httpx.get(f"{server.url}/v1/shop?search=te", headers=headers, trust_env=False).json()
            return [(item["sku"], item["price"], item["remaining"]) for item in page["data"]]

        unsure = counterfoil(db, "import", "catalog", file, check=False)
        assert unsure.returncode == 1 and "--tenant" in unsure.stderr and second["tenant"] in unsure.stderr
        command = ("import", "catalog", file, "--tenant", second["tenant"])
        assert "dry run" in counterfoil(db, *command, "--dry-run").stdout
        assert shown(second) == []
        assert "1 new" in counterfoil(db, *command).stdout
        assert (shown(first), shown(second)) == ([], [("tea", 1990, 5)])
