"""Running the code blocks of a Markdown page, top to bottom, as one program."""

import os
import re
import shlex
import shutil
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

from tests.support import shell
from tests.support.programs import python, write

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
SHELL = [sys.executable, shell.__file__] if sys.platform == "win32" else ["sh", "-exc"]


class Block(NamedTuple):
    label: str  # Such as "sh" or "python torch".
    line: int
    code: str


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    return [
        Block(found[2].strip(), text.count("\n", 0, found.start(3)) + 1, textwrap.dedent(found[3]))
        for found in FENCE.finditer(text)
    ]


def program_of(blocks):
    """Each block stays on its line, so that a traceback's line numbers are the page's."""
    lines = []
    for label, line, code in blocks:
        lines += [""] * (line - 1 - len(lines))
        in_a_shell = f"__import__('subprocess').run({[*SHELL, code]!r}, check=True)"
        lines += [in_a_shell] if label.startswith("sh") else code.splitlines()
    return "\n".join(lines) + "\n"


def run_page(page, folder, labels=("python", "sh")):
    """The finished process that ran the blocks with these labels in `folder`, beside a copy of examples/."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    for command, arguments in shell.COMMANDS.items():
        script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {arguments} "$@"\n'
        write(folder / "bin" / command, script).chmod(0o755)
    program = folder / f"{page.stem}_page.py"
    program.write_text(program_of(block for block in blocks_of(page) if block.label in labels), encoding="utf-8")
    variables = {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}", "MPLBACKEND": "agg"}
    return python(program, cwd=folder, variables=variables)
