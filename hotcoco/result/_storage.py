"""A result's pickled state. It holds only Python's and NumPy's own types, under keys that are written out here.

Format 1 had the options that were given, and no pairs. Format 2 has the settings with their defaults filled in,
the pairs, and the images' records.
"""

from typing import Any

import numpy as np

from hotcoco._core import pipeline
from hotcoco._core.evaluation_data import EvaluatedIds, EvaluationData, plain_fields
from hotcoco._core.instances import Instances
from hotcoco._core.match_table import Detections, MatchTable, Objects
from hotcoco._core.selection import Selection
from hotcoco._core.settings import Settings
from hotcoco._core.stored_shapes import side_from_states, side_to_state
from hotcoco._data.array_table import ArrayTable
from hotcoco._data.table import Column
from hotcoco._kernels.io.columns import Kind
from hotcoco._kernels.matching.match_table import PAIR
from hotcoco._protocols.settings import settings_for, settings_from_state, settings_to_state
from hotcoco._utils.errors import InputError
from hotcoco._version import __version__

FORMAT = 2  # Raise it when a stored field changes, and let `restore` convert the earlier formats.

# The stored key of each field, in the order of the fields.
_IDS_OF_FORMAT_1 = ("image_ids", "categories", "images_in_ground_truth", "images_without_detections")
_IDS = (*_IDS_OF_FORMAT_1, "images", "listed", "digests")
_DETECTIONS = ("rank", "score", "true_positive", "false_positive", "image", "row")
_OBJECTS = ("counted", "image", "row", "id", "area", "crowd")
_PAIRS = ("dt", "gt", "similarity", "word", "lanes")


def store(data: EvaluationData) -> dict[str, Any]:
    settings, ids, (detections, dt_start, objects, gt_start, _), gt, dt, notes, dt_ids = data
    pairs = data.table.pairs
    sides = None if gt is None or dt is None else ((gt, objects.row), (dt, detections.row))
    scored = set(ids.image_ids)
    ids = ids._replace(images=list(map(plain_fields, ids.images)), listed=[key for key in ids.listed if key in scored])
    return {
        "format": FORMAT,
        "version": __version__,
        "settings": settings_to_state(settings),
        "ids": dict(zip(_IDS, ids if sides else ids._replace(digests=data.digests), strict=True)),
        "detections": dict(zip(_DETECTIONS, detections._replace(row=data.input_rows), strict=True)),
        "objects": dict(zip(_OBJECTS, objects._replace(row=data.gt_rows), strict=True)),
        "dt_start": dt_start,
        "gt_start": gt_start,
        "pairs": None
        if pairs is None
        else {key: pairs[name].copy() for key, name in zip(_PAIRS, PAIR.names or (), strict=True)},
        "notes": notes,
        "dt_ids": dt_ids,
        "shapes": sides and [side_to_state(side, rows, settings.geometry) for side, rows in sides],
    }


def restore(state: dict[str, Any]) -> EvaluationData:
    if state["format"] > FORMAT:
        raise InputError(
            f"this result was saved by hotcoco {state['version']} in format {state['format']}, "
            f"which hotcoco {__version__} cannot read: upgrade hotcoco"
        )
    if state["format"] == 1:
        return _from_format_1(state)
    settings, ids = settings_from_state(state["settings"]), EvaluatedIds(*map(state["ids"].get, _IDS))
    detections, objects = (
        Detections(*map(state["detections"].get, _DETECTIONS)),
        Objects(*map(state["objects"].get, _OBJECTS)),
    )
    pairs = state["pairs"] and np.rec.fromarrays([state["pairs"][key] for key in _PAIRS], PAIR).view(PAIR, np.ndarray)
    gt = dt = None
    if state["shapes"] is not None:
        origin, gt_origin = detections.row, objects.row
        objects = objects._replace(row=np.arange(len(gt_origin), dtype=np.int32))
        detections = detections._replace(row=np.arange(len(origin), dtype=np.int32))
        gt = side_from_states(state["shapes"][:1], objects, settings.geometry)._replace(origin=gt_origin)
        dt = side_from_states(state["shapes"][1:], detections, settings.geometry)._replace(origin=origin)
    table = MatchTable(detections, state["dt_start"], objects, state["gt_start"], pairs)
    return EvaluationData(settings, ids, table, gt, dt, state.get("notes", ()), state.get("dt_ids"))


def _from_format_1(state: dict[str, Any]) -> EvaluationData:
    """Keep the stored flags, and match again for the pairs. A streamed result has no shapes to do that with."""
    settings, ids = settings_for(*state["rules"]), EvaluatedIds(*map(state["scope"].get, _IDS_OF_FORMAT_1))
    stored, flags = state["outcomes"], state["outcomes"]["verdicts"]
    no_rows, no_objects = np.full(len(flags["image"]), -1, np.int32), np.full(len(stored["gt_image"]), -1, np.int32)
    detections = Detections(flags["rank"], flags["score"], flags["hits"], flags["misses"], flags["image"], no_rows)
    unknown = no_objects.astype(np.int64), np.full(len(no_objects), np.nan), np.zeros(len(no_objects), bool)
    objects = Objects(stored["gt_counted"], stored["gt_image"], no_objects, *unknown)
    table = MatchTable(detections, stored["dt_start"], objects, stored["gt_start"], None)
    if state["scene"] is None:
        return EvaluationData(settings, ids, table)
    gt, dt = (_side_of_format_1(side, settings) for side in state["scene"])
    shape = len(ids.image_ids), len(ids.categories)
    again = pipeline.match(pipeline.grouped(gt, dt, settings._replace(keeps_accidents=True), shape))
    return EvaluationData(
        settings, ids, again._replace(detections=detections._replace(row=again.detections.row)), gt, dt
    )


def _side_of_format_1(side: dict[str, Any], settings: Settings) -> Instances:
    stored = side["objects"]
    found = Instances(*map(stored.get, ("image", "category", "id", "area", "ignore", "crowd")))
    found = found._replace(score=stored["score"])
    ids, is_truth = np.nan_to_num(found.id, nan=-1).astype(np.int64), found.score is None
    if not is_truth:
        found = found._replace(origin=(ids - 1).astype(np.int32))  # Results are numbered from 1.
    else:  # VOC's rules had replaced the objects' ids.
        found = found._replace(given_id=np.full_like(ids, -1) if settings.protocol.name == "voc" else ids)
    if "rles" in side:
        columns = {"segmentation": Column.of_objects(side["rles"])}
    elif poses := side.get("poses"):
        columns = {"keypoints": Column(poses["keypoints"], poses["kinds"]).as_parsed()}
        columns |= {"bbox": Column(poses["boxes"], poses["box_kinds"]).as_parsed()} if is_truth else {}
    elif "boxes" in side:
        columns = {"bbox": Column.of(side["boxes"], Kind.FLOAT)}
    else:
        return found
    selection = Selection.of_one_cell(ArrayTable.unlabelled("the stored shapes", columns, len(ids)))
    return found._replace(shapes=settings.geometry.read(selection, selection.rows, is_truth=is_truth))
