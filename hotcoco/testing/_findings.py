"""What a comparison with a real package has found, as text and as JSON."""

from typing import Any, NamedTuple

_UNITS = {"evalImgs": "records", "stats": "values, and the printed summary"}


class Findings(NamedTuple):
    package: str
    version: str
    difference: str | None
    compared: dict[str, int | None]  # How many values of each part, where they are counted.
    seconds: tuple[float, float]  # The reference's, and ours.
    scope: dict[str, Any]  # What was scored.
    tolerance: float = 0.0
    converted_from: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {
            "identical": self.difference is None,
            "difference": self.difference,
            "package": self.package,
            "package_version": self.version,
            "tolerance": self.tolerance,
            **self.scope,
            "converted_from": list(self.converted_from) or None,
            "compared": self.compared,
            "seconds": {self.package: self.seconds[0], "hotcoco": self.seconds[1]},
        }

    def __str__(self) -> str:
        if self.difference is not None:
            return f"Different: {self.difference}"
        verdict = f"Within {self.tolerance:g} of" if self.tolerance else "Identical to"
        if self.scope:
            scope = "{iou_type}; images: {images:,}; categories: {categories:,}".format_map(self.scope)
            lines = [f"{verdict} {self.package} {self.version} ({scope})"]
            lines += [f"  {name:<10} {count:,} {_UNITS.get(name, 'values')}" for name, count in self.compared.items()]
        else:
            lines = [f"{verdict} {self.package}: {', '.join(self.compared)}"]
        if self.converted_from:
            formats = " and ".join(dict.fromkeys(self.converted_from))
            lines.append(f"hotcoco read the input ({formats}), and gave it to {self.package} in COCO's form")
        lines.append(f"{self.package} took {self.seconds[0]:.3f} s, hotcoco {self.seconds[1]:.3f} s")
        return "\n".join(lines)
