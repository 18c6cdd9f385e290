"""The entry point. A hook runs on every tool call, so it is sent on before typer is imported."""

import sys


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["hook"] and "--help" not in arguments:
        from .hooks.entry import main as run_hook

        run_hook(arguments[1:])
    else:
        from .orchestrator.cli.app import main as run_cli

        run_cli()


if __name__ == "__main__":
    main()
