"""YOLO's text files, written in Ultralytics' layout. Predictions are one folder, with a classes.txt."""

import numpy as np

from hotcoco._data.shapes import BOX, MASK, ORIENTED_BOX, POSE, SHAPE_KINDS, Floats, ShapeKind
from hotcoco._utils.errors import InputError
from hotcoco.io._format import Holds
from hotcoco.io._formats.yolo.written_settings import DataYaml
from hotcoco.io._writing import spelling
from hotcoco.io._writing.export import Export, Files

HOLDS = Holds(
    shapes=(BOX, MASK, ORIENTED_BOX, POSE),  # One of them in a dataset.
    fields=("iscrowd",),  # A crowd is left out whole, and counted so.
    image_fields=("width", "height"),  # The images' files state them.
    header=("flip_idx", "kpt_names", "kpt_oks_sigmas"),
    lists_classes=True,
    numbers_classes=True,
)

_NOISE = 1e-9
_CLIPPED = "shapes that reach outside their image are clipped, since Ultralytics would skip the image"


def files_of(export: Export) -> Files:
    stems = export.label_files({each: _below_images(path) for each, path in export.paths().items()})
    rows = [row for row, is_crowd in enumerate(export.flags("iscrowd")) if not is_crowd]
    export.note("crowds are left out", len(export.records) - len(rows))
    kind = _kind(export, rows)
    export.write_only(kind)
    keypoint_count = max((len(export.shapes.pose(row)) for row in rows), default=0) if kind is POSE else 0
    if kind is POSE and rows and not keypoint_count:
        raise InputError(f"{export.dataset.name} has no keypoints to write")
    if export.dataset.has_scores:
        texts = _texts(export, rows, kind, keypoint_count)
        return _with_names(export, {f"{stem}.txt": texts[image] for image, stem in stems.items()})
    data_yaml = DataYaml(export, stems.values())
    texts = _texts(export, rows, kind, keypoint_count)
    files = {f"{data_yaml.folder}/{stem}.txt": texts[image] for image, stem in stems.items()}
    return files | data_yaml.files(keypoint_count)


def _below_images(path: str) -> str:
    """Ultralytics looks for a label where the last `images` of the image's path is `labels`."""
    return f"/{path}".rpartition("/images/")[2].lstrip("/")


def _with_names(export: Export, files: dict[str, str]) -> Files:
    if "classes.txt" in files:
        raise InputError(f"{export.dataset.name} has an image called 'classes', as the file of names is. Rename it")
    if not export.has_names:
        return files
    names = export.spelled(dict(enumerate(export.numbered_names()[1])), "class", spelling.as_text)
    return files | {"classes.txt": "".join(f"{name}\n" for name in names.values())}


def _kind(export: Export, rows: list[int]) -> ShapeKind:
    """Take the user's choice, or else the richest that all objects have. Polygons must agree with their boxes."""
    if export.request.iou_type is not None:
        chosen = SHAPE_KINDS[export.request.iou_type]
        if chosen not in export.kinds:
            raise InputError(f"yolo cannot hold {chosen.plural}")
        return chosen
    shapes = export.shapes
    shared = [kind for kind in export.kinds if rows and all(kind in shapes.kinds[row] for row in rows)]
    if POSE in shared:
        return POSE
    # A box is an oriented box too, so one that is turned decides.
    are_boxes = all(shapes.kinds[row][-1:] in ([BOX], [ORIENTED_BOX]) for row in rows)
    if are_boxes and any(ORIENTED_BOX in shapes.kinds[row] for row in rows):
        return ORIENTED_BOX
    if MASK in shared and all(shapes.distance_from_box(row, MASK) <= 1 for row in rows):
        return MASK
    return BOX


def _texts(export: Export, rows: list[int], kind: ShapeKind, keypoint_count: int) -> dict[object, str]:
    """Make each image's lines."""
    numbers, _ = export.numbered_names()
    sizes = export.sizes().tolist()
    scores = export.scores() if export.dataset.has_scores else None
    lines: dict[object, list[str]] = {image: [] for image in export.images}
    for row in rows:
        fields = _box(export, row, sizes[row]) if kind in (BOX, POSE) else _outline(export, row, kind, sizes[row])
        if not fields:
            export.note("objects that lie outside their image, or have a negative size, are left out")
            continue
        if kind is POSE:
            fields += _pose(export, row, sizes[row], keypoint_count)
        record = export.records[row]
        ending = "\n" if scores is None else f" {scores[row]}\n"
        lines[record["image_id"]].append(f"{numbers[record['category_id']]} {spelling.numbers(fields)}{ending}")
    if scores is None:
        repeats = sum(len(own) - len(set(own)) for own in lines.values())
        export.note("objects that repeat another will be read as one", repeats)
    return {image: "".join(own) for image, own in lines.items()}


def _box(export: Export, row: int, size: list[float]) -> list[float]:
    """Give a box's centre and size, or nothing if none of it is in the image."""
    x, y, width, height = export.shapes.boxes[row].tolist()
    fields = [(x + width / 2) / size[0], (y + height / 2) / size[1], width / size[0], height / size[1]]
    if export.dataset.has_scores or _are_fractions(fields):
        return fields
    start, end = (np.array([[x, y], [x + width, y + height]]) / size).clip(0, 1)
    if (end <= start).any():
        return []
    export.note(_CLIPPED)
    return [*(start + end) / 2, *(end - start)]


def _pose(export: Export, row: int, size: list[float], keypoint_count: int) -> list[float]:
    own = export.shapes.pose(row)
    export.note("poses with fewer keypoints than the others get unlabelled ones", len(own) < keypoint_count)
    points = np.zeros((keypoint_count, 3))
    points[: len(own)] = own / [*size, 1]
    if not export.dataset.has_scores:
        is_outside = ((points[:, :2] < -_NOISE) | (points[:, :2] > 1 + _NOISE)).any(axis=1)
        export.note("keypoints outside their image become unlabelled", int((points[is_outside, 2] > 0).sum()))
        points[is_outside] = 0
    return list(points.ravel().tolist())


def _outline(export: Export, row: int, kind: ShapeKind, size: list[float]) -> list[float]:
    shapes = export.shapes
    polygons = shapes.polygons(row) if kind is MASK else []
    if kind in shapes.kinds[row] and shapes.has_other_box(row, kind):
        export.note(f"boxes become the extents of their {kind.plural}")
    export.note("objects without a mask become their boxes", kind is MASK and not polygons)
    export.note("masks of several polygons are joined into one", len(polygons) > 1)
    if polygons and shapes.rle(row) is not None:
        export.note("RLE masks become polygons")
        polygons = list(map(_inset, polygons))
    points = (_joined(polygons) if polygons else shapes.quadrilateral(row)) / size
    fields: list[float] = points.ravel().tolist()
    if export.dataset.has_scores or _are_fractions(fields):
        return fields
    # A turned box may stick out, as long as the centre and the size of its extent are fractions.
    low, high = points.min(axis=0), points.max(axis=0)
    if kind is not MASK and _are_fractions([*(low + high) / 2, *(high - low)]):
        return fields
    points = _clipped(points) if kind is MASK else points.clip(0, 1)
    if len(points) < 3 or not np.ptp(points, axis=0).all():
        return []
    export.note(_CLIPPED)
    return list(points.ravel().tolist())


def _inset(corners: Floats) -> Floats:
    """Move a traced outline a quarter of a pixel inwards, where it still covers the same pixels' centres.

    Ultralytics paints the outline itself, so one along the pixels' edges would add a rim to the mask.
    """
    leaving = np.sign(np.roll(corners, -1, axis=0) - corners)
    both = leaving + np.roll(leaving, 1, axis=0)
    inset: Floats = corners + 0.25 * both[:, ::-1] * [-1, 1]
    return inset


def _are_fractions(values: list[float]) -> bool:
    return min(values) >= -_NOISE and max(values) <= 1 + _NOISE


def _joined(polygons: list[Floats]) -> Floats:
    """Make one polygon of several. The line from each to the next goes there and back, and so encloses nothing."""
    if len(polygons) == 1:
        return polygons[0]
    loops, entries = [], []
    near = polygons[1].mean(axis=0)
    for polygon in polygons:
        start = int(((polygon - near) ** 2).sum(axis=1).argmin())
        near = polygon[start]
        loops += [polygon[start:], polygon[: start + 1]]
        entries.append(near)
    return np.vstack([*loops, *entries[-2:0:-1]])


def _clipped(points: Floats) -> Floats:
    """Cut a polygon to the unit square, one side at a time."""
    for axis, limit, outwards in ((0, 0, -1), (0, 1, 1), (1, 0, -1), (1, 1, 1)):
        beyond = ((points[:, axis] - limit) * outwards).tolist()
        if max(beyond, default=0) <= 0:
            continue
        kept = []
        for at in range(len(points)):
            if (beyond[at - 1] > 0) != (beyond[at] > 0):
                share = beyond[at - 1] / (beyond[at - 1] - beyond[at])
                kept.append(points[at - 1] + share * (points[at] - points[at - 1]))
            if beyond[at] <= 0:
                kept.append(points[at])
        points = np.reshape(kept, (-1, 2))
    return points.clip(0, 1)
