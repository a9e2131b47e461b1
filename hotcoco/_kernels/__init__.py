"""The compiled loops, in a folder for each subject. They trust their callers, and import only `_utils`.

common/     what differs between processors, the one ranking, and helpers for Python objects
io/         JSON text, dicts and batches of arrays into columns
masks/      masks as runs of pixels, to and from text, polygons and bitmaps
geometry/   boxes, quadrilaterals and keypoints, and how similar two shapes are
matching/   cells, greedy and optimal matching, and precision-recall curves
compat/     pycocotools' records, built from columns and read back
panoptic/   overlaps of label maps, and matching their segments
tracking/   HOTA, CLEAR and identity scores
"""

import importlib.util

# Whichever of the two `__init__.py` files has survived, it comes here: the other library's imports our `metrics`.
if importlib.util.find_spec("hotcoco.hotcoco") is not None:
    raise ImportError(
        "two libraries named hotcoco are installed in one folder, and have overwritten each other's files: this one "
        "(hotcoco-cython) and the Rust library that PyPI calls hotcoco, which rfdetr[train] installs. Run "
        "`pip uninstall hotcoco hotcoco-cython`, then install only one of them. Give the other its own environment."
    )
if importlib.util.find_spec(f"{__name__}._cython_runtime") is None:
    raise ImportError(
        f"hotcoco's kernels are not built in {__path__[0]}. In that clone, run `pip install -e .` or `make demo`. "
        "If hotcoco is installed already, start Python outside the clone, which hides it."
    )
