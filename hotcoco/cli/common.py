"""What the commands share."""

import argparse
import json
from typing import Any, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_command(commands: Commands, name: str, summary: str, examples: str) -> argparse.ArgumentParser:
    """A command's parser, with examples under its help."""
    return commands.add_parser(
        name,
        help=summary,
        description=summary,
        epilog=f"examples:\n{examples}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )


def add_report_flags(parser: argparse.ArgumentParser) -> None:
    """The flags of every command that prints scores."""
    parser.add_argument("--json", action="store_true", help="print the result as JSON, at full precision")


def report(arguments: argparse.Namespace, table: str, document: dict[str, Any], scores: dict[str, float]) -> int:
    """Print the table or the document, and give the exit status. `scores` are what `--fail-under` may name."""
    print(json.dumps(document, indent=2, allow_nan=False) if arguments.json else table)
    return 0
