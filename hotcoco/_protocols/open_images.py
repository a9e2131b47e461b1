"""The rules of the Open Images challenge (Kuznetsova et al., 2020): verified labels, groups, and a hierarchy."""

import collections
import dataclasses
import graphlib
import itertools
import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from hotcoco._core.instances import Instances
from hotcoco._core.options import Option
from hotcoco._core.selection import Selection
from hotcoco._core.settings import Matcher, Selector, Settings
from hotcoco._core.sides import detection_instances, ground_truth_instances
from hotcoco._data import fields
from hotcoco._data.dataset import Dataset
from hotcoco._data.table import Categorical, Record, Table, sorted_ids
from hotcoco._geometry.boxes import Boxes
from hotcoco._kernels.matching.greedy import MatchRule
from hotcoco._protocols import federated
from hotcoco._protocols.voc import VOC
from hotcoco._utils.errors import InputError, InputTypeError
from hotcoco.io.internal import name_of, read_json

Relatives: TypeAlias = Mapping[Any, Collection[Any]]
"""Each class's ancestors, or its descendants."""

_POSITIVE, _NEGATIVE = "pos_category_ids", federated.NEGATIVE
_EXHAUSTIVE = "all_classes_verified"
_GROUP = ("is_group_of", "iscrowd")  # Converters to COCO's format write the second.
_DETECTIONS_PER_CELL = 10_000
_DEEPEST = 100


def _checked_hierarchy(hierarchy: Any) -> Record:
    """Read the tree, and copy its names and subcategories. Parts are no subclasses, so they are left out."""
    is_file = isinstance(hierarchy, str | os.PathLike)
    source = name_of(hierarchy) if is_file else "hierarchy"

    def copied(node: Any, depth: int) -> Record:
        children = node.get("Subcategory", []) if isinstance(node, Mapping) else None
        if not isinstance(children, list | tuple) or (depth and not isinstance(node.get("LabelName"), str | int)):
            raise InputError(
                f"{source}: each class must be an object with a 'LabelName', and a list as its 'Subcategory' if it has "
                f"any, as in Open Images' hierarchy file. One at depth {depth} is not"
            )
        if depth > _DEEPEST or not (depth or children):
            raise InputError(f"{source}: the root must have a 'Subcategory' list, at most {_DEEPEST} levels deep")
        own = {"Subcategory": [copied(child, depth + 1) for child in children]} if children else {}
        return {"LabelName": node.get("LabelName"), **own}

    root = copied(read_json(hierarchy) if is_file else hierarchy, 0)
    _refuse_cycles(root, source)
    return root


def _refuse_cycles(root: Record, source: str) -> None:
    """A class may stand in several places, so a cycle can run through several branches."""
    graph: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    pending = list(root["Subcategory"])
    while pending:
        node = pending.pop()
        children = node.get("Subcategory", [])
        graph.add(str(node["LabelName"]), *(str(child["LabelName"]) for child in children))
        pending += children
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        cycle = " under ".join(map(repr, error.args[1]))
        raise InputError(f"{source}: a class is its own ancestor: {cycle}") from None


def _expand(truth: Dataset, settings: Settings) -> Dataset:
    """Without any verified labels, the boxes are taken to be complete. Otherwise few false positives would count."""
    if not any(image.get(field) is not None for image in truth.images.values() for field in (_POSITIVE, _NEGATIVE)):
        images = {key: {**image, _EXHAUSTIVE: True} for key, image in truth.images.items()}
        truth = dataclasses.replace(truth, images=images)
    return _with_relatives(truth, settings) if "hierarchy" in settings.options else truth


def _with_relatives(truth: Dataset, settings: Settings) -> Dataset:
    """Copy boxes and positive labels to their ancestors, and negative labels to their descendants."""
    ancestors, descendants = _relatives(settings.options["hierarchy"], truth)
    images = {
        key: {**image, _POSITIVE: _with(ancestors, image, _POSITIVE), _NEGATIVE: _with(descendants, image, _NEGATIVE)}
        for key, image in truth.images.items()
    }
    table = _with_copies(truth.annotations, ancestors)
    added = {each: {"id": each} for each in table.categories.ids[len(truth.annotations.categories.ids) :]}
    return dataclasses.replace(truth, annotations=table, images=images, categories=added | {**truth.categories})


def _relatives(root: Record, truth: Dataset) -> tuple[Relatives, Relatives]:
    """Find them by category id. A class has those of every place where it stands, and the root is no class."""
    id_of = {category.get("name"): key for key, category in truth.categories.items()}
    id_of |= {str(key): key for key in truth.categories} | {key: key for key in truth.categories}
    ancestors, descendants, listed = collections.defaultdict(set), collections.defaultdict(set), set()
    pending: list[tuple[Record, list[Any]]] = [(node, []) for node in root["Subcategory"]]
    while pending:
        node, above = pending.pop()
        if node["LabelName"] in id_of or not truth.lists_all_categories:
            listed.add(key := id_of.get(node["LabelName"], node["LabelName"]))
            for ancestor in above:
                ancestors[key].add(ancestor)
                descendants[ancestor].add(key)
            above = [*above, key]
        pending += [(child, above) for child in node.get("Subcategory", ())]
    if truth.categories and listed.isdisjoint(truth.categories):
        raise InputError(
            f"the hierarchy names no class of {truth.name}: a LabelName, such as "
            f"{root['Subcategory'][0]['LabelName']!r}, must be a category's id or name, such as "
            f"{next(iter(truth.categories))!r}"
        )
    return _in_order(ancestors), _in_order(descendants)


def _in_order(relatives: Relatives) -> Relatives:
    return {key: sorted_ids(own) for key, own in relatives.items()}


def _labels(image: Record, field: str) -> Collection[Any]:
    labels = image.get(field)
    if labels is not None and (not isinstance(labels, Collection) or isinstance(labels, str)):
        raise InputTypeError(f"image {image['id']!r}, {field}: {labels!r} is not a list of category ids")
    return () if labels is None else labels


def _with(relatives: Relatives, image: Record, field: str) -> list[Any]:
    labels = _labels(image, field)
    return [*labels, *itertools.chain.from_iterable(relatives.get(label, ()) for label in labels)]


def _with_copies(table: Table, ancestors: Relatives) -> Table:
    """Follow each annotation by a copy of it, with the same id, for each of its class's ancestors."""
    code_of = dict(table.categories.code_of)
    lineages: list[Iterable[Any]] = [[each, *ancestors.get(each, ())] for each in table.categories.ids]
    codes = [[code_of.setdefault(each, len(code_of)) for each in lineage] for lineage in lineages]
    sizes, own = np.array(list(map(len, codes)), np.intp), table.categories.codes
    rows = np.arange(len(table), dtype=np.int32).repeat(sizes[own])
    step = np.arange(len(rows)) - (np.cumsum(sizes[own]) - sizes[own])[rows]
    flat = np.array([code for lineage in codes for code in lineage], np.int32)
    return table.take(rows).replaced(
        category_id=Categorical(flat[(np.cumsum(sizes) - sizes)[own[rows]] + step], code_of)
    )


def _verified(dt: Selection, gt: Selection) -> Selection:
    images = dt.images()
    detected = {key: images[key] for key in dt.table.images.ids if key in images}
    if any(_EXHAUSTIVE in image for image in detected.values()):
        return dt
    labels = {key: [*_labels(image, _POSITIVE), *_labels(image, _NEGATIVE)] for key, image in detected.items()}
    return federated.verified(dt, gt, labels)


def _prepare(gt: Selection, dt: Selection, settings: Settings) -> tuple[Instances, Instances]:
    groups = np.logical_or(*(fields.flags(gt.table, field, gt.rows, int) for field in _GROUP))
    # Any other matcher, as `reconcile` tries them, would let one group give many true positives.
    ignored = groups & (settings.protocol.matcher.rule != MatchRule.GROUP_RULE)
    dt = _verified(dt, gt)
    boxes = fields.boxes(dt.table, dt.rows).values
    with_extent = dt.keeping((boxes[:, 2] > 0) & (boxes[:, 3] > 0))
    return ground_truth_instances(gt, settings, ignored, groups), detection_instances(with_extent, settings)


OPEN_IMAGES = VOC._replace(
    name="open-images",
    selector=Selector(
        _prepare, annotation_fields=_GROUP, image_fields=(_POSITIVE, _NEGATIVE, _EXHAUSTIVE), expand=_expand
    ),
    matcher=Matcher(MatchRule.GROUP_RULE),
    defaults={**VOC.defaults, "max_dets": [_DETECTIONS_PER_CELL]},
    geometries={"bbox": Boxes},
    options={"hierarchy": Option(_checked_hierarchy, "Open Images' tree of classes, as JSON", "FILE", str, False)},
)
