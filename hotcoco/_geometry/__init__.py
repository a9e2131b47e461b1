"""The kinds of shape that can be scored. Each is one file, and one line here. The first is the default."""

from typing import Any

from hotcoco._core.geometry import Geometry
from hotcoco._geometry.boundary import Boundaries
from hotcoco._geometry.boxes import Boxes
from hotcoco._geometry.keypoints import Keypoints
from hotcoco._geometry.masks import Segmentations
from hotcoco._geometry.oriented_boxes import OrientedBoxes

GEOMETRIES: dict[str, type[Geometry[Any]]] = {
    "bbox": Boxes,
    "segm": Segmentations,
    "keypoints": Keypoints,
    "boundary": Boundaries,
    "obb": OrientedBoxes,
}
