"""The compiled loops. They trust their callers, release the GIL, and import nothing above them."""

import importlib.util

if importlib.util.find_spec(f"{__name__}.boxes") is None:
    raise ImportError(
        f"hotcoco's kernels are not built in {__path__[0]}. In that clone, run `pip install -e .` or `make demo`. "
        "If hotcoco is installed already, start Python outside the clone, which hides it."
    )
