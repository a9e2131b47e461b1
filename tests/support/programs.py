"""Running small Python programs in processes of their own, where a switch cannot leak into other tests."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import hotcoco

HOME = Path(hotcoco.__file__).resolve().parent.parent

# Starts each kind of child, and prints whose COCO each of them gets.
WORKERS = """
    import multiprocessing, subprocess, sys

    def owner():
        from pycocotools.coco import COCO
        return COCO.__module__.partition(".")[0]

    if __name__ == "__main__":
        {first}
        for method in multiprocessing.get_all_start_methods():
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(pool.apply(owner), flush=True)
        grandchild = "import program; print(program.owner())"
        child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {{grandchild!r}}])"
        subprocess.run([sys.executable, "-c", child])
"""


def write(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source), encoding="utf-8")
    return path


def python(*arguments, cwd, search_path=(HOME,), variables=None, **options):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, search_path))} | (variables or {})
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=240, **options)


def output(*arguments, **options):
    """The standard output of a program that has to succeed."""
    finished = python(*arguments, **options)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout
