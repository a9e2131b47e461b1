"""Everything that the commands print. Users' text never acts on the terminal, and a failure to write has a name."""

import contextlib
import errno
import io
import os
import re
import stat
import sys
from typing import TextIO

from hotcoco._utils.errors import message_of, printable
from hotcoco._utils.files import FilePath, is_standard_output


def print_output(text: str, end: str = "\n") -> None:
    """Print lines on standard output."""
    try:
        _write(sys.stdout, text + end)
    except OSError as error:
        if error.errno is not None:  # That of a full disk names no file.
            error.filename = "standard output"
        raise


def print_in_utf8(text: str) -> None:
    """Print a document for another program. Windows would give a file or a pipe its code page, such as 1252."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    print_output(text)


def print_written(path: FilePath, message: str) -> None:
    """Say what was written, unless it went to standard output, whose reader would take the message for part of it."""
    if not is_standard_output(path):
        print_output(message)


def print_error(message: str) -> None:
    """Print one line on standard error, whatever a file's name or a value in it holds."""
    print_remarks(f"hotcoco: {with_flags(' '.join(message.splitlines()))}")


def with_flags(message: str) -> str:
    """Of an option that a message names in both ways, as `split= (--split)`, keep only the flag."""
    return re.sub(r"""\b\w+(?:=(?:"[^"]*"|'[^']*'|\w*))? \((--[a-z][^()]*)\)""", r"\1", message)


def print_remarks(text: str) -> None:
    """Print lines on standard error."""
    with contextlib.suppress(OSError):  # There is nowhere left to say so, and the exit status must stay right.
        _write(sys.stderr, f"{text}\n")


def print_traceback(error: BaseException) -> None:
    """Print an error's traceback on standard error."""
    import traceback

    print_remarks("".join(traceback.format_exception(error)).removesuffix("\n"))


def describe(error: Exception) -> str:
    """Say what went wrong, without Python's names and numbers for it."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror if error.filename is None else f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return "out of memory"
    try:
        return message_of(error)
    except Exception:  # Python refuses to print an integer of 5,000 digits, for example.
        return f"the message of this {type(error).__name__} cannot be printed"


def _write(stream: TextIO | None, text: str) -> None:
    if stream is None:
        return
    try:
        stream.write(printable(text))
        stream.flush()
    except UnicodeEncodeError:
        _write(stream, text.encode("ascii", "backslashreplace").decode())
    except OSError as error:
        is_closed_pipe = sys.platform == "win32" and error.errno == errno.EINVAL and _is_pipe(stream)
        # Python would try again at exit, complain, and change the exit status.
        with open(os.devnull, "wb") as nowhere, contextlib.suppress(OSError):
            os.dup2(nowhere.fileno(), stream.fileno())
        if is_closed_pipe:
            raise BrokenPipeError from error
        raise


def _is_pipe(stream: TextIO) -> bool:
    return stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode)
