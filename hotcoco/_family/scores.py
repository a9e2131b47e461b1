"""The shape of every family's result."""

import abc
import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

from hotcoco._utils.tables import Cells, html_table, strict_json, text_table
from hotcoco._version import __version__

ClassRows: TypeAlias = Sequence[Mapping[str, Any]]


class Scores(abc.ABC):
    """The scores of one evaluation, which print as a table. Loggers, the commands and their gate need only this."""

    _CLASS_SCORES: ClassVar[tuple[str, ...]]  # The keys of `per_class` that a gate may name. The first is the main one.
    _UNDEFINED: ClassVar[float | None] = -1.0  # What `stats` holds for a score that is undefined.
    _ERROR_COUNTS: ClassVar[tuple[str, ...]] = ()  # Those of `stats` that are better when lower. No floor guards them.

    @property
    @abc.abstractmethod
    def stats(self) -> dict[str, float]:
        """The scores by name, as fractions."""

    @property
    @abc.abstractmethod
    def per_class(self) -> ClassRows:
        """A dict for each class, with its `id`, its `name` and its scores. An undefined score is None."""

    @property
    @abc.abstractmethod
    def settings(self) -> dict[str, Any]:
        """The options that decide the scores, as strict JSON."""

    @property
    @abc.abstractmethod
    def fingerprint(self) -> str | None:
        """A checksum of the ground truth that was scored."""

    def to_dict(self) -> dict[str, Any]:
        """Give the scores, and what was scored, as strict JSON.

        Returns
        -------
        dict
            `version`, `stats`, `per_class`, `settings` and the `fingerprint` of the ground truth, and the task's own
            keys. This is what `--json` prints, and what `--baseline` reads.
        """
        scores = {"version": __version__, "stats": self.stats, "per_class": self.per_class}
        scored = {"settings": self.settings, "fingerprint": self.fingerprint}
        document: dict[str, Any] = strict_json(scores | scored | self._details())
        return document

    def to_flat_dict(self, prefix: str = "", *, per_class: bool = False) -> dict[str, float]:
        """Give the scores as one level of numbers, for a logger such as TensorBoard or Weights & Biases.

        Parameters
        ----------
        prefix : str, optional
            Goes before each key, as in "val/".
        per_class : bool, default False
            Add each class's main score, as "AP/person" or "IoU/road". Classes that share a name get their ids too, as
            "AP/crane (7)".

        Returns
        -------
        dict of str to float
            An undefined score is left out, so that no chart shows it as -1.
        """
        scores = {name: score for name, score in self.stats.items() if score != self._UNDEFINED}
        if per_class:
            scores |= _by_class(self.per_class, self._CLASS_SCORES[0])
        return {prefix + name: score for name, score in scores.items()}

    def summarize(self) -> None:
        """Print the table."""
        print(self)

    def __str__(self) -> str:
        return text_table(self._cells())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str | None:
        return html_table(self._cells(), self._title())

    @abc.abstractmethod
    def _title(self) -> str:
        """Say in a few words what was scored."""

    @abc.abstractmethod
    def _cells(self) -> Cells:
        """Give the table."""

    @abc.abstractmethod
    def _class_cells(self) -> Cells:
        """Give the table that `--per-class` adds."""

    @abc.abstractmethod
    def _num_objects(self, row: Mapping[str, Any]) -> int:
        """Count the ground truth of a row of `per_class`. A gate does not judge a class that has little."""

    def _main_stats(self) -> list[str]:
        """Name the scores to show beside a baseline's."""
        return list(self.stats)

    def _details(self) -> dict[str, Any]:
        """Give the task's own keys of `to_dict`."""
        return {}

    def _class_rows_in(self, document: Mapping[str, Any]) -> Any:
        """Read `per_class` back from what `to_dict` gave."""
        return document.get("per_class", [])


def fingerprint_of(summary: object) -> str:
    """Give the checksum of numbers and strings that sum up a ground truth. Baselines store it."""
    return hashlib.sha256(json.dumps(summary).encode()).hexdigest()[:16]


def _by_class(rows: ClassRows, key: str) -> dict[str, float]:
    uses = Counter(row["name"] for row in rows)
    scores = {}
    for row in rows:
        name = row["name"] if uses[row["name"]] == 1 else f"{row['name']} ({row['id']})"
        while uses[row["name"]] > 1 and (name in uses or f"{key}/{name}" in scores):  # Another class reads the same.
            name += "'"
        if row[key] is not None:
            scores[f"{key}/{name}"] = row[key]
    return scores
