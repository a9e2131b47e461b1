"""The compiled loops, in a folder for each subject. They trust their callers, and import only `_utils`.

common/     what differs between processors, the one ranking, and helpers for Python objects
io/         JSON text, dicts and batches of arrays into columns
geometry/   boxes, masks and keypoints, and how similar two of them are
matching/   cells, greedy and optimal matching, and precision-recall curves
compat/     pycocotools' records, built from columns and read back
panoptic/   overlaps of label maps, and matching their segments
tracking/   HOTA, CLEAR and identity scores
"""

import importlib.util

if importlib.util.find_spec(f"{__name__}._cython_runtime") is None:
    raise ImportError(
        f"hotcoco's kernels are not built in {__path__[0]}. In that clone, run `pip install -e .` or `make demo`. "
        "If hotcoco is installed already, start Python outside the clone, which hides it."
    )
