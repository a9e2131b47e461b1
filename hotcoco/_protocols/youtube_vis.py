"""YouTube-VIS's rules (Yang et al., 2019), which OVIS shares: COCO's, on tracks, with larger ranges of area."""

from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._core.settings import LARGEST_AREA, Selector, Settings
from hotcoco._core.sides import detection_instances, ground_truth_instances
from hotcoco._data.table import Column
from hotcoco._geometry.tracks import MaskTracks
from hotcoco._kernels.io.columns import Kind
from hotcoco._protocols import coco

AREA_RANGES = {"small": (0, 128**2), "medium": (128**2, 256**2), "large": (256**2, LARGEST_AREA)}


def _prepare(gt: Selection, dt: Selection, settings: Settings) -> tuple[Instances, Instances]:
    """Measure the results' tracks, whatever areas they state."""
    tracks = settings.geometry.read(dt, dt.rows, is_truth=False)
    dt = dt._replace(table=dt.table.replaced(area=Column.of(tracks.mean_areas(), Kind.FLOAT)))
    truths = ground_truth_instances(gt, settings, coco.ignored_objects(gt, settings), coco.crowds(gt))
    return truths, detection_instances(dt, settings)._replace(shapes=tracks)


YOUTUBE_VIS = coco.COCO._replace(
    name="youtube-vis",
    selector=Selector(_prepare),
    defaults={"area_ranges": AREA_RANGES},
    geometries={"segm": MaskTracks},
)
