"""What the commands under `counterfoil import` share."""

import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

import typer

from counterfoil.cli.base import cli, with_tenant
from counterfoil.kernel.assets import get_asset
from counterfoil.kernel.engine import Caller
from counterfoil.kernel.errors import Refusal, TooLarge
from counterfoil.kernel.money import to_major
from counterfoil.sheets import MOST_BYTES
from counterfoil.wallets.steps import STEP, Progress

SLOW_TO_READ = 200_000
DRY_RUN = "This was a dry run: nothing was changed."

Currency = Annotated[str | None, typer.Option(help="Without it, the tenant's.")]
InputFile = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A CSV, xlsx or xls file.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check the file and change nothing.")]

imports = typer.Typer(no_args_is_help=True, help="Load a spreadsheet, all or nothing.")
cli.add_typer(imports, name="import")


def read_file(file: Path) -> bytes:
    with file.open("rb") as opened:
        data = opened.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise TooLarge(f"{file} is larger than {MOST_BYTES // 2**20} MiB.", MOST_BYTES)
    if len(data) > SLOW_TO_READ:
        print("Reading the file", file=sys.stderr)
    return data


def with_progress(db: str | None, tenant: str | None, work: Callable[[Caller], Awaitable[None]]) -> None:
    async def watched(caller: Caller) -> None:
        caller.engine.provide(Progress, Progress(_show_progress))
        try:
            await work(caller)
        except Refusal as refusal:
            for row in refusal.facts.get("rows", ()):
                print(f"row {row['row']}, {row['customer']}: {row['reason']}", file=sys.stderr)
            if refusal.code == "already_posted":
                print("An import with --only-new leaves these rows out.", file=sys.stderr)
            raise

    with_tenant(db, tenant, watched)


def _show_progress(doing: str, done: int, total: int) -> None:
    if total > STEP:
        end = "\r" if done < total and sys.stderr.isatty() else "\n"
        print(f"{doing}: {done:,} of {total:,} rows", end=end, file=sys.stderr, flush=True)


async def money_text(caller: Caller, amount: int, currency: str) -> str:
    return f"{to_major(amount, (await caller.run(get_asset.of(currency))).decimals):,f} {currency}"
