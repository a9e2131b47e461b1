"""As much of `sh` as the manual's commands use, for Windows, which has none: `|`, `>`, `<<END`, `cat` and `cp`."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

COMMANDS = {"python": "", "hotcoco": "-m hotcoco", "torchrun": "-m torch.distributed.run"}  # As Python's arguments.


def run_script(script):
    lines = iter(script.replace("\\\n", "").splitlines())
    for line in lines:
        words, given = shlex.split(line, comments=True), None
        if words[-1:] and words[-1].startswith("<<"):
            last_line = words.pop().removeprefix("<<")
            given = "".join(f"{each}\n" for each in iter(lines.__next__, last_line)).encode()
        if words[-2:-1] == [">"]:
            Path(words[-1]).write_bytes(_output_of_pipeline(words[:-2], given))
        elif words:
            sys.stdout.buffer.write(_output_of_pipeline(words, given))


def _output_of_pipeline(words, given):
    while "|" in words:
        place = words.index("|")
        given = _output_of(words[:place], given)
        words = words[place + 1 :]
    return _output_of(words, given)


def _output_of(words, given):
    name, *arguments = words
    if name == "cat":
        return b"".join(Path(each).read_bytes() for each in arguments) if arguments else given
    if name == "cp":
        shutil.copy(*arguments)
        return b""
    command = [sys.executable, *COMMANDS[name].split(), *arguments]
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout


if __name__ == "__main__":
    run_script(sys.argv[1])
