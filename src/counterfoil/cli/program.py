"""The program that commands are added to. It imports nothing of the application until something fails."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import Annotated, Any

import typer

Db = Annotated[
    str | None,
    typer.Option(
        "--db", help="A file path or a postgresql:// URL. Also COUNTERFOIL_DB.", show_default="counterfoil.db"
    ),
]

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

_given_first: dict[str, Any] = {}


@cli.callback()
def _before_any_command(db: Db = None) -> None:
    """Counterfoil: money, stock and vouchers move exactly once."""
    _given_first["db"] = db


def settings_given(db: str | None, **given: Any) -> dict[str, Any]:
    given["db"] = db or _given_first.get("db")
    return {name: value for name, value in given.items() if value is not None}


@contextmanager
def loading() -> Iterator[None]:
    """Nearly all that loading makes lives for ever, so collecting it, now or later, would be wasted time."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def run_cli() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        # Redirected output on Windows is in the local code page, which may lack a customer's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name="counterfoil")
    except Exception as error:
        from counterfoil.config import in_plain_words

        sys.exit(in_plain_words(error))
