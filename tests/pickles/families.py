"""Evaluators and results of the families other than detection, in the states that their usual examples lack.

    python -m tests.pickles.families VERSION

freezes them as `families_VERSION.pickle.gz`, from the root of the repository.
"""

import gzip
import pickle
import sys
from pathlib import Path

from hotcoco import panoptic, semantic, tracking

SEGMENT = [{"id": 1, "category_id": 7}]


def everything():
    files = "examples/panoptic/gt.json", "examples/panoptic/pred.json"
    yield "panoptic files", panoptic.PanopticEval(*files)
    yield "panoptic files, scored", panoptic.evaluate(*files)
    label_maps = panoptic.PanopticEval.from_categories([{"id": 7, "isthing": 1}])
    label_maps.update([[1, 1, 1, 1]], SEGMENT, [[1, 1, 1, 0]], SEGMENT)
    yield "panoptic label maps", label_maps
    yield "semantic", semantic.evaluate([[0, 1, 1, 2, 255]], [[0, 1, 255, 1, 9]], ["sky", "road", "car"])
    yield "semantic, reduced", semantic.evaluate([[0, 1, 2, 2]], [[1, 0, 1, 0]], ignore_index=0, reduce_zero_label=True)
    yield "tracking", tracking.evaluate("examples/tracking/gt", "examples/tracking/tracker")
    classes = "examples/tracking/classes/gt.txt", "examples/tracking/classes/tracks.txt"
    yield "tracking by class", tracking.evaluate(*classes, by_class=True)


if __name__ == "__main__":
    with (Path(__file__).parent / f"families_{sys.argv[1]}.pickle.gz").open("xb") as file:
        file.write(gzip.compress(pickle.dumps(dict(everything()), 4), mtime=0))
