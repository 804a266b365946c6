import logging
import os

import pytest
from redis import Redis

from tests.simulator.world import simulate

SOAK = bool(os.environ.get("SOAK"))
SEEDS, OPERATIONS = (50, 20_000) if SOAK else (3, 4000)
SERVER_SEEDS, SERVER_OPERATIONS = (4, 10_000) if SOAK else (1, 2000)


@pytest.fixture(autouse=True)
def quiet(caplog):
    """Each injected fault would log a warning."""
    caplog.set_level(logging.ERROR)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(1, SEEDS + 1))
def test_the_product_agrees_with_the_model_on_sqlite(tmp_path, seed):
    world = simulate(tmp_path / "shop.db", seed, OPERATIONS)
    assert {"out_of_stock", "insufficient_funds", "limit_exceeded", "checkout_used"} <= world.outcomes.keys()
    assert {"crash at a statement", "error after a commit", "duplicate"} <= world.machine.faults.keys()
    assert world.archived
    (tmp_path / "shop.db").unlink()


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(1, SERVER_SEEDS + 1))
def test_the_product_agrees_with_the_model_on_postgres(postgres, postgres_template, seed):
    url = postgres.create_database(template=postgres_template)
    assert simulate(url, seed, SERVER_OPERATIONS).outcomes["out_of_stock"]
    postgres.drop_database(url)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(1, SERVER_SEEDS + 1))
def test_the_product_agrees_with_the_model_behind_redis(tmp_path, redis, seed):
    world = simulate(tmp_path / "shop.db", seed, SERVER_OPERATIONS, redis=redis.url)
    assert world.outcomes["out_of_stock"]
    with Redis.from_url(redis.url) as connection:
        kinds = {key.split(b"/")[0] for key in connection.scan_iter()}
    assert {b"counterfoil:cart", b"counterfoil:key"} <= kinds


def test_a_seed_replays_exactly_on_sqlite(tmp_path):
    first, again = (simulate(tmp_path / f"{run}.db", 7, 600) for run in range(2))
    assert first.digest.digest() == again.digest.digest()
    assert first.machine.faults == again.machine.faults
