"""Wrapping the stand-in's functions and methods, so that the real pycocotools repeats the program's calls of them.

A wrapper gives the program hotcoco's own answer or exception. What goes wrong in checking is only a finding.
"""

import atexit
import contextlib
import functools
import importlib
import os
import pickle
import sys
import threading
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any, NamedTuple

import hotcoco.mask
from hotcoco._compat.lazy import has_fast_path
from hotcoco._compat.switch import VERIFY_VARIABLE
from hotcoco._compat.switch.fresh import Raised
from hotcoco._compat.switch.verify import stages
from hotcoco._compat.switch.verify.findings import Finding, Log, Verdict
from hotcoco._compat.switch.verify.referee import Referee, RefereeError
from hotcoco.coco import COCO
from hotcoco.cocoeval import COCOeval

_PROTOCOL = 4  # The next one keeps an array read-only, which pycocotools may refuse.
_FOLDER = os.environ[VERIFY_VARIABLE]
_OWN_IOU = hotcoco.mask.iou
_STAGES = ("evaluate", "_prepare", "computeIoU", "computeOks", "evaluateImg", "accumulate", "summarize")
_OWN_METHODS: dict[str, object] = {name: getattr(COCOeval, name) for name in _STAGES}


class _Check(NamedTuple):
    """How to check one call. Each is a function, so that it looks at the right moment."""

    given: Callable[[], object]  # The input, or None if there is nothing to check.
    answer: Callable[[Any], object] = lambda returned: returned
    is_given_afterwards: bool = False  # Where the program's own methods make the input during the call.


class _Process:
    """This process's referee and log. Threads take turns, and a forked child gets its own."""

    def __init__(self) -> None:
        self._lock, self._referee, self._log = threading.RLock(), Referee(), Log(_FOLDER)
        self._noted: set[Finding] = set()
        atexit.register(self._close)
        if hasattr(os, "register_at_fork"):  # No fork comes in the middle of a question.
            os.register_at_fork(
                before=lambda: self._lock.acquire(),
                after_in_parent=lambda: self._lock.release(),
                after_in_child=self._start_anew,
            )

    def judge(self, call: str, caller: str, given: bytes, answer: bytes) -> None:
        with self._lock:
            verdict, detail = self._referee.judge(call, given, answer)
            self.add(Finding(verdict, call, "" if verdict is Verdict.IDENTICAL else caller, detail))

    def add(self, finding: Finding) -> None:
        with self._lock, contextlib.suppress(FileNotFoundError):  # This process has outlived the summary.
            self._log.add(finding)

    def note(self, what: str, reason: str) -> None:
        """Say once that something goes unchecked."""
        finding = Finding(Verdict.UNCHECKED, what, detail=reason)
        if finding not in self._noted:
            self._noted.add(finding)
            self.add(finding)

    def _close(self) -> None:
        self._referee.close()
        self._log.close()

    def _start_anew(self) -> None:
        self._referee.close(is_inherited=True)
        self._log.close()
        self._lock, self._log = threading.RLock(), Log(_FOLDER)


_PROCESS = _Process()


def watch(module: ModuleType) -> None:
    """Wrap what a module of a stand-in offers, as it is imported."""
    package, _, name = module.__name__.partition(".")
    if package != "pycocotools":
        _PROCESS.note(package, "only pycocotools' calls are repeated. Use testing.assert_same, or hotcoco parity")
    elif name in ("ytvos", "ytvoseval"):
        _PROCESS.note(module.__name__, "only a fork of pycocotools has it, so its calls are not repeated")
    elif name in ("mask", "_mask"):
        _watch_functions(module, name)
    else:
        vars(module)["maskUtils"] = importlib.import_module("pycocotools.mask")
        _watch_methods()
        _PROCESS.note(
            "COCO's reading, queries and loadRes", "evaluations are repeated on the annotations that they gave"
        )


def _watch_functions(module: ModuleType, module_name: str) -> None:
    def check_of(*args: Any, **kwargs: Any) -> _Check:
        return _Check(lambda: (args, kwargs))

    for name in hotcoco.mask.__all__:
        if name in vars(module):
            wrapper = _watched(f"{module_name}.{name}", vars(module)[name], check_of)
            wrapper.__module__, wrapper.__qualname__ = module.__name__, name  # Where a pickle finds it.
            vars(module)[name] = wrapper


@functools.cache
def _watch_methods() -> None:
    checks: dict[tuple[type, str], Callable[..., _Check | None]] = {
        (COCO, "annToRLE"): _drawing,
        (COCO, "annToMask"): _drawing,
        (COCOeval, "evaluate"): _evaluating,
        (COCOeval, "computeIoU"): _comparing,
        (COCOeval, "computeOks"): _comparing,
        (COCOeval, "evaluateImg"): _matching,
        (COCOeval, "accumulate"): _accumulating,
        (COCOeval, "summarize"): _summarizing,
    }
    for (owner, name), check_of in checks.items():
        method = getattr(owner, name)
        wrapper = _watched(f"{owner.__name__}.{name}", method, _for_pycocotools_alone(check_of))
        if getattr(method, "_fast_path", None) is method:
            has_fast_path(wrapper)
        setattr(owner, name, wrapper)
        _OWN_METHODS[name] = wrapper


def _watched(call: str, function: Callable[..., Any], check_of: Callable[..., _Check | None]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        frame = sys._getframe().f_back
        if frame is not None and frame.f_globals.get("__name__", "").startswith("hotcoco."):
            return function(*args, **kwargs)  # It is a step of a call that is checked as a whole.
        repetition = _Repetition(call, frame, lambda: check_of(*args, **kwargs))
        try:
            returned = function(*args, **kwargs)
        except Exception as error:
            repetition.finish(None, error)
            raise
        repetition.finish(returned, None)
        return returned

    return wrapper


class _Repetition:
    """The check of one call, from before it to after it."""

    def __init__(self, call: str, frame: FrameType | None, check_of: Callable[[], _Check | None]) -> None:
        self._call = call
        self._caller = "a thread" if frame is None else f"{frame.f_code.co_filename}:{frame.f_lineno}"
        self._check: _Check | None = None
        self._given: bytes | None = None
        try:
            self._check = check_of()
            if self._check is not None and not self._check.is_given_afterwards:
                self._given = _pickled(self._check.given())
        except Exception as error:
            self._give_up(f"its input could not be copied ({Raised.of(error)})")

    def finish(self, returned: object, error: Exception | None) -> None:
        check = self._check
        if check is None:
            return
        if error is not None and check.is_given_afterwards:
            self._give_up(f"it raised {type(error).__name__}, perhaps in the program's own method")
        elif error is not None and "a coordinate is NaN" in str(error):
            self._give_up("hotcoco refused a coordinate that would make pycocotools run out of memory")
        else:
            self._judge(check, returned, error)

    def _judge(self, check: _Check, returned: object, error: Exception | None) -> None:
        try:
            given = _pickled(check.given()) if check.is_given_afterwards else self._given
            if given is not None:
                answer = check.answer(returned) if error is None else Raised.of(error)
                _PROCESS.judge(self._call, self._caller, given, pickle.dumps(answer, _PROTOCOL))
        except RefereeError as failure:
            self._give_up(str(failure))
        except Exception as failure:
            self._give_up(f"it could not be copied ({Raised.of(failure)})")

    def _give_up(self, reason: str) -> None:
        self._check = None
        _PROCESS.add(Finding(Verdict.UNCHECKED, self._call, self._caller, reason))


def _pickled(given: object) -> bytes | None:
    return None if given is None else pickle.dumps(given, _PROTOCOL)


def _for_pycocotools_alone(check_of: Callable[..., _Check | None]) -> Callable[..., _Check | None]:
    """The other stand-ins inherit these methods, and follow other rules."""

    def own_check_of(self: object, *args: Any, **kwargs: Any) -> _Check | None:
        if any(kind.__module__.startswith("hotcoco._compat.stand_ins") for kind in type(self).__mro__):
            return None
        return check_of(self, *args, **kwargs)

    return own_check_of


def _overridden(instance: object, *names: str) -> set[str]:
    """Find the methods that the program has replaced, and say that those go unchecked."""
    found = {
        name for name in names if getattr(getattr(instance, name, None), "__func__", None) is not _OWN_METHODS[name]
    }
    for name in found:
        _PROCESS.note(
            f"{type(instance).__name__}.{name}", "the program overrides it, so what it gives is taken on trust"
        )
    return found


def _has_own_iou() -> bool:
    """Say whether the program has replaced `mask.iou`, which `computeIoU` calls."""
    iou = hotcoco.mask.iou
    if iou is _OWN_IOU or (iou.__module__ == "pycocotools.mask" and getattr(iou, "__wrapped__", None) is _OWN_IOU):
        return False
    _PROCESS.note("mask.iou", "the program replaces it, so what it gives is taken on trust")
    return True


def _drawing(coco: Any, ann: Any) -> _Check | None:
    return None if _overridden(coco, "annToRLE") else _Check(lambda: stages.before_drawing(coco, ann))


def _evaluating(evaluator: Any) -> _Check | None:
    own = _overridden(evaluator, *_STAGES)
    sides = (evaluator.cocoGt, evaluator.cocoDt) if stages.scores_masks(evaluator.params) else ()
    if any(_overridden(coco, "annToRLE") for coco in sides if coco is not None):
        own.add("_prepare")
    if evaluator.params.iouType == "keypoints":
        has_own_ious = "computeOks" in own
    else:
        has_own_ious = "computeIoU" in own or _has_own_iou()

    answers = []
    if not has_own_ious:
        answers.append("ious")
    if "evaluateImg" not in own:
        answers.append("evalImgs")
    if not answers:
        return None

    is_given_afterwards = has_own_ious or "_prepare" in own

    def given() -> object:
        if is_given_afterwards:
            return stages.after_own_stages(evaluator, with_ious=has_own_ious), answers
        return stages.before_evaluate(evaluator), answers

    return _Check(given, lambda _: stages.evaluated(evaluator, answers), is_given_afterwards)


def _comparing(evaluator: Any, imgId: Any, catId: Any) -> _Check | None:
    if _has_own_iou():
        return None
    state = stages.before_cell(evaluator, imgId, catId, with_ious=False)
    return _Check(lambda: state and (state, (imgId, catId)))


def _matching(evaluator: Any, imgId: Any, catId: Any, aRng: Any, maxDet: int) -> _Check:
    state = stages.before_cell(evaluator, imgId, catId, with_ious=True)
    return _Check(lambda: state and (state, (imgId, catId, aRng, maxDet)))


def _accumulating(evaluator: Any, p: Any = None) -> _Check:
    _overridden(evaluator, *_STAGES)
    return _Check(lambda: stages.before_accumulate(evaluator, p), lambda _: stages.accumulated(evaluator))


def _summarizing(evaluator: Any) -> _Check:
    _overridden(evaluator, *_STAGES)
    return _Check(lambda: stages.before_summarize(evaluator), lambda _: {"stats": evaluator.stats})
