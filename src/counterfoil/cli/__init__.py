"""The command line. Each module adds its commands to `program.cli`."""

import sys
from importlib import import_module


def main() -> None:
    from counterfoil.cli.program import loading, run_cli

    if sys.argv[1:2] in (["serve"], ["worker"]):
        # A server holds no other command's libraries, and the parent of several holds no application at all.
        import_module(f"{__name__}.{sys.argv[1]}")
    else:
        with loading():
            from counterfoil.app import modules_of

            list(modules_of(__name__))
    run_cli()
