"""The CI gate of every command that scores: floors on scores, and limits on their fall from a baseline."""

import argparse
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from hotcoco._family.scores import Scores
from hotcoco._utils.comparable import mismatch
from hotcoco._utils.errors import InputError, warn
from hotcoco._utils.tables import Cells, cell, signed
from hotcoco.cli.common import BAD_INPUT, BELOW_FLOOR, Failure
from hotcoco.io.internal import name_of, read_json

Document: TypeAlias = Mapping[str, Any]

THRESHOLD_CHOICE = "threshold_choice"  # The key of the JSON that says what `--score` was.
_AT_A_THRESHOLD = ("precision", "recall", "F1")  # With `--score`, these are the ones at that threshold.
_EVERY_CLASS = "*"
_USUAL_MIN_OBJECTS = 10
_ROUNDING = 1e-12


def add_floor_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fail-under",
        metavar="NAME=FLOOR",
        type=lambda word: _named_numbers(word, "NAME=FLOOR, such as AP=0.35"),
        action="extend",
        default=[],
        help="exit with 1 if this score, as a fraction, is below the floor; repeat it, or separate several by commas",
    )


def add_gate_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "CI gate",
        "A NAME, here and in --fail-under, is a score of the table, or a class's as in SCORE/person or 'SCORE/*'.",
    )
    group.add_argument("--baseline", metavar="FILE", help="compare with an earlier output of --json")
    group.add_argument(
        "--max-drop",
        metavar="NAME=AMOUNT",
        type=lambda word: _named_numbers(word, "NAME=AMOUNT, such as AP=0.005"),
        action="extend",
        default=[],
        help="exit with 1 if this score has dropped from the baseline's by more than AMOUNT",
    )
    group.add_argument(
        "--min-objects",
        metavar="N",
        type=int,
        default=_USUAL_MIN_OBJECTS,
        help=f"do not judge a class with fewer objects (default: {_USUAL_MIN_OBJECTS})",
    )


def _named_numbers(word: str, form: str) -> list[tuple[str, float]]:
    """Read NAME=NUMBER pairs with commas between them. A name may have commas and equals signs of its own."""
    pairs = re.findall(r"(.+?)=([^,=]*)(?:,(?=.)|$)", word)
    try:
        numbers = [(name.strip(), float(number)) for name, number in pairs]
    except ValueError:
        numbers = []
    if not numbers or ",".join(map("=".join, pairs)) != word or not all(math.isfinite(each) for _, each in numbers):
        raise argparse.ArgumentTypeError(f"expected {form}, not {word!r}")
    return numbers


def read_baseline(arguments: argparse.Namespace) -> Document | None:
    """Check the flags and the baseline, before the long work."""
    for name, amount in arguments.max_drop:
        if not 0 <= amount < 1:
            raise InputError(f"--max-drop: {name}={amount:g} is not a fraction from 0 to 1. One point of AP is 0.01")
    if arguments.baseline is None:
        if arguments.max_drop:
            raise InputError("--max-drop needs --baseline FILE, an earlier output of this command with --json")
        return None
    baseline: Document = read_json(arguments.baseline)
    if isinstance(baseline, dict) and "combined" in baseline:  # What `track` of 0.1 called its `stats`.
        baseline.setdefault("stats", baseline["combined"])
    stats = baseline.get("stats") if isinstance(baseline, dict) else None
    if not (isinstance(stats, dict) and stats and all(isinstance(each, int | float | None) for each in stats.values())):
        raise _not_a_baseline(arguments.baseline)
    return baseline


def _not_a_baseline(path: str) -> InputError:
    return InputError(f"{name_of(path)} is not a baseline: make one by running this command with --json")


def require_comparable(baseline: Document, result: Scores, path: str) -> None:
    if not _is_document_of(baseline, result):
        raise _not_a_baseline(path)
    document = result.to_dict()
    reason = mismatch({"settings": {}, **baseline}, document)
    counts = [each.get("images", {}).get("scored") for each in (baseline, document)]
    if reason is None and counts[0] != counts[1]:
        reason = "they have {} and {} images".format(*counts)
    if reason is not None:
        if baseline.get("version", document["version"]) != document["version"]:
            reason += f". It is from hotcoco {baseline['version']}, which may have read the same files otherwise"
        raise InputError(
            f"the baseline {name_of(path)} cannot be compared with this run: {reason}. "
            "If the change is intended, score the baseline's model again"
        )
    if baseline.get("fingerprint") is None:
        warn(f"the baseline {name_of(path)} has no fingerprint, so it may be for other ground truth. Make it again")


def _is_document_of(found: Document, result: Scores) -> bool:
    """Say whether a result of this task could have written a document."""
    if not all(isinstance(found.get(key, {}), dict) for key in ("settings", "images")):
        return False
    own_keys = result._details().keys() & found.keys()
    try:
        parts = [(found["stats"], result._class_rows_in(found))]
        if "operating_point" in found:
            parts.append((found["operating_point"]["stats"], found["operating_point"]["per_class"]))
        ids = [row["id"] for _, rows in parts for row in rows]
        scores = [row.get(key) for stats, rows in parts for row in [stats, *rows] for key in result._CLASS_SCORES]
    except (KeyError, TypeError, ValueError, AttributeError):
        return False
    return bool(own_keys) and all(isinstance(key, int | float | str) for key in ids) and all(map(_is_score, scores))


def _is_score(value: Any) -> bool:
    # VOC 2007 adds up eleven elevenths, which is a little more than 1.
    return value is None or (isinstance(value, int | float) and value <= 1 + 1e-9)


def changes(baseline: Document, result: Scores) -> dict[str, dict[str, float | None]]:
    """Give each score's `baseline`, `value` and `change`."""
    earlier = _defined(baseline["stats"], result)
    rows = {}
    for name, now in _defined(result.stats, result).items():
        before = earlier.get(name)
        change = None if before is None or now is None else now - before
        rows[name] = {"baseline": before, "value": now, "change": change}
    return rows


def change_cells(rows: Mapping[str, Mapping[str, Any]]) -> Cells:
    body = ([key, cell(row["baseline"]), cell(row["value"]), signed(row["change"])] for key, row in rows.items())
    return [["score", "baseline", "now", "change"], *body]


def _defined(stats: Mapping[str, float | None], result: Scores) -> dict[str, float | None]:
    return {name: None if score == result._UNDEFINED else score for name, score in stats.items()}


class _Score(NamedTuple):
    name: str
    now: float | None
    before: float | None


def failures(
    arguments: argparse.Namespace, result: Scores, additions: Document, baseline: Document | None
) -> list[Failure]:
    """Judge the floors and the drops. `additions` are what the analyses add to the JSON."""
    classes = [{**row, "num_gt": result._num_objects(row)} for row in result.per_class]
    now = {"stats": _defined(result.stats, result), "per_class": classes, **additions}
    if baseline is not None:
        stats, classes = _defined(baseline["stats"], result), result._class_rows_in(baseline)
        baseline = {**baseline, "stats": stats, "per_class": classes}
    found = []
    for flag, limits in ("--fail-under", arguments.fail_under), ("--max-drop", arguments.max_drop):
        for name, limit in limits:
            try:
                found += _judge(flag, name, limit, arguments, result, now, baseline)
            except InputError as reason:  # The other limits are still judged.
                found.append(Failure(BAD_INPUT, f"{flag}: {reason}"))
    return found


def _judge(
    flag: str,
    name: str,
    limit: float,
    arguments: argparse.Namespace,
    result: Scores,
    now: Document,
    before: Document | None,
) -> list[Failure]:
    key, wanted = _key_and_class(name, now, result._CLASS_SCORES)
    if key in result._ERROR_COUNTS:
        raise InputError(f"{name} counts errors, so this limit would let it grow. Name a score, where more is better")
    is_drop = flag == "--max-drop"
    if before is None or not is_drop:
        before = {"stats": {}, "per_class": []}
    if key in _AT_A_THRESHOLD and "operating_point" in now:
        if is_drop:
            before = _counts_of_baseline(before, name, now[THRESHOLD_CHOICE], arguments.score.get("score"))
        now = now["operating_point"]

    notes: list[Failure] = []
    if wanted is None:
        scores = [_Score(key, now["stats"][key], before["stats"].get(key))]
    else:
        rows, notes = _judged_classes(flag, name, _classes_named(wanted, key, name, now), arguments.min_objects)
        earlier = {row["id"]: row.get(key) for row in before["per_class"]}
        scores = [_Score(f"{key}/{row['name']}", row[key], earlier.get(row["id"])) for row in rows]
    check = _check_drop if is_drop else _check_floor
    return [failure for score in scores for failure in check(score, limit)] + notes


def _key_and_class(name: str, document: Document, class_scores: Sequence[str]) -> tuple[str, str | None]:
    """Split a name into a score and a class, which is None for the whole. A class's name alone means its main score."""
    if name in document["stats"] or (name in _AT_A_THRESHOLD and "operating_point" in document):
        return name, None
    key, _, wanted = name.partition("/")
    if key in class_scores and wanted:
        return key, wanted
    return class_scores[0], name


def _counts_of_baseline(baseline: Document, name: str, choice: str, fixed_score: float | None) -> Document:
    if "operating_point" not in baseline:
        raise InputError(f"the baseline has no {name} at a threshold. Make it with the same --score")
    point: Document = baseline["operating_point"]
    score = point["stats"].get("score")
    if fixed_score is not None and score != fixed_score:
        raise InputError(f"the baseline's {name} is at a score of {score}, not {fixed_score:g}. Use the same --score")
    earlier_choice = baseline.get(THRESHOLD_CHOICE, choice)  # Baselines from before 0.3 do not say.
    if fixed_score is None and earlier_choice != choice:
        raise InputError(f"the baseline's {name} is at {earlier_choice}, not at {choice}. Use the same --score")
    return point


def _classes_named(wanted: str, key: str, name: str, document: Document) -> list[Document]:
    classes = document["per_class"]
    by_name = [row for row in classes if wanted in (row["name"], _EVERY_CLASS)]
    by_id = [row for row in classes if str(row["id"]) == wanted]
    if by_name or by_id:
        return by_name or by_id
    if wanted != name:
        raise InputError(f"there is no class with the name or id {wanted!r}")
    if name in _AT_A_THRESHOLD and key == "AP":
        raise InputError(f"{name} needs a threshold on the score. Give one with --score")
    known = ", ".join(document["stats"])
    raise InputError(f"there is no score named {name!r}, only {known}, and a class's as in {key}/NAME")


def _judged_classes(
    flag: str, name: str, rows: list[Document], min_objects: int
) -> tuple[list[Document], list[Failure]]:
    """Keep the classes with enough objects, and note how many are skipped."""
    fewest = max(min_objects, 1)
    judged = [row for row in rows if row["num_gt"] >= fewest]
    reason = f"fewer objects than --min-objects {fewest}"
    if not judged:
        which = "every class" if len(rows) > 1 else "the class"
        raise InputError(f"{name} checks nothing, since {which} has {reason}")
    if len(judged) == len(rows):
        return judged, []
    return judged, [Failure(0, f"{flag} {name} skips {len(rows) - len(judged)} of {len(rows)} classes, with {reason}")]


def check_floor(
    name: str, floor: float, scores: Mapping[str, float | None], undefined: float | None = None
) -> list[Failure]:
    def bad(reason: str) -> list[Failure]:
        return [Failure(BAD_INPUT, f"--fail-under: {reason}")]

    if name not in scores:
        return bad(f"there is no score named {name!r}, only {', '.join(scores)}")
    if (score := scores[name]) is None or score == undefined:
        return bad(f"{name} is undefined: the ground truth and the settings give it nothing to score")
    if score >= floor:
        return []
    if isinstance(score, float) and score <= 1 < floor:
        return bad(f"scores are fractions, not percentages: did you mean {name}={floor / 100:g}?")
    return [Failure(BELOW_FLOOR, f"{name} is {score}, below its floor of {floor}")]


def _check_floor(score: _Score, floor: float) -> list[Failure]:
    if score.now is None and score.name.partition("/")[0] == "precision":
        return [Failure(BAD_INPUT, f"--fail-under: {score.name} is undefined, since no detection is kept")]
    return check_floor(score.name, floor, {score.name: score.now})


def _check_drop(score: _Score, amount: float) -> list[Failure]:
    name, now, before = score
    if now is None or before is None:
        return [
            Failure(BAD_INPUT, f"--max-drop: {name} is undefined in {'this run' if now is None else 'the baseline'}")
        ]
    if before - now <= amount + _ROUNDING:
        return []
    message = f"{name} fell by {before - now:.4g}, from {before:.4f} to {now:.4f}, and may fall by {amount:g} at most"
    return [Failure(BELOW_FLOOR, message)]
