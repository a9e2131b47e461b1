"""Python imports `sitecustomize` as it starts. This one installs the switch, and steps aside.

Any Python that inherits PYTHONPATH runs this file, so it keeps to syntax that old ones can read.
"""

import importlib
import os
import sys

folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]

# A Python of another environment may be unable to load our kernels, and is left as it is.
if os.path.realpath(os.environ.get("HOTCOCO_SWITCHED_PREFIX", folder)) == os.path.realpath(sys.prefix):
    from importlib.machinery import SourceFileLoader

    finder = type(sys)("_hotcoco_finder")
    finder.__file__ = os.path.join(os.path.dirname(folder), "finder.py")
    SourceFileLoader(finder.__name__, finder.__file__).exec_module(finder)
    finder.install(os.environ.get("HOTCOCO_SWITCHED_PACKAGES", "pycocotools").split(","))

# Run the `sitecustomize` that this one hid. Where there is none, Python expects the ImportError.
this_module = sys.modules.pop("sitecustomize")  # Held, so that its globals outlive the line.
importlib.import_module("sitecustomize")
