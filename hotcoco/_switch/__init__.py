"""Making `import pycocotools` give hotcoco, in this process and in those that it starts.

pycocotools/   the package that the program gets, which borrows its names from hotcoco
finder.py      the import hook that serves that package
startup/       goes on PYTHONPATH, so that each new Python installs the hook as it starts
"""

import os
import sys
from collections.abc import MutableMapping

from hotcoco._utils.errors import warn

_FOLDER = os.path.dirname(os.path.abspath(__file__))


def init_as_pycocotools() -> None:
    """Make `pycocotools` and its modules resolve to hotcoco, whether or not pycocotools is installed.

    Call it before anything imports pycocotools. The switch also holds in the workers and the
    Python subprocesses that this process starts afterwards, by way of `PYTHONPATH`. Calling it
    again does nothing.
    """
    from hotcoco._switch import finder

    finder.install()
    pass_on(os.environ)
    loaded = sys.modules.get("pycocotools")
    if loaded is not None and getattr(loaded, "__file__", None) == finder.STAND_IN:
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == "pycocotools"]:
        del sys.modules[name]
    if loaded is not None:
        warn(
            "pycocotools was imported before init_as_pycocotools(), so the code that imported it goes on using it. "
            "Move the call above those imports, or start the program with `hotcoco run`."
        )


def pass_on(environment: MutableMapping[str, str]) -> None:
    """Edit environment variables so that a Python started with them is switched."""
    startup = os.path.join(_FOLDER, "startup")
    search_path = environment["PYTHONPATH"].split(os.pathsep) if environment.get("PYTHONPATH") else []
    environment["PYTHONPATH"] = os.pathsep.join([startup, *(entry for entry in search_path if entry != startup)])
    environment["HOTCOCO_SWITCHED_PREFIX"] = sys.prefix
