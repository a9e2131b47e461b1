"""Making `import pycocotools` and its kin give hotcoco, in this process and in those that it starts.

finder.py      the table of packages, and the import hook that serves them
packages/      a folder for each, whose modules borrow their names from hotcoco
startup/       goes on PYTHONPATH, so that each new Python installs the hook as it starts
fresh.py       starts a Python with the real packages or with ours, for the parity checks
verify/        lets the real pycocotools repeat the calls of a switched program
"""

import os
import sys
from collections.abc import Iterable, MutableMapping

from hotcoco._compat.switch import finder
from hotcoco._utils.errors import InputError, warn

STARTUP_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
VERIFY_VARIABLE = "HOTCOCO_VERIFY_FOLDER"  # Where the processes of `hotcoco run --verify` log their findings.
UNSWITCHED_VARIABLE = "HOTCOCO_UNSWITCHED"  # Set where a parity check runs the real packages, whatever the code asks.


def init_as(*packages: str) -> None:
    """Make these packages resolve to hotcoco, whether or not they are installed.

    Call it before anything imports them. The switch also holds in the workers and the Python subprocesses that this
    process starts afterwards, by way of `PYTHONPATH`. Packages that are switched already stay so.

    Parameters
    ----------
    *packages : str
        Any of "pycocotools", "faster_coco_eval", "xtcocotools", "lvis" and "panopticapi". By default, all five.

    Raises
    ------
    InputError
        For any other name.

    Warns
    -----
    HotcocoWarning
        If one of the real packages has been imported already.

    Examples
    --------
    >>> import hotcoco
    >>> hotcoco.init_as("faster_coco_eval", "lvis")  # doctest: +SKIP
    """
    _switch(chosen_packages(packages or finder.STAND_INS), "init_as()")


def init_as_pycocotools() -> None:
    """Make `pycocotools` and its modules resolve to hotcoco, whether or not pycocotools is installed.

    This is `init_as("pycocotools")`. Calling it again does nothing.

    Examples
    --------
    >>> import hotcoco
    >>> hotcoco.init_as_pycocotools()  # doctest: +SKIP
    """
    _switch(["pycocotools"], "init_as_pycocotools()")


def chosen_packages(names: Iterable[object]) -> list[str]:
    """Check the names of packages, given as for `import` or as for pip."""
    chosen = [str(name).strip().replace("-", "_") for name in names]
    for name in chosen:
        if name not in finder.STAND_INS:
            raise InputError(f"hotcoco does not stand in for {name!r}. Choose from {', '.join(finder.STAND_INS)}")
    return chosen


def pass_on(environment: MutableMapping[str, str], packages: Iterable[str]) -> None:
    """Edit environment variables so that a Python started with them is switched for these packages."""
    search_path = environment["PYTHONPATH"].split(os.pathsep) if environment.get("PYTHONPATH") else []
    others = [entry for entry in search_path if entry != STARTUP_FOLDER]
    environment["PYTHONPATH"] = os.pathsep.join([STARTUP_FOLDER, *others])
    environment["HOTCOCO_SWITCHED_PREFIX"] = sys.prefix
    environment["HOTCOCO_SWITCHED_PACKAGES"] = ",".join(packages)


def _switch(packages: list[str], call: str) -> None:
    if UNSWITCHED_VARIABLE in os.environ:
        return
    pass_on(os.environ, finder.install(packages))
    for package in packages:
        loaded = sys.modules.get(package)
        if finder.is_stand_in(loaded):
            continue
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]
        if loaded is not None:
            warn(
                f"{package} was imported before {call}, so the code that imported it goes on using it. "
                "Move the call above those imports, or start the program with `hotcoco run`."
            )
