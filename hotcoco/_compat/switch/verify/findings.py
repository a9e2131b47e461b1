"""What became of each call, as each process logs it, and the summary of all the logs."""

import enum
import json
import os
from collections import Counter
from pathlib import Path
from typing import BinaryIO, NamedTuple


class Verdict(str, enum.Enum):
    """The values head the parts of the summary."""

    IDENTICAL = "Identical"
    DIFFERENT = "Different"
    ACCEPTED = "Accepted by hotcoco and refused by pycocotools, which is no difference"
    UNCHECKED = "Not checked"


class Finding(NamedTuple):
    verdict: Verdict
    call: str  # Such as "mask.iou".
    caller: str = ""  # The program's file and line.
    detail: str = ""


class Log:
    """One process's file. Each line is written at once, since a worker ends without a chance to save anything.

    A line is a finding, or the number of an earlier one that has come up again. So a call costs a few bytes.
    """

    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, f"{os.getpid()}-{os.urandom(4).hex()}")
        self._file: BinaryIO | None = None
        self._numbers: dict[Finding, int] = {}

    def add(self, finding: Finding) -> None:
        key = _without_values(finding)
        entry = self._numbers.get(key, finding)
        self._numbers.setdefault(key, len(self._numbers))
        if self._file is None:
            self._file = open(self._path, "ab", buffering=0)  # noqa: SIM115
        self._file.write(f"{json.dumps(entry)}\n".encode())

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None


def _without_values(finding: Finding) -> Finding:
    """The calls of one line count together, and the first one's values stand for all."""
    return finding if finding.verdict is Verdict.UNCHECKED else finding._replace(detail="")


class Summary(NamedTuple):
    counts: Counter[Finding]
    processes: int  # Those in which a call was compared.

    @classmethod
    def of(cls, folder: str) -> "Summary":
        counts: Counter[Finding] = Counter()
        first_of: dict[Finding, Finding] = {}
        processes = 0
        for path in sorted(Path(folder).iterdir()):
            own = _read(path)
            processes += any(finding.verdict in (Verdict.IDENTICAL, Verdict.DIFFERENT) for finding in own)
            for finding, count in own.items():
                counts[first_of.setdefault(_without_values(finding), finding)] += count
        return cls(counts, processes)

    def total(self, verdict: Verdict) -> int:
        return sum(count for finding, count in self.counts.items() if finding.verdict is verdict)

    def text(self, version: str) -> str:
        identical, different = self.total(Verdict.IDENTICAL), self.total(Verdict.DIFFERENT)
        if identical or different:
            processes = "1 process" if self.processes == 1 else f"{self.processes} processes"
            lines = [
                f"Repeated by pycocotools {version}: {identical:,} identical, {different:,} different, in {processes}"
            ]
        else:
            lines = [f"Nothing was checked: pycocotools {version} repeated no call of `pycocotools.mask` or `COCOeval`"]
        for verdict in Verdict:
            own = sorted(item for item in self.counts.items() if item[0].verdict is verdict)
            if own:
                lines.append(f"{verdict.value}:")
                lines += [_line(finding, count) for finding, count in own]
        return "\n".join(lines)


def _read(path: Path) -> Counter[Finding]:
    findings: list[Finding] = []
    counts: Counter[Finding] = Counter()
    with path.open("rb") as file:
        for line in file:
            if line.endswith(b"]\n"):
                verdict, *fields = json.loads(line)
                findings.append(Finding(Verdict(verdict), *fields))
                counts[findings[-1]] += 1
            elif line.endswith(b"\n"):  # Otherwise its process was killed as it wrote.
                counts[findings[int(line)]] += 1
    return counts


def _line(finding: Finding, count: int) -> str:
    if finding.verdict is Verdict.IDENTICAL:
        return f"  {finding.call:<22}{count:>9,}"
    if not finding.caller:
        return f"  {finding.call}: {finding.detail}"
    calls = "1 call" if count == 1 else f"{count:,} calls"
    return f"  {finding.caller}: {finding.call} ({calls})\n    {finding.detail}"
