"""Giving predictions the ground truth's classes, by what each side knows a class by."""

import itertools
import numbers
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

from hotcoco._data.dataset import ClassKey, Dataset, ReadOptions
from hotcoco._data.table import Categorical, sorted_ids
from hotcoco._utils.errors import ContradictionError, InputError, warn
from hotcoco.io._formats.yolo.numbering import class_numbers, classes_by_image, fits_better
from hotcoco.io._names import names_by_label, plain_name, real_categories

BY_NAME = 'To join images by file name and classes by name, use match_by="name" (--match-by name).'
DIGITS_MAY_BE_NAMES = ("table", "text")  # The formats that cannot tell class 6 from a class called "6".
_NAME_THEM = "Give the model's classes in order with names= (--names)"

ClassNames = Mapping[Any, str]


def joined_classes(dt: Dataset, gt: Dataset, options: ReadOptions, *, is_by_id: bool) -> Categorical:
    """Give the ground truth's id for each detection's class. `is_by_id` says that the images were joined so."""
    labels, ours, theirs = dt.annotations.categories, _names_of(dt.categories), _names_of(real_categories(gt))
    if options.ignores_classes and not all(isinstance(each, int) for each in gt.categories) and not ours:
        return labels.renamed(lambda _: next(iter(gt.categories)))
    if not is_by_id and not ours and _digits_are_names(dt, gt, theirs, options):
        ours = {label: str(label) for label in labels.ids}
    if not is_by_id and not theirs and _digits_are_names(gt, dt, ours, options):
        theirs = {each: str(each) for each in gt.categories}
    if ours and theirs:
        _require_names_taken(dt, gt, options)
        if is_by_id and not dt.counts_classes and not gt.counts_classes:
            _require_same_ids(theirs, dt, gt, options)
            return labels
        return _by_name(labels, ours, theirs, dt, gt)
    if not all(isinstance(label, numbers.Real) and label % 1 == 0 for label in labels.ids):
        is_plain_id = is_by_id and dt.class_key is not ClassKey.NAME and not gt.counts_classes
        return labels if is_plain_id else _by_word(labels, theirs, dt, gt)
    if dt.class_key is ClassKey.INDEX:
        _require_same_numbers(dt, gt, options)
        return _by_position(labels, dt, gt)
    if dt.class_key is ClassKey.LABEL and gt.class_key is ClassKey.NAME and labels.ids:
        raise _only_named(dt, gt)
    if dt.class_key is ClassKey.ID and options.names is not None and theirs:
        return _by_given_names(names_by_label(options.names), theirs, dt, gt)
    if dt.class_key is ClassKey.ID and gt.counts_classes:
        is_numbered = gt.class_key is ClassKey.INDEX
        number_of = {each: each if is_numbered else at for at, each in enumerate(gt.categories)}
        known = list(number_of.values()) if gt.lists_all_categories else None
        return _by_position(class_numbers(dt, gt, number_of, known), dt, gt)
    if dt.class_key is ClassKey.ID and labels.ids and "file_name" in dt.annotations.record(0):
        _require_same_numbers(dt, gt, options)  # Ultralytics' predictions.json counts from 1.
    return labels


def examples(names: Iterable[object]) -> str:
    return ", ".join(repr(name) if isinstance(name, str) else str(name) for name in itertools.islice(names, 3))


def _names_of(categories: Mapping[Any, Mapping[str, Any]]) -> dict[Any, str]:
    return {each: str(record["name"]) for each, record in categories.items() if "name" in record}


def _digits_are_names(side: Dataset, other: Dataset, names: ClassNames, options: ReadOptions) -> bool:
    """Text cannot tell class number 6 from a class called "6", as on dice. The `other` side's `names` tell."""
    used = side.annotations.categories.ids
    id_of = {name: each for each, name in names.items()}
    if side.origin.format not in DIGITS_MAY_BE_NAMES or not used or not all(str(each) in id_of for each in used):
        return False
    if options.match_by is not None:
        return options.match_by == "name"
    is_position = side.class_key is ClassKey.INDEX and other.class_key is not ClassKey.INDEX
    by_number = dict(enumerate(names.values())) if is_position and other.lists_all_categories else names
    misread = [each for each in used if by_number.get(each) != str(each)]
    if misread and all(each in by_number for each in used):
        raise InputError(
            f"in {side.name}, class {misread[0]} may be a name, or the number of the class {by_number[misread[0]]!r} "
            f'of {other.name}. Say which with match_by="name" or "id" (--match-by)'
        )
    return True


def _require_same_numbers(dt: Dataset, gt: Dataset, options: ReadOptions) -> None:
    """Refuse digits that fit a model's classes better as names, or counted from elsewhere, than as they stand."""
    if gt.origin.format not in DIGITS_MAY_BE_NAMES or gt.lists_all_categories or options.match_by == "id":
        return
    if options.ignores_classes or dt.origin.format == "text" or not all(isinstance(c, int) for c in gt.categories):
        return
    labels = dt.annotations.categories
    usual = {label: label for label in labels.ids}
    objects = classes_by_image(gt.annotations, {each: each for each in gt.categories})
    first = 0 if dt.class_key is ClassKey.INDEX else 1
    others = [dict(enumerate(sorted(gt.categories, key=key), first)) for key in (int, str)]
    if first == 1:
        others.append({label: label - 1 for label in labels.ids})
    elif 0 not in gt.categories:
        others.append({label: label + 1 for label in labels.ids})
    for other in others:
        if other.keys() >= usual.keys() and fits_better(dt, objects, other, usual):
            raise InputError(
                f"the classes of {gt.name}, such as {examples(gt.categories)}, do not seem to be the class numbers of "
                f"{dt.name}, which count from {first}. {_NAME_THEM}, or use category_map (--category-map). If they "
                'are, use match_by="id" (--match-by id)'
            )


def _require_names_taken(dt: Dataset, gt: Dataset, options: ReadOptions) -> None:
    """Refuse `names` that neither side has taken, since both have others of their own."""
    if options.names is None or gt.origin.format == "open-images":  # Its descriptions are no list of names.
        return
    given = list(map(plain_name, names_by_label(options.names).values()))
    for side in (dt, gt):
        own = list(map(plain_name, _names_of(real_categories(side)).values()))
        is_taken = names_by_label(options.names).items() <= _names_of(side.categories).items()
        is_needless = side is dt and dt.class_key is ClassKey.NAME and set(own) <= set(given)
        if is_taken or is_needless or own == given or not own:
            return
    raise InputError(
        f"names= (--names) has no effect, since {gt.name} and {dt.name} have other names of their own. To join their "
        "classes otherwise, use category_map (--category-map)"
    )


def _only_named(dt: Dataset, gt: Dataset) -> InputError:
    names = reprlib.repr(list(gt.categories))
    return InputError(f"{dt.name} numbers its classes, and {gt.name} only names them: {names}. {_NAME_THEM}")


def _require_same_ids(theirs: ClassNames, dt: Dataset, gt: Dataset, options: ReadOptions) -> None:
    """Refuse a name that has another id on the other side."""
    if options.match_by is not None or options.ignores_classes:
        return
    own = _names_of(real_categories(dt))
    moved = {
        plain_name(name): each for each, name in own.items() if plain_name(name) != plain_name(theirs.get(each, ""))
    }
    for each, name in theirs.items():
        if plain_name(name) in moved:
            raise ContradictionError(
                f"{dt.name} and {gt.name} give the class {name!r} different ids, {moved[plain_name(name)]!r} and "
                f'{each!r}. {BY_NAME} If the ids are right, use match_by="id" (--match-by id).'
            )


def _by_name(labels: Categorical, ours: ClassNames, theirs: ClassNames, dt: Dataset, gt: Dataset) -> Categorical:
    if ours == theirs:
        return labels
    id_of = {name: each for each, name in theirs.items()}
    spellings = {plain_name(name): name for name in id_of.keys() - set(ours.values())}
    ours = {label: name if name in id_of else spellings.get(plain_name(name), name) for label, name in ours.items()}
    used = {ours[label] for label in labels.ids if label in ours}
    for each, name in theirs.items():
        if id_of[name] != each and name in used:
            raise InputError(
                f"{gt.name} has two classes named {name!r}. Rename one, or use category_map (--category-map)"
            )
    strays, unclaimed = sorted(used - id_of.keys()), sorted(id_of.keys() - set(ours.values()))
    if strays and unclaimed and not gt.lists_all_categories:  # Otherwise any unknown category has its warning.
        warn(
            f"{dt.name} has classes that {gt.name} lacks, such as {examples(strays)}, and lacks its "
            f"{examples(unclaimed)}. Classes are joined by name. If these are the same, use category_map "
            "(--category-map)."
        )
    return labels.renamed(lambda label: id_of.get(ours[label], ours[label]) if label in ours else str(label))


def _by_word(labels: Categorical, theirs: ClassNames, dt: Dataset, gt: Dataset) -> Categorical:
    """Join labels that are the ground truth's ids, or its names."""
    words = [label for label in labels.ids if label not in gt.categories]
    if words and not theirs and gt.categories and all(isinstance(each, int) for each in gt.categories):
        raise InputError(
            f"{dt.name} names its classes, such as {examples(words)}, but {gt.name} only numbers them. "
            "Give their names with names= (--names)"
        )
    if not words or not theirs:
        return labels
    return _by_name(labels, {label: theirs.get(label, str(label)) for label in labels.ids}, theirs, dt, gt)


def _by_given_names(names: ClassNames, theirs: ClassNames, dt: Dataset, gt: Dataset) -> Categorical:
    """Join results such as Ultralytics' predictions.json by the model's class names."""
    labels = dt.annotations.categories
    if 0 in names:  # They count the classes. Any other keys are the results' own ids.
        numbers_by_name = {plain_name(name): number for number, name in names.items()}
        number_of = {each: numbers_by_name.get(plain_name(name)) for each, name in theirs.items()}
        labels = class_numbers(dt, gt, number_of, names.keys())
    return _by_name(labels, names, theirs, dt, gt)


def _by_position(labels: Categorical, dt: Dataset, gt: Dataset) -> Categorical:
    """Take class numbers as positions among the ground truth's classes."""
    is_numbered = all(isinstance(each, int) for each in gt.categories)
    if is_numbered and gt.class_key in (ClassKey.INDEX, ClassKey.LABEL):
        return labels
    order = list(gt.categories) if gt.counts_classes else sorted_ids(real_categories(gt))
    if not gt.lists_all_categories and labels.ids and (len(order) > 1 or labels.ids != [0]):
        raise _only_named(dt, gt)
    for label in labels.ids:
        if not 0 <= label < len(order):
            raise InputError(
                f"{dt.annotations.describe(labels.first_row_of(label))} has class {label}, but {gt.name} has only "
                f"{len(order)} classes. {_NAME_THEM}, or use category_map (--category-map)"
            )
    return labels.renamed(lambda label: order[int(label)])
