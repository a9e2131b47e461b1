"""The data.yaml of a dataset that is written. One that is there already gains the split, and keeps the rest."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hotcoco._utils.errors import InputError, import_extra
from hotcoco.io._formats.label_folders import ALL_SPLITS
from hotcoco.io._names import names_in
from hotcoco.io._sources.files import read_utf8
from hotcoco.io._sources.folders import each_file
from hotcoco.io._sources.yaml_files import read_yaml
from hotcoco.io._writing import spelling
from hotcoco.io._writing.export import Export

_NAME = "data.yaml"


class DataYaml:
    """Finds the `folder` for a split's labels, and numbers the classes as the labels beside them do."""

    def __init__(self, export: Export, stems: Iterable[str]) -> None:
        self._export = export
        self._path = export.request.target / _NAME
        split = export.request.split
        self._split = spelling.as_file_name(split) if split and split != ALL_SPLITS else "val"
        self._old: dict[str, Any] = {}
        if self._path.is_file():
            names = names_in(read_yaml(self._path), str(self._path))  # They are text, whatever they look like.
            self._old = import_extra("yaml", "formats").safe_load(read_utf8(self._path)) | {"names": names}
        self.folder = self._labels_folder()
        self._is_binding = bool(self._old) and not self._replaces_all_labels(stems)
        if self._is_binding and self._old["names"]:
            self._follow(self._old["names"])

    def files(self, keypoint_count: int) -> dict[str, str]:
        """Give the new data.yaml, unless the old one says it all."""
        export = self._export
        header = export.header
        if export.dataset.origin.format != "yolo":
            assert export.holds is not None
            header = {key: header[key] for key in export.holds.header if key in header}
        if keypoint_count and "sigmas" in export.dataset.defaults:
            header["kpt_oks_sigmas"] = list(map(float, export.dataset.defaults["sigmas"]))
        # Ultralytics asks for both `train` and `val`, whichever is there.
        splits = {split: f"images/{split}" for split in ("train", "val", self._split)}
        settings = splits | header | {key: value for key, value in self._old.items() if value is not None}
        self._set_keypoints(settings, keypoint_count)
        settings["names"] = dict(enumerate(export.numbered_names()[1]))
        if "nc" in settings:
            settings["nc"] = len(settings["names"])
        if not self._old:
            return {_NAME: "".join(map(_entry, settings.items()))}
        if settings == self._old:
            return {}
        export.updated.append(_NAME)
        return {_NAME: import_extra("yaml", "formats").safe_dump(settings, sort_keys=False, allow_unicode=True)}

    def _labels_folder(self) -> str:
        """Put the labels where the old data.yaml looks for them. Roboflow's `../` stands for the dataset's folder."""
        listed = self._old.get(self._split) or f"images/{self._split}"
        parts = [part for part in Path(listed).parts if part != ".."] if isinstance(listed, str) else []
        if "images" not in parts or Path(listed).is_absolute():
            return f"labels/{self._split}"
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
        return "/".join(parts)

    def _replaces_all_labels(self, stems: Iterable[str]) -> bool:
        target = self._export.request.target
        old = {Path(path) for path in each_file(target, (".txt",), recursive=True)}
        return bool(old) and old <= {target / self.folder / f"{stem}.txt" for stem in stems}

    def _follow(self, names: dict[int, str]) -> None:
        export = self._export
        if export.request.names is not None:
            for number, name in enumerate(export.numbered_names()[1]):
                if names.get(number, name) != name:
                    raise InputError(
                        f"{self._path} calls class {number} {names[number]!r}, and names= (--names) calls it {name!r}. "
                        "The labels that are there would change their meaning, so write elsewhere"
                    )
        export.order_classes(names)

    def _set_keypoints(self, settings: dict[str, Any], keypoint_count: int) -> None:
        shape = [keypoint_count, 3] if keypoint_count else None
        old = settings.pop("kpt_shape", None)
        if self._is_binding and old != shape and self._export.records:
            raise InputError(
                f"{self._path} has the kpt_shape {old}, and these labels need {shape}. Choose the same kind of shape "
                "with iou_type= (--iou-type), or write elsewhere"
            )
        if shape or (self._is_binding and old):
            settings["kpt_shape"] = shape or old


def _entry(item: tuple[str, Any]) -> str:
    """Spell a key and its value without PyYAML, which a plain install lacks."""
    key, value = item
    spelled = key if re.fullmatch(r"[a-z_]{4,}|val|nc", str(key)) else _flow(key)
    if key == "names" and value:
        return "names:\n" + "".join(f"  {number}: {_flow(name)}\n" for number, name in value.items())
    return f"{spelled}: {_flow(value)}\n"


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_flow(key)}: {_flow(each)}' for key, each in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, float):
        return spelling.number(value)
    if not isinstance(value, str):
        return json.dumps(value)
    escaped = (each if each.isprintable() and each not in '"\\' else f"\\U{ord(each):08x}" for each in value)
    return f'"{"".join(escaped)}"'
