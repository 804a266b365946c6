"""Faults that the storage design exists to prevent."""

import asyncio
import os
from typing import NamedTuple

import pytest
import sqlalchemy as sa

from counterfoil.access.customers import customers
from counterfoil.app import open_engine
from counterfoil.config import Config
from counterfoil.kernel import pools
from counterfoil.kernel.actors import SYSTEM
from counterfoil.kernel.errors import Busy
from counterfoil.kernel.events import emit, number_events
from counterfoil.kernel.marks import marks
from counterfoil.kernel.operations import command
from counterfoil.kernel.storage import TENANT, Statement, StorageError, Table, metadata, rows
from counterfoil.kernel.storage.table import FEW_ROWS
from counterfoil.kernel.transaction import Tx
from tests.support.plans import PlanWatcher
from tests.support.servers import SECRET
from tests.support.shop import ADDRESS, Shop

only_sqlite = pytest.mark.parametrize("dialect", ["sqlite"])
only_postgres = pytest.mark.parametrize("dialect", ["postgres"])
gates = {}


@command(SYSTEM)
async def emit_and_linger(tx, name: str) -> None:
    emit(tx, "test", name)
    await tx.write_deferred()
    if name in gates:
        gates[name][0].set()
        await gates[name][1].wait()


@command(SYSTEM)
async def next_events(tx) -> list[tuple[int, str]]:
    return [(event.position, event.subject) for event in await number_events(tx)]


@command(SYSTEM)
async def touch_pools(tx, ids: list[str]) -> None:
    await pools.take(tx, "", [pools.Claim(id, 1, None, cap=10**6) for id in ids], "test")


@command(SYSTEM)
async def write_and_swallow_a_full_disk(tx) -> None:
    try:
        await marks.insert(tx, [marks.row("x" * 3_000_000, 1)])
    except Busy:
        await marks.insert(tx, [marks.row("after", 1)])


def test_every_key_and_index_starts_with_the_tenant_and_no_key_is_nullable():
    for table in metadata.tables.values():
        assert table.primary_key.columns[0].name == "tenant"
        assert not any(column.nullable for column in table.primary_key.columns)
        for index in table.indexes:
            assert index.columns[0].name == "tenant" or index.name == "jobs_by_due_at"


def test_a_nullable_business_key_is_refused():
    class Row(NamedTuple):
        id: str
        reference: str | None

    table = Table("nullable_key", Row)
    metadata.remove(table.sql)
    with pytest.raises(TypeError, match="NULLs never collide"):
        table.index("reference", unique=True)


@pytest.mark.parametrize("name", ["sqlite", "postgresql"])
def test_a_column_left_without_a_value_is_an_error_and_not_a_null(name):
    with pytest.raises(TypeError, match="name every column"):
        getattr(Statement(sa.insert(marks.sql)), name)


async def test_an_update_from_a_list_looks_each_row_up_and_the_plan_check_can_fail(engine, grown_db):
    listed = rows("listed", id=str, taken=int)
    table = pools.pools
    by_key = table.update(table.c.id == listed.c.id, taken=listed.c.taken)
    by_counter = table.update(table.c.taken == listed.c.taken, taken=0)
    for statement, scans in [(by_key, 0), (by_counter, 1)]:
        watcher = PlanWatcher(engine.database, grown_db)
        params = {"tenant": "t", "listed": [("a", 1), ("b", 2)]}
        await engine.database.write(lambda session, s=statement, p=params: session.fetch(s, p))
        assert len(await watcher.scans()) == scans


async def test_awkward_values_survive_a_list_of_rows(engine):
    values = [('"\\', -(2**63), True), ("汉😀\n", 2**63 - 1, False), ("007", None, None), ('["a"]', 0, True)]
    statement = Statement(sa.select(TENANT, *rows("listed", a=str, b=int, c=bool).c))
    found = await engine.database.fetch(statement, {"tenant": "t", "listed": values})
    assert [row[1:] for row in found] == values


@pytest.mark.parametrize("count", [1, 2, FEW_ROWS, FEW_ROWS + 1])
async def test_rows_are_stored_alike_however_many_go_together(shop, count):
    actor = (await shop.engine.system(shop.tenant)).actor
    listed = [
        customers.row(f"{n} ?1 $2 '", 2**53, None if n % 2 else '汉"\\', active=n % 2 == 0)
        for n in range(count)
    ]

    async def write_and_read(session):
        tx = Tx(shop.engine, session, actor)
        return await customers.insert_new(tx, listed), await customers.get_all(tx, [row.id for row in listed])

    assert await shop.engine.database.write(write_and_read) == (listed, listed)


@pytest.mark.parametrize("count", [FEW_ROWS, 30])
async def test_pools_taken_in_opposite_orders_never_deadlock(shop, count):
    caller, ids = await shop.engine.system(shop.tenant), [f"pool-{n}" for n in range(count)]
    await asyncio.gather(*(caller.run(touch_pools.of(ids[:: (-1) ** n])) for n in range(40)))
    assert shop.engine.database.deadlocks == 0


@only_postgres
async def test_an_event_that_commits_late_gets_a_later_position(shop):
    caller = await shop.engine.system(shop.tenant)
    written, may_commit = gates["slow"] = asyncio.Event(), asyncio.Event()
    slow = asyncio.create_task(caller.run(emit_and_linger.of("slow")))
    await written.wait()
    await caller.run(emit_and_linger.of("quick"))
    assert await caller.run(next_events.of()) == [(1, "quick")]
    may_commit.set()
    await slow
    assert await caller.run(next_events.of()) == [(2, "slow")]


@only_sqlite
async def test_waiting_commands_share_one_commit_and_reads_see_none_of_it_before(shop, monkeypatch):
    monkeypatch.setattr("counterfoil.kernel.storage.sqlite.LONGEST_GROUP_SECONDS", 60)
    caller, seen = await shop.engine.system(shop.tenant), []
    shop.engine.database.watch = lambda sql, *_: seen.append(sql)
    written, may_commit = gates["last"] = asyncio.Event(), asyncio.Event()
    calls = [*(touch_pools.of(["p"]) for _ in range(20)), emit_and_linger.of("last")]
    group = [asyncio.create_task(caller.run(call)) for call in calls]
    await written.wait()
    assert await shop.engine.database.fetch(pools.pools.select(), {"tenant": shop.tenant}) == []
    assert not any(task.done() for task in group)
    may_commit.set()
    await asyncio.gather(*group)
    assert seen.count("COMMIT") == 1


@only_sqlite
async def test_a_full_disk_fails_the_whole_group_even_if_a_command_swallows_the_error(shop, monkeypatch):
    monkeypatch.setattr("counterfoil.kernel.storage.sqlite.LONGEST_GROUP_SECONDS", 60)
    caller, database = await shop.engine.system(shop.tenant), shop.engine.database

    def fill_up(sql, arguments, bulk):
        # What SQLite does on a full disk, whenever it can't undo just the one statement.
        if "x" * 3_000_000 in arguments:
            database.writer.execute("ROLLBACK")
            raise Busy("full")

    database.watch = fill_up
    calls = [touch_pools.of(["before"]), write_and_swallow_a_full_disk.of()]
    outcomes = await asyncio.gather(*map(caller.run, calls), return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [Busy, Busy]
    await caller.run(touch_pools.of(["later"]))
    assert [row.id for row in await database.fetch(pools.pools.select(), {"tenant": shop.tenant})] == [
        "later"
    ]
    assert await database.fetch(marks.select(), {"tenant": shop.tenant}) == []


async def test_statements_do_not_grow_with_the_lines(shop, statements):
    skus, counts = [f"sku-{n}" for n in range(40)], []
    for sku in skus:
        await shop.sku(sku, 100, limits=[{"quantity": 9, "period": "day"}])
    await shop.coupon("TEN", percent_off=10)
    for size in (2, 40):
        buyer = await shop.buyer(f"buyer-{size}")
        await buyer.balance()
        statements.log.clear()
        await buyer.add(**dict.fromkeys(skus[:size], 2))
        order = await buyer.order(await buyer.checkout(coupons=["TEN"]))
        await shop.refund(order, all=True)
        counts.append(len(statements.log))
    assert counts[0] == counts[1]


async def test_the_standard_purchase_takes_at_most_forty_statements(shop, statements):
    for sku in "abc":
        await shop.sku(sku)
    await shop.buyer()
    statements.log.clear()
    buyer = await shop.buyer(funds=0)
    await buyer.add(a=1, b=1, c=1)
    await buyer.order(await buyer.checkout(address=ADDRESS))
    assert len(statements.log) <= 40


async def test_only_a_current_schema_opens(blank_db):
    config = Config(db=blank_db, secret=SECRET)
    with pytest.raises(StorageError, match="counterfoil init"):
        async with open_engine(config):
            pass
    async with open_engine(config, create=True) as engine:
        await (await Shop.open(engine)).sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StorageError, match="newer"):
        async with open_engine(config, create=True):
            pass


@only_sqlite
async def test_a_new_database_and_its_secret_are_private_and_fully_synced(blank_db):
    async with open_engine(config := Config(db=blank_db), create=True) as engine:
        pragma = engine.database.writer.pragma
        assert (pragma("journal_mode"), pragma("synchronous")) == ("wal", 2)
    assert [os.stat(path).st_mode & 0o777 for path in (blank_db, config.secret_file)] == [0o600, 0o600]
