"""The `hotcoco` command."""

from collections.abc import Sequence

__all__ = ["main"]

INTERRUPTED = 130  # What a shell reports for a process that SIGINT ended.


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `hotcoco` command.

    Parameters
    ----------
    argv : sequence of str, optional
        The words after `hotcoco`. The default is the process's own arguments.

    Returns
    -------
    int
        The exit status.
    """
    try:
        # Importing NumPy is much of a short run, so Ctrl-C often falls here.
        from hotcoco.cli.dispatch import run_command

        return run_command(argv)
    except KeyboardInterrupt:
        return INTERRUPTED
