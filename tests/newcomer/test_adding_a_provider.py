"""Follows docs/providers.md on a copy of the package, changing nothing outside providers/."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
HERE = Path(__file__).parent


def insert(file, after, text):
    source = file.read_text("utf-8")
    assert source.count(after) == 1
    file.write_text(source.replace(after, after + text), "utf-8")


def test_a_provider_is_added_by_touching_one_package(tmp_path):
    providers = shutil.copytree(ROOT / "src" / "counterfoil", tmp_path / "counterfoil") / "providers"
    shutil.copy(HERE / "toy.py", providers / "toy.py")
    insert(providers / "registry.py", "PaymentProvider = Literal[", '"toy", ')
    words = 'toy = ["Toy Pay", "玩具支付"]\ntoy_password = "玩具口令"\n'
    insert(providers / "translations.toml", "\n[words]\n", words)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", HERE / "trade.py"],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
