"""No kernel trusts a length: lists and arrays that are empty, short or long give a result or a plain refusal.

The calls run in a process of their own, which prints each before it makes it, so that a crash names its cause.
"""

import contextlib
import ctypes
import functools
import gc
import importlib
import inspect
import io
import random
import sys
import traceback
import warnings

import numpy as np

from tests.support.programs import python
from tests.support.sources import PACKAGE, module_name

TRIES = 25  # For each door. An argument to this file gives another number.
CHANGES = {"empty": lambda _: 0, "one": lambda _: 1, "short": lambda count: count - 1, "long": lambda count: count + 1}
REFUSALS = (ValueError, TypeError, LookupError, AssertionError)
ONLY_FOR_A_GPU = {"pixels.from_changes"}


def containers(value, path=()):
    """Give the path to each list, array and RLE string in a nest."""
    if isinstance(value, list | tuple | np.ndarray) or path[-1:] == ("counts",):
        yield path
    if isinstance(value, list | tuple | dict):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from containers(value[key], (*path, key))


def resized(value, change, rng):
    """Give a container the length `change(length)`, along any one axis."""
    if not isinstance(value, np.ndarray):
        return (value * 2)[: max(change(len(value)), 0)]
    axis = rng.randrange(value.ndim)
    return value.take(np.arange(change(value.shape[axis])) % value.shape[axis], axis)


def rebuilt(value, changes, seed, path=()):
    """Copy a nest, with the containers at some paths resized. No two places in the copy share an object."""
    if isinstance(value, dict):
        value = {key: rebuilt(item, changes, seed, (*path, key)) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        value = type(value)(rebuilt(item, changes, seed, (*path, key)) for key, item in enumerate(value))
    elif isinstance(value, np.ndarray):
        value = value.copy("K")
    return resized(value, CHANGES[changes[path]], random.Random(seed)) if path in changes else value


def spoilings(arguments, tries, rng):
    """Change all arguments alike, which gets past a check that their lengths agree. Then change one or two places."""
    paths = list(containers(arguments))[1:]
    for change in CHANGES:
        yield {path: change for path in paths if len(path) == 1}
    for _ in range(tries):
        chosen = rng.sample(paths, min(rng.choice([1, 1, 2]), len(paths)))
        yield {path: rng.choice(list(CHANGES)) for path in chosen}


def watch_kernels(reached):
    """Let each function and method of the kernels add its name to `reached` when Python calls it. Give all names."""

    def watched(name, function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            reached.add(name)
            return function(*args, **kwargs)

        return wrapper

    names, wrappers = set(), {}
    for path in sorted(PACKAGE.glob("_kernels/*/*.pyx")):
        module = importlib.import_module(module_name(path))
        own = [each for each in vars(module).values() if getattr(each, "__module__", None) == module.__name__]
        for value in own:
            if not isinstance(value, type):
                names.add(name := f"{path.stem}.{value.__name__}")
                wrappers[id(value)] = watched(name, value)
                continue
            methods = gc.get_referents(vars(value))[0]  # The class refuses assignments, and its dict does not.
            for key, method in list(methods.items()):
                is_static = isinstance(method, staticmethod)
                if not key.startswith("_") and (is_static or "cython_function" in type(method).__name__):
                    names.add(name := f"{value.__name__}.{key}")
                    methods[key] = staticmethod(watched(name, method)) if is_static else watched(name, method)
            ctypes.pythonapi.PyType_Modified(ctypes.py_object(value))
    for name, module in list(sys.modules.items()):
        if name.startswith("hotcoco"):
            vars(module).update({key: wrappers[id(each)] for key, each in vars(module).items() if id(each) in wrappers})
    return names


def call(function, arguments):
    function(**dict(zip(inspect.signature(function).parameters, arguments, strict=False)))


def is_refusal(error):
    """The kernels' own checks are a last resort: a public function must have refused before."""
    return isinstance(error, REFUSALS) and "a kernel was given" not in str(error)


def main(tries):
    reached, reached_when_spoiled = set(), set()
    names = watch_kernels(reached)
    from tests.kernels.doors import doors

    warnings.simplefilter("ignore")
    with contextlib.redirect_stdout(io.StringIO()):
        for number, (function, *arguments) in enumerate(doors()):
            call(function, rebuilt(arguments, {}, 0))
            reached.clear()
            for seed, changes in enumerate(spoilings(arguments, tries, random.Random(number))):
                case = f"door {number}, {function.__name__}, with {changes}"
                print(case, file=sys.stderr, flush=True)
                try:
                    call(function, rebuilt(arguments, changes, seed))
                except Exception as error:
                    if not is_refusal(error):
                        print(f"{case}: {traceback.format_exc(-2)}", file=sys.__stdout__, flush=True)
            reached_when_spoiled |= reached
    for name in sorted(names - reached_when_spoiled - ONLY_FOR_A_GPU):
        print(f"No door in doors.py reaches {name}")
    print(f"{len(names)} functions")


def test_every_kernel_is_reached_with_wrong_lengths(tmp_path):
    finished = python("-m", "tests.kernels.test_lengths", cwd=tmp_path)
    assert finished.returncode == 0, finished.stderr[-3000:]
    *problems, count = finished.stdout.splitlines()
    assert problems == []
    assert int(count.split()[0]) > 90


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else TRIES)
