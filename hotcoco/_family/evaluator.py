"""The life cycle of every evaluator."""

import abc
import copy
import inspect
import reprlib
import threading
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, TypeVar

from hotcoco._family.distributed import from_each_rank, is_member
from hotcoco._family.ledger import Ledger
from hotcoco._family.scores import Scores
from hotcoco._utils.errors import InputError, InputTypeError

_Scoring = TypeVar("_Scoring", bound="ScoringEvaluator[Any]")
_Totals = TypeVar("_Totals")


class Evaluator(abc.ABC):
    """Scores images as they come, on any number of threads, processes and machines.

    A family writes `update`, which adds to `_ledger` under `_lock`, and `compute`, which scores the ledger's images.
    It must keep no other state that images change. All the rest follows from `_options`.
    """

    _FORMAT: ClassVar[int] = 1  # Raise it when the state changes, and let `_upgraded` convert the earlier formats.

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._ledger = self._new_ledger()

    @abc.abstractmethod
    def compute(self) -> Scores:
        """Score the images so far."""

    def reset(self) -> None:
        """Forget all images, and keep the settings."""
        with self._lock:
            self._ledger = self._new_ledger()

    def merge(self, other: "Evaluator") -> None:
        """Add the images of another evaluator, such as another process's.

        An image that both have counts once, as this one has it. Images that were given no id are all distinct.

        Parameters
        ----------
        other : evaluator
            One of the same class and settings. It is left unchanged.

        Raises
        ------
        InputError
            If the settings differ, or one id stands for two different ground truths. Nothing is then added.
        """
        family = _family_of(self)
        if not isinstance(other, family):
            raise InputTypeError(f"merge takes another {family.__name__}, not a {type(other).__name__}")
        _require_same(self._signature(), other._signature(), "the two evaluators")
        images = other._images()
        with self._lock:
            self._ledger.merge(images)

    def synchronize(self, group: Any = None) -> None:
        """Give every rank of a torch.distributed group all their images. Outside a process group, do nothing.

        Every rank of the group must call it, also one that has no images. If it fails, it does so on all of them.

        Parameters
        ----------
        group : torch.distributed.ProcessGroup, optional
            The default is all ranks.
        """
        if not is_member(group):
            return
        # The settings go first: with others, a rank would trip over a state alone, and leave the rest waiting.
        signature = {"the class": _family_of(self).__name__, "the format": self._FORMAT, **self._signature()}
        (first, expected), *others = from_each_rank(signature, group)
        for rank, found in others:
            _require_same(expected, found, f"ranks {first} and {rank}")
        with self._lock:
            merged = self._new_ledger()
            for rank, images in from_each_rank(self._images(), group):
                merged.merge(images, rank)
            merged.sort_by_rank()
            self._ledger = merged

    def _options(self) -> dict[str, Any]:
        """Give the settings as builtins and arrays, for `_configure`."""
        return {}

    def _configure(self, options: dict[str, Any]) -> None:
        """Set up an unpickled evaluator. By default the options are the keywords of the family's `__init__`."""
        _family_of(self).__init__(self, **options)

    def _signature(self) -> dict[str, Any]:
        """Give what must be equal for two evaluators to merge."""
        return self._options()

    def _new_ledger(self) -> Ledger:
        return Ledger()

    def _images(self) -> dict[str, Any]:
        with self._lock:
            return self._ledger.to_state()

    def _upgraded(self, state: dict[str, Any]) -> dict[str, Any]:
        """Convert a state of any earlier format."""
        return state

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            state = {"format": self._FORMAT, "options": self._options(), "ledger": self._ledger.to_state()}
        return state | {"attributes": users_attributes(vars(self))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.get("format", 0) > self._FORMAT:
            raise InputError(
                f"this {type(self).__name__} was pickled in format {state['format']}, but this hotcoco reads format "
                f"{self._FORMAT} and earlier. Open it with the release that wrote it, or a later one."
            )
        state = self._upgraded(state)
        vars(self).update(state.get("attributes", {}))
        self._configure(state["options"])
        self._ledger.merge(state["ledger"])


class ScoringEvaluator(Evaluator, Scores, Generic[_Totals]):
    """An evaluator that is also the scores so far. A family writes `_add_up`, and reads its scores from `_totals`."""

    _latest: tuple[Ledger, int, _Totals] | None = None

    def compute(self: _Scoring) -> _Scoring:
        """Score the images so far.

        Returns
        -------
        evaluator
            A copy, which later updates do not change.
        """
        self._totals()
        snapshot = copy.copy(self)
        snapshot._ledger.warned.update(self._ledger.warned)
        return snapshot

    @abc.abstractmethod
    def _add_up(self) -> _Totals:
        """Add up the ledger's images, and warn of what only all of them together show."""

    def _totals(self) -> _Totals:
        """Add up the images, unless that was done since the last of them came. A ledger only grows."""
        with self._lock:
            if self._latest is None or self._latest[:2] != (self._ledger, len(self._ledger.images)):
                totals = self._add_up()
                self._latest = self._ledger, len(self._ledger.images), totals
            return self._latest[2]

    def _num_objects(self, row: Mapping[str, Any]) -> int:
        return int(row["TP"] + row["FN"])


def users_attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    """Pick what a user or a subclass has put on an evaluator."""
    return {name: value for name, value in attributes.items() if not name.startswith("_")}


def _family_of(evaluator: Evaluator) -> type[Evaluator]:
    """Give the family's own class, of which a user's may be a subclass."""
    lineage = reversed(type(evaluator).__mro__)
    return next(each for each in lineage if issubclass(each, Evaluator) and not inspect.isabstract(each))


def _require_same(ours: dict[str, Any], theirs: dict[str, Any], context: str) -> None:
    for name in ours | theirs:
        if theirs.get(name) != ours.get(name):
            values = f"{reprlib.repr(ours.get(name))} against {reprlib.repr(theirs.get(name))}"
            raise InputError(f"{context} have different settings, so they cannot merge: {name} is {values}")
