"""Comparing two finished `COCOeval`s, and naming a difference by its image and category."""

from typing import Any

from hotcoco.testing._difference import first_difference

CURVES = ("precision", "recall", "scores")


def evaluation_difference(expected: Any, found: Any) -> str | None:
    """The first difference between pycocotools' evaluator and ours, in the order of the stages."""
    if difference := first_difference(vars(expected.params), vars(found.params)):
        return difference.describe("params")
    if difference := first_difference(expected.ious, found.ious):
        return _cell(*difference.path[0] if difference.path else ()) + difference.describe("ious")
    if difference := first_difference(expected.evalImgs, found.evalImgs):
        return _record_place(expected._paramsEval, difference.path) + difference.describe("evalImgs")
    for name in ("counts", *CURVES):
        if difference := first_difference(expected.eval[name], found.eval[name]):
            return _curve_place(expected.eval["params"], name, difference.path) + difference.describe(f"eval[{name!r}]")
    if difference := first_difference(expected.stats, found.stats):
        return difference.describe("stats")
    return None


def stats_difference(expected: Any, scores: dict[str, float]) -> str | None:
    """The first of `evaluate`'s scores that differs from the entry of pycocotools' `stats` with its meaning."""
    names = _stat_names(expected.params) if len(expected.stats) else []
    for name, value in zip(names, expected.stats, strict=False):
        if name in scores and (difference := first_difference(float(value), scores[name])):
            return difference.describe(f"evaluate().stats[{name!r}]")
    return None


def _stat_names(params: Any) -> list[str | None]:
    """What `evaluate` calls each entry of `stats`. `None` marks one that it defines in another way.

    `evaluate` reads the largest of `maxDets`, where `summarize` reads 100, 20 or the third, and it
    finds the thresholds 0.5 and 0.75 within a tolerance.
    """
    limits = params.maxDets
    at_50, at_75 = (threshold in params.iouThrs for threshold in (0.5, 0.75))
    if params.iouType == "keypoints":
        alike = {"": True, "50": at_50, "75": at_75, "m": True, "l": True}
        return [kind + end if ok and limits[-1] == 20 else None for kind in ("AP", "AR") for end, ok in alike.items()]
    third = limits[2] == limits[-1]
    named = [("AP", limits[-1] == 100), ("AP50", third and at_50), ("AP75", third and at_75)]
    named += [(f"AP{size}", third) for size in "sml"]
    named += [(f"AR{limit}", True) for limit in limits[:3]]
    named += [(f"AR{size}", third) for size in "sml"]
    return [name if ok else None for name, ok in named]


def _cell(*ids: object) -> str:
    return "image {}, category {}, ".format(*ids) if ids else ""


def _record_place(params: Any, path: tuple[Any, ...]) -> str:
    """Records are listed by category, then by area range, then by image."""
    if not path:
        return ""
    block, image = divmod(path[0], len(params.imgIds))
    category, area = divmod(block, len(params.areaRng))
    return _cell(params.imgIds[image], params.catIds[category] if params.useCats else -1) + _area(params, area)


def _curve_place(params: Any, name: str, path: tuple[Any, ...]) -> str:
    if not path or name not in CURVES:
        return ""
    category, area, limit = path[0][-3:]
    return f"category {params.catIds[category]}, {_area(params, area)}maxDets {params.maxDets[limit]}, "


def _area(params: Any, index: int) -> str:
    return f"area {list(params.areaRng[index])}, "
