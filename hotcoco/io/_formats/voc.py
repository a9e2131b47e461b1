"""Pascal VOC: an XML file for each image, and results with a text file for each class."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from hotcoco._data import units
from hotcoco._data.dataset import Dataset, ReadOptions
from hotcoco._data.table import Record
from hotcoco._utils.errors import InputError
from hotcoco.io._format import Reader, adapted
from hotcoco.io._formats import building, class_files
from hotcoco.io._formats.writing import Export, Files, number
from hotcoco.io._names import stem_of
from hotcoco.io._sources.files import read_utf8
from hotcoco.io._sources.folders import files_in
from hotcoco.io._sources.images import by_stem
from hotcoco.io._sources.lines import as_number
from hotcoco.io._sources.xml_files import Node, element, read_xml, root_tag, xml_text

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = ("difficult", "truncated", "occluded")
_FOLDERS = ("Annotations", "annotations", "val", "valid")


class VocReader(Reader):
    def accepts(self, source: Any, *, is_truth: bool) -> bool:
        paths = _xml_files(Path(source), None)
        if paths:
            return any(root_tag(path) == "annotation" for path in paths[:5]) or root_tag(paths[0]) is None
        return class_files.look_like_results(Path(source), 4)

    def holds_predictions(self, source: Any, options: ReadOptions) -> bool:
        return not _xml_files(Path(source), options.split) and any(class_files.text_files(Path(source)))

    def ground_truth(self, source: Any, options: ReadOptions) -> Dataset:
        if self.holds_predictions(source, options):
            raise InputError(f"{source} holds VOC's results, not its XML files: are the two inputs swapped?")
        return _read_annotations(Path(source), options, is_truth=True)

    def predictions(self, source: Any, gt: Dataset, options: ReadOptions) -> Dataset:
        if _xml_files(Path(source), None):
            return _read_annotations(Path(source), options, is_truth=False)
        return class_files.read_results(Path(source), 4, options)


def _xml_files(source: Path, split: str | None) -> list[str]:
    if not source.is_dir():
        return [str(source)] if source.suffix.lower() == ".xml" else []
    folders = [source, *(source / name for name in ([split] if split else []) + list(_FOLDERS))]
    return next((paths for folder in folders if folder.is_dir() and (paths := files_in(folder, (".xml",)))), [])


def _of_split(paths: dict[str, str], split: str) -> dict[str, str]:
    """Keep the images that `ImageSets/Main` lists for a split, unless the split has a folder of its own."""
    folder = Path(next(iter(paths.values()))).parent
    if folder.name == split or (split, folder.name) == ("val", "valid"):
        return paths
    listing = folder.absolute().parent / "ImageSets" / "Main" / f"{split}.txt"
    if not listing.is_file():
        raise InputError(f"{folder} has no split {split!r}: there is no {listing}")
    stems = [line.strip() for line in read_utf8(listing).split("\n")]
    for line, stem in enumerate(stems, 1):
        if stem and stem_of(stem) not in paths:
            raise InputError(f"{listing}, line {line}: {folder} has no XML file for {stem[:80]!r}")
    return {stem_of(stem): paths[stem_of(stem)] for stem in stems if stem}


def _read_annotations(source: Path, options: ReadOptions, *, is_truth: bool) -> Dataset:
    paths = by_stem(_xml_files(source, options.split) if source.is_dir() else [str(source)])
    if not paths:
        raise InputError(f"{source} has no XML files, neither itself nor in a folder called Annotations")
    images, rows = {}, []
    for stem, path in (_of_split(paths, options.split) if is_truth and options.split else paths).items():
        root = read_xml(path)
        if root.tag != "annotation":
            raise InputError(f"{root.place}: a VOC file begins with <annotation>, not with <{root.tag}>")
        images[stem] = _image(root, stem)
        rows += [(stem, each.place, _class_of(each), _numbers(each, is_truth)) for each in root.children("object")]
    stems, places, classes, numbers = zip(*rows, strict=True) if rows else ((), (), (), ())
    values = np.array(numbers).reshape(len(rows), len(_CORNERS) + (len(_FLAGS) if is_truth else 1))
    columns = building.corner_columns(values[:, :4])
    if is_truth:
        columns |= {name: building.flags(values[:, at]) for at, name in enumerate(_FLAGS, 4)}
    else:
        columns["score"] = building.floats(values[:, 4])
    image, category = building.labelled(stems), building.labelled(classes)
    return building.named_dataset(str(source), images, image, category, columns, places.__getitem__, options)


def _image(root: Node, stem: str) -> Record:
    """The XML file's own name decides, since `filename` is often left from before the files were renamed."""
    stated = root.word("filename").replace("\\", "/")
    suffix = os.path.basename(stated).removeprefix(stem_of(stated))
    size = {side: as_number(root.word(f"size/{side}")) for side in ("width", "height")}
    known = {side: round(value) for side, value in size.items()} if units.size_of(size) else {}
    return {"id": stem, "file_name": stated if stem_of(stated) == stem else stem + suffix, **known}


def _class_of(item: Node) -> str:
    if not (name := item.word("name")):
        raise InputError(f"{item.place}: <object> has no <name>")
    return name


def _numbers(item: Node, is_truth: bool) -> list[float]:
    box = item.child("bndbox")
    corners = [(side := box.child(tag)).number(f"<{tag}>", side.text) for tag in _CORNERS]
    if corners[2] < corners[0] or corners[3] < corners[1]:
        raise InputError(f"{box.place}: the box ends before it begins: <xmax> or <ymax> is below <xmin> or <ymin>")
    if is_truth:
        return corners + [any(each.flag() for each in item.children(tag)) for tag in _FLAGS]
    for score in item.children("score") + item.children("confidence"):
        return [*corners, score.number(f"<{score.tag}>", score.text)]
    raise InputError(f"{item.place}: <object> has no <score>, so it is no prediction: are the two inputs swapped?")


def files_of(export: Export) -> Files:
    """Make an XML file for each image, or for predictions a text file for each class."""
    export.require_pixels()
    if export.dataset.has_scores:
        export.note_fields_other_than()
        return class_files.result_files(export, "comp4_det_test_", export.corners())
    export.note_fields_other_than(*_FLAGS, "iscrowd", "ignore")
    export.note("crowds become difficult objects", sum(export.flags("iscrowd")))
    export.note_unlisted(classes=True)
    names, corners = export.spelled(export.names, "class", False, False), export.corners().tolist()
    flags = {"difficult": export.flags("difficult", "iscrowd", "ignore")} | {
        tag: export.flags(tag) for tag in _FLAGS[1:]
    }

    def item(row: int) -> Any:
        box = [element(tag, number(value)) for tag, value in zip(_CORNERS, corners[row], strict=True)]
        own = [element(tag, values[row]) for tag, values in flags.items()]
        name = element("name", names[export.records[row]["category_id"]])
        return element("object", [name, element("pose", "Unspecified"), *own, element("bndbox", box)])

    def annotation(image: Any) -> str:
        size = zip(("width", "height", "depth"), (*(units.size_of(export.images[image]) or (0, 0)), 3), strict=True)
        head = [element("filename", export.file_name(image)), element("size", [element(k, number(v)) for k, v in size])]
        return xml_text(element("annotation", head + list(map(item, export.rows[image]))))

    return {f"{stem}.xml": annotation(image) for image, stem in export.stems().items()}


FORMAT = adapted(VocReader(), files_of, ["split"])
