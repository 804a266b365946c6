"""The command line and a real server, as a new user meets them."""

import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.servers import Server, counterfoil, init_tenant

ROOT = Path(__file__).parents[2]


async def test_a_tenant_added_beside_a_live_server_shows_at_once(blank_db):
    first = init_tenant(blank_db)
    with Server(blank_db) as server:
        second = init_tenant(blank_db, "JPY", "Asia/Tokyo")
        for tenant, currency in [(first, "CNY"), (second, "JPY")]:
            headers = {"Authorization": f"Bearer {tenant['secret_key']}"}
            shown = httpx.get(f"{server.url}/v1/tenant", headers=headers, trust_env=False).json()
            assert (shown["id"], shown["currency"]) == (tenant["tenant"], currency)
        assert counterfoil(blank_db, "audit").stdout.count(": clean") == 2


@pytest.mark.corrupts
async def test_audit_exits_with_1_and_names_the_breach(db, shop):
    await shop.buyer("持卡人")
    await shop.sql("UPDATE wallets SET net = 1")
    done = counterfoil(db, "audit", check=False)
    assert done.returncode == 1
    assert (
        f"{shop.tenant}: wallet/持卡人 in CNY: the balance is 1, but its entries add up to 100000"
        in done.stdout
    )


@pytest.mark.corrupts
@pytest.mark.parametrize("dialect", ["sqlite"])
async def test_a_name_that_the_terminal_cannot_show_is_escaped(db, shop, monkeypatch):
    await shop.buyer("持卡人")
    await shop.sql("UPDATE wallets SET net = 1")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert r"wallet/\u6301\u5361\u4eba in CNY" in counterfoil(db, "audit", check=False).stdout


def test_init_needs_no_setting_and_makes_its_own_secret(tmp_path):
    command = [sys.executable, "-m", "counterfoil", "init", "--name", "食堂", "--json"]
    made = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    assert made.keys() >= {"tenant", "secret_key", "public_key"}
    assert {path.name for path in tmp_path.iterdir()} == {"counterfoil.db", "counterfoil.db.secret"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["init", "--name", "A", "--currency", "RMB"], "'RMB' is not an ISO 4217 code"),
        (["init", "--name", "A", "--timezone", "../Beijing"], "is not a time zone's name"),
        (["audit"], "Run `counterfoil init` first"),
        (["serve"], "Run `counterfoil init` first"),
    ],
)
def test_a_mistake_gets_a_sentence_and_leaves_nothing_behind(tmp_path, arguments, message):
    done = counterfoil(str(tmp_path / "shop.db"), *arguments, check=False)
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_real_invoices_and_their_credit_notes_replay_exactly(dialect, shared_data, request):
    if dialect == "postgres":
        request.getfixturevalue("postgres")
    files = sorted((shared_data / "retail").glob("*.csv"))
    command = [sys.executable, ROOT / "bench" / "replay.py", *files, "--on", dialect, "--credit-notes"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert f"{dialect}: 1,559 orders, 359,239 units, GBP 823,746.14" in done.stdout
    assert "refunded 3,209 units, GBP 8,047.57; audit clean, the statement agrees" in done.stdout
