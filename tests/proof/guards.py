"""Each guard, the edit that removes it, and the test that must then fail."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
SOURCE = "src/counterfoil"
SIMULATOR = "tests/simulator/test_simulator.py::test_the_product_agrees_with_the_model_on_sqlite[1]"
ON_POSTGRES = "tests/simulator/test_simulator.py::test_the_product_agrees_with_the_model_on_postgres[1]"
MATRIX = "tests/proof/test_permissions.py::test_who_may_do_what[sqlite]"


class Edit(NamedTuple):
    file: str
    old: str
    new: str = "if False:"


class Guard(NamedTuple):
    edits: list[Edit]
    test: str
    complaint: str
    """A pattern that the failure must show, so that a test which broke for another reason doesn't count."""


IN_CI = {
    "stock": Guard(
        [Edit("kernel/pools.py", "row.capacity if claim.cap is None", "NEVER if claim.cap is None")],
        SIMULATOR,
        "expected .*out_of_stock|is oversold",
    ),
    "balance": Guard(
        [Edit("kernel/ledger.py", "if amount < 0 and before + amount < 0 and not forced:")],
        SIMULATOR,
        "expected .*insufficient_funds|overdrew",
    ),
    "request key": Guard(
        [Edit("kernel/engine.py", "Request(actor.scope, key) if key else None", "None")],
        SIMULATOR,
        "got different answers|and later|[Tt]he model",
    ),
    # It is guarded three times over: by the checkout's state, by its holds and by a unique index.
    "one order per checkout": Guard(
        [
            Edit("checkout/checkouts.py", "if row.order_id:"),
            Edit("checkout/checkouts.py", '"used": []', '"used": ["used", "expired"]'),
            Edit("checkout/checkouts.py", "!= demand:", "is None:"),
            Edit("orders/from_quote.py", "checkout=checkout,", "checkout=id,"),
        ],
        SIMULATOR,
        "expected .*checkout_used|made a second order",
    ),
}

GUARDS = IN_CI | {
    "purchase limit": Guard(
        [Edit("catalog/limits.py", "allowance.limit.quantity)", "2**40)")],
        SIMULATOR,
        r"expected .*limit_exceeded|bought \d+ of",
    ),
    "coupon quota": Guard(
        [Edit("coupons/standing.py", "NEVER if cap is None else cap", "NEVER")],
        SIMULATOR,
        "discount|coupon_unavailable",
    ),
    "version check": Guard(
        [
            Edit(
                "vouchers/vouchers.py",
                "if expected_version is not None and expected_version != voucher.version:",
            )
        ],
        SIMULATOR,
        "expected .*version_conflict",
    ),
    "transfer reference": Guard(
        [Edit("wallets/transfers.py", "insert_new(tx, [row]):", "insert_new(tx, [row]) and False:")],
        SIMULATOR,
        "/v1/transfers",
    ),
    "refund ceiling": Guard(
        [Edit("orders/refund_parts.py", "if quantity > most:")],
        SIMULATOR,
        "/refunds .*(500|refund_exceeds_order)|refunded than was bought",
    ),
    "payout ceiling": Guard(
        [Edit("statements/payouts.py", "if payout.amount > owed:")],
        SIMULATOR,
        "payout_exceeds_balance|payouts of over half",
    ),
    "undoing a refused command": Guard(
        [Edit("kernel/engine.py", "await session.restart()", "pass")],
        SIMULATOR,
        "never answered|[Tt]he model",
    ),
    "row locks": Guard(
        [Edit("access/customers.py", '"customer", id, lock=lock)', '"customer", id)')],
        ON_POSTGRES,
        "failed with a 500|AssertionError",
    ),
    "seller lock": Guard(
        [Edit("statements/payouts.py", "await lock_seller(tx, id)", "pass")],
        ON_POSTGRES,
        "payouts of over half",
    ),
    "lock order": Guard(
        [Edit("kernel/transaction.py", "if new[0] < self._last_lock:")],
        "tests/kernel/test_commands.py::test_locks_out_of_order_stop_the_command[sqlite]",
        "DID NOT RAISE",
    ),
    "key bound to content": Guard(
        [Edit("kernel/answers.py", "if self.fingerprint != fingerprint:")],
        "tests/kernel/test_commands.py::test_a_key_is_bound_to_its_content[sqlite]",
        "DID NOT RAISE",
    ),
    "provider signature": Guard(
        [Edit("providers/rsa.py", "ValueError):\n        return False", "ValueError):\n        return True")],
        "tests/providers/test_notices.py::test_forged_and_unsigned_notices_are_rejected",
        "DID NOT RAISE",
    ),
    "tenant filter": Guard(
        [
            Edit(
                "kernel/storage/table.py",
                "self.c.tenant == TENANT",
                '(self.c.tenant == TENANT) | sa.literal(self.sql.name == "refunds")',
            )
        ],
        MATRIX,
        "another tenant",
    ),
    "role check": Guard(
        [Edit("kernel/operations.py", "if actor.role not in self.allow and actor.role != Role.SYSTEM:")],
        MATRIX,
        "expected 403",
    ),
    "customer filter": Guard(
        [Edit("orders/sale.py", "tx.actor.customer not in (None, row.customer)", "False")],
        MATRIX,
        "another customer",
    ),
    "seller filter": Guard(
        [Edit("orders/package_lookup.py", "tx.actor.seller not in (None, row.seller)", "False")],
        MATRIX,
        "another seller",
    ),
    "key scope": Guard(
        [Edit("kernel/actors.py", 'f"customer/{self.customer}"', '"customer"')], MATRIX, "was replayed"
    ),
    "sync before answering": Guard(
        [Edit("kernel/storage/sqlite.py", "synchronous=FULL", "synchronous=NORMAL")],
        "tests/proof/test_faults.py::test_no_answer_leaves_before_its_commit_is_synced[sqlite]",
        "answered before",
    ),
}


def run_without(guard, folder):
    """Runs the guard's test on a copy of the project that lacks the guard."""
    for name in ("src", "tests", "examples"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.pyc.*"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    for file, old, new in guard.edits:
        path = folder / SOURCE / file
        path.write_text(path.read_text().replace(old, new))
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-xq", "--tb=short", "--show-capture=no", guard.test],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder / "src"), "SOAK": ""},
        capture_output=True,
        text=True,
    )
