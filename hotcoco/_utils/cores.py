"""How many threads to use: what the user, the launcher and the container allow."""

import functools
import math
import os
from pathlib import Path

from hotcoco._utils.errors import InputError

THREADS_VARIABLE = "HOTCOCO_NUM_THREADS"


def thread_count() -> int:
    """Give `HOTCOCO_NUM_THREADS`, or else `OMP_NUM_THREADS`, or else the number of cores that this process may use."""
    ours = os.environ.get(THREADS_VARIABLE, "").strip()
    if ours and not _is_count(ours):
        raise InputError(f"{THREADS_VARIABLE} must be a whole number of at least 1, not {ours!r}")
    # OpenMP's variable has a number for each level of nesting. As in OpenMP, a bad one counts as none.
    setting = ours or os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if _is_count(setting):
        return int(setting)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, cpu_quota() or cores)


def _is_count(setting: str) -> bool:
    return setting.isdecimal() and int(setting) >= 1


@functools.cache
def cpu_quota(root: str = "/") -> int | None:
    """Give the tightest CPU quota of this process's control groups and their parents, rounded up to whole cores."""
    quotas = []
    for line in _read(Path(root, "proc/self/cgroup")).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):  # Version 2 lists no controllers.
            continue
        # A container sees its own group at the top of the mount, whatever the path says.
        group, mount = Path(path.lstrip("/")), Path(root, "sys/fs/cgroup", "cpu" if controllers else "")
        quotas += [_quota_of(mount / folder) for folder in (group, *group.parents)]
    return min(filter(None, quotas), default=None)


def _quota_of(group: Path) -> int | None:
    words = (_read(group / "cpu.max") or _read(group / "cpu.cfs_quota_us") + _read(group / "cpu.cfs_period_us")).split()
    if len(words) != 2 or not all(map(_is_count, words)):  # No quota is written as "max" or -1.
        return None
    return math.ceil(int(words[0]) / int(words[1]))


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
