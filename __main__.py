"""The entry point. A hook runs on every tool call, so it is sent on before typer is imported."""

import gc
import os
import sys


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["hook"] and "--help" not in arguments:
        # The process is too short-lived to gain from collecting garbage, or from tidying up.
        gc.disable()
        from .hooks.entry import main as run_hook

        run_hook(arguments[1:])
        sys.stdout.flush()
        os._exit(0)
    else:
        from .orchestrator.cli.app import main as run_cli

        run_cli()


if __name__ == "__main__":
    main()
