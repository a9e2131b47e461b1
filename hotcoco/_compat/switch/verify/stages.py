"""What each method of `COCOeval` and `COCO` is given, and what it answers, as plain values.

Each stage is repeated on the input that it had. So a program may replace a stage, or edit the records between two, and
the others are still checked. Looking must not build a lazy attribute, since hotcoco would then take another route than
it does without the check.
"""

import copy
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from hotcoco._compat.lazy import LazyValue, unmaterialized
from hotcoco._compat.sources import unseen_source

State: TypeAlias = dict[str, Any]

CURVES = ("counts", "precision", "recall", "scores")
_PARAMS = (
    "iouType",
    "useSegm",
    "useCats",
    "imgIds",
    "catIds",
    "iouThrs",
    "recThrs",
    "maxDets",
    "areaRng",
    "areaRngLbl",
)
# All that pycocotools reads of an annotation. The program's other fields might not pickle.
_FIELDS = ("id", "image_id", "category_id", "area", "iscrowd", "ignore", "score", "bbox", "keypoints", "num_keypoints")


def before_evaluate(evaluator: Any) -> State:
    """Take the annotations that `_prepare` will, and the sizes of their images."""
    params = evaluator.params
    chosen = {"imgIds": params.imgIds, "catIds": params.catIds} if params.useCats else {"imgIds": params.imgIds}
    sides = []
    for coco in (evaluator.cocoGt, evaluator.cocoDt):
        coco = coco if unseen_source(coco) is None else copy.deepcopy(coco)
        annotations = coco.loadAnns(coco.getAnnIds(**chosen))
        sides.append((_annotations(annotations, params), _sizes(coco, annotations) if scores_masks(params) else {}))
    return {"params": _params(params), "sides": sides}


def after_own_stages(evaluator: Any, *, with_ious: bool) -> State:
    """Take the cells, and perhaps the IoUs, as the program's own methods have left them."""
    state = {"params": _params(evaluator.params)}
    for name in ("_gts", "_dts"):
        cells = _peek(evaluator, name).items()
        state[name] = {key: _annotations(cell, evaluator.params) for key, cell in cells if cell}
    if with_ious:
        state["ious"] = dict(evaluator.ious)
    return state


def evaluated(evaluator: Any, names: Iterable[str]) -> State:
    return {name: _peek(evaluator, name) for name in names}


def before_cell(evaluator: Any, image_id: Any, category_id: Any, *, with_ious: bool) -> State | None:
    """Take what `computeIoU`, `computeOks` and `evaluateImg` read of one cell. None if it is empty, as most are."""
    params = evaluator.params
    keys = [(image_id, each) for each in ([category_id] if params.useCats else [*params.catIds, category_id])]
    state: State = {}
    for name in ("_gts", "_dts"):
        cells = getattr(evaluator, name)
        state[name] = {key: _annotations(cells[key], params) for key in keys if cells.get(key)}
    if not any(state.values()):
        return None
    state["params"] = _params(params) | {"imgIds": [image_id]}
    if with_ious:
        state["ious"] = {(image_id, category_id): evaluator.ious[image_id, category_id]}
    return state


def before_accumulate(evaluator: Any, params: Any) -> State:
    return {
        "params": _params(evaluator.params if params is None else params),
        "_paramsEval": _params(evaluator._paramsEval),
        "evalImgs": _peek(evaluator, "evalImgs"),
    }


def accumulated(evaluator: Any) -> State:
    curves = _peek(evaluator, "eval")
    return {"eval": {name: curves[name] for name in CURVES if name in curves}}


def before_summarize(evaluator: Any) -> State:
    return {"params": _params(evaluator.params)} | accumulated(evaluator)


def before_drawing(coco: Any, annotation: Mapping[str, Any]) -> State:
    fields = {field: annotation[field] for field in ("image_id", "segmentation") if field in annotation}
    return {"annotation": fields, "imgs": _sizes(coco, [annotation])}


def _peek(evaluator: Any, name: str) -> Any:
    lazy_value = unmaterialized(evaluator, name, LazyValue)
    return getattr(evaluator, name) if lazy_value is None else lazy_value.build()[name]


def _params(params: Any) -> State:
    return {name: getattr(params, name) for name in (*_PARAMS, "kpt_oks_sigmas") if hasattr(params, name)}


def scores_masks(params: Any) -> bool:
    return bool(params.iouType == "segm" or params.useSegm == 1)


def _annotations(annotations: Iterable[Mapping[str, Any]], params: Any) -> list[State]:
    fields = (*_FIELDS, "segmentation") if scores_masks(params) else _FIELDS
    return [{field: each[field] for field in fields if field in each} for each in annotations]


def _sizes(coco: Any, annotations: Iterable[Mapping[str, Any]]) -> dict[Any, State]:
    image_ids = {each.get("image_id") for each in annotations}
    images = {each: coco.imgs[each] for each in image_ids if each in coco.imgs}
    return {each: {key: image[key] for key in ("height", "width") if key in image} for each, image in images.items()}
