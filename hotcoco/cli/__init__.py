"""The `hotcoco` command."""

from collections.abc import Sequence

__all__ = ["main"]

INTERRUPTED = 130  # What a shell reports for a process that SIGINT ended.


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, by default the process's own, and give its exit status."""
    try:
        # Importing NumPy is much of a short run, so Ctrl-C often falls here.
        from hotcoco.cli.dispatch import run_command

        return run_command(argv)
    except KeyboardInterrupt:
        return INTERRUPTED
