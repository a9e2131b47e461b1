"""The process that repeats calls with the real pycocotools, for `hotcoco run --verify`."""

import faulthandler
import functools
import json
import os
import pickle
import signal
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from hotcoco._compat.switch.fresh import Raised
from hotcoco._compat.switch.verify.findings import Verdict
from hotcoco._compat.switch.verify.referee import REPLY
from hotcoco.testing._difference import failure_difference, first_difference
from hotcoco.testing._evaluations import CURVES
from hotcoco.testing._references import import_reference, require_real, version_of

_SECONDS_FOR_A_MASK = 60  # pycocotools loops for ever on some broken masks.


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the program.
    warnings.simplefilter("ignore")
    replies = sys.stdout.buffer
    with open(os.devnull, "w", encoding="utf-8") as sys.stdout:
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            question = pickle.load(sys.stdin.buffer)
            try:
                version = _load_reference()
                reply = {"answer": [version] if question is None else _judge(*question)}
            except ModuleNotFoundError as error:
                reply = {"error": [str(error)]}
            except Exception as error:
                reply = {"error": [f"it could not be repeated ({Raised.of(error)})"]}
            replies.write(REPLY + json.dumps(reply).encode() + b"\n")
            replies.flush()


@functools.cache
def _load_reference() -> str:
    """Give its version. Each process of the program has its own search path, so each may find another package."""
    for module in ("coco", "cocoeval", "mask"):
        import_reference(f"pycocotools.{module}")
    require_real("pycocotools")
    return version_of("pycocotools")


def _judge(call: str, given: bytes, answer: bytes) -> list[str]:
    repeat, found = _prepared(call, pickle.loads(given)), pickle.loads(answer)
    if not call.startswith("COCOeval"):
        faulthandler.dump_traceback_later(_SECONDS_FOR_A_MASK, exit=True)
    try:
        expected = repeat()
    except Exception as error:
        expected = Raised.of(error)
    faulthandler.cancel_dump_traceback_later()

    if isinstance(expected, Raised) and not isinstance(found, Raised):
        return [Verdict.ACCEPTED, str(expected)]
    text = failure_difference(expected, found) if isinstance(found, Raised) else _difference(call, expected, found)
    return [Verdict.IDENTICAL, ""] if text is None else [Verdict.DIFFERENT, text]


def _difference(call: str, expected: Any, found: Any) -> str | None:
    if call not in ("COCOeval.evaluate", "COCOeval.accumulate", "COCOeval.summarize"):
        difference = first_difference(expected, found)
        return None if difference is None else difference.describe("result")
    for name in expected:  # These three answer in attributes.
        if difference := first_difference(expected[name], found[name]):
            record = expected[name][difference.path[0]] if name == "evalImgs" and difference.path else None
            cell = f"image {record['image_id']}, category {record['category_id']}, " if record else ""
            return cell + difference.describe(name)
    return None


def _prepared(call: str, given: Any) -> Callable[[], object]:
    """Rebuild what the call was given. Only what the returned function raises is pycocotools' own failure."""
    owner, name = call.split(".")
    if owner in ("mask", "_mask"):
        function = getattr(import_reference(f"pycocotools.{owner}"), name)
        args, kwargs = given
        return lambda: function(*args, **kwargs)
    if owner == "COCO":
        draw = getattr(_coco([], given["imgs"]), name)
        return lambda: draw(given["annotation"])
    if name == "evaluate":
        state, answers = given
        evaluator = _evaluator(state)
        if "evalImgs" not in answers:  # The program matches in its own way.
            evaluator.evaluateImg = lambda *_: None
        return _stage(evaluator, name, lambda done: {each: getattr(done, each) for each in answers})
    if name == "accumulate":
        return _stage(_evaluator(given), name, _curves)
    if name == "summarize":
        return _stage(_evaluator(given), name, lambda done: {"stats": done.stats})
    state, args = given
    method = getattr(_evaluator(state), name)
    return lambda: method(*args)


def _stage(evaluator: Any, name: str, answer_of: Callable[[Any], object]) -> Callable[[], object]:
    def run() -> object:
        getattr(evaluator, name)()
        return answer_of(evaluator)

    return run


def _curves(evaluator: Any) -> object:
    return {"eval": {name: evaluator.eval[name] for name in ("counts", *CURVES)}}


def _coco(annotations: list[Any], images: dict[Any, Any]) -> Any:
    """Make a real `COCO` that answers `_prepare` with these annotations."""
    coco = import_reference("pycocotools.coco").COCO()
    coco.imgs = images
    coco.getAnnIds = lambda **_: []
    coco.loadAnns = lambda _: annotations
    return coco


def _evaluator(state: dict[str, Any]) -> Any:
    """Make a real `COCOeval` in this state. The stages whose results the state holds are not run again."""
    evaluator = import_reference("pycocotools.cocoeval").COCOeval()
    for name, value in state.items():
        if name in ("params", "_paramsEval"):
            value = SimpleNamespace(**value)
        elif name in ("_gts", "_dts"):
            value = defaultdict(list, value)
        setattr(evaluator, name, value)
    if "sides" in state:
        evaluator.cocoGt, evaluator.cocoDt = (_coco(*side) for side in state["sides"])
    else:
        evaluator._prepare = lambda: None
    if "ious" in state:
        evaluator.computeIoU = evaluator.computeOks = lambda *cell: state["ious"][cell]
    return evaluator
