"""The rows of the table: who races whom, and whose bits must agree."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.race import HERE, OURS, Entrant, Timing, lap_entrant, race
from benchmarks.workloads.copies import part_of

RUST = "Rust hotcoco"
IOU_TYPES = ("bbox", "segm", "keypoints")
COCO_MODULES = {
    OURS: "hotcoco",
    RUST: "hotcoco",
    "ultrafast": "ultrafast_pycocotools",
    "pycocotools": "pycocotools",
    "vernier": "vernier",
}
FASTEST = ("ultrafast", RUST)
PARTS_FOR_SLOW_PEERS = 5
_MOST_TURNS = 3  # For the rows that take their best turn.


class Row(NamedTuple):
    name: str
    ours: Timing
    peers: Mapping[str, Timing]
    references: Mapping[str, Timing]  # Those whose digests ours must equal.
    floor: Timing | None = None  # Of reading the files and touching each byte.

    @property
    def digests_equal(self) -> bool | None:
        return all(self.ours.digest == other.digest for other in self.references.values()) if self.references else None


@dataclass
class Track:
    """Where the races run."""

    work: Path
    rust: str
    torch: str | None
    previous: Path | None
    runs: int
    in_full: bool  # Whether the slow peers get whole workloads too.

    def entrant(self, label: str, module: str, workload: str, mode: str = "files") -> Entrant:
        python = self.rust if label == RUST else sys.executable
        if mode == "streaming" and self.torch:
            python = self.torch
        return lap_entrant(label, python, module, self.work, workload, mode)

    def row(self, name: str, modules: Mapping[str, str], workload: str, mode: str = "files") -> Row:
        """Ours against peers that should all give the same bits."""
        timings = race([self.entrant(label, module, workload, mode) for label, module in modules.items()], self.runs)
        return Row(name, timings.pop(OURS), timings, timings)

    def on_part(
        self, label: str, module: str, workload: str, mode: str = "files", parts: int = PARTS_FOR_SLOW_PEERS
    ) -> dict[str, Timing]:
        """Time a slow entrant on a part of the images, and scale that up. Its memory says nothing of the whole."""
        if self.in_full:
            return race([self.entrant(label, module, workload, mode)], 1)
        part = part_of(self.work, workload.replace("boundary", "segm"), parts).replace("segm", workload)
        timing = race([self.entrant(label, module, part, mode)], 1)[label]
        return {f"{label} on 1/{parts}, times {parts}": timing._replace(seconds=parts * timing.seconds, mb=None)}

    def slow_row(self, name: str, ours: str, label: str, module: str, workload: str, mode: str = "files") -> Row:
        """Ours against one slow peer. The digests are compared on the part that the peer gets."""
        whole = race([self.entrant(OURS, ours, workload, mode)], self.runs)[OURS]
        [part] = self.on_part(OURS, ours, workload, mode).values()
        peer = self.on_part(label, module, workload, mode)
        return Row(name, whole._replace(digest=part.digest), peer, peer)


def coco(workload: str, mode: str, peers: Iterable[str], track: Track, name: str = "") -> Iterator[Row]:
    modules = {label: COCO_MODULES[label] for label in (OURS, *peers)}
    yield track.row(name or f"{workload}, `{mode}`", modules, workload, mode)


def against_pycocotools(workload: str, mode: str, track: Track) -> Iterator[Row]:
    """pycocotools vouches for the bits of a part, and ultrafast, from the files, for those of the whole."""
    ours = race([track.entrant(OURS, "hotcoco", workload, mode)], track.runs)[OURS]
    whole = race([track.entrant("ultrafast", COCO_MODULES["ultrafast"], workload)], 1)["ultrafast"]
    [our_part] = track.on_part(OURS, "hotcoco", workload, mode).values()
    peers = track.on_part("pycocotools", "pycocotools", workload, mode)
    [part] = peers.values()
    references = {"pycocotools and ultrafast": part._replace(digest=f"{part.digest} {whole.digest}")}
    yield Row(f"{workload}, `{mode}`", ours._replace(digest=f"{our_part.digest} {ours.digest}"), peers, references)


def loader(track: Track) -> Iterator[Row]:
    modules = {OURS: "hotcoco", "pycocotools": "pycocotools"}
    yield track.row("ten epochs in four forked workers", modules, "loader", "loader")


def updates(track: Track) -> Iterator[Row]:
    """No peer takes one image at a time but to store it, so the yardstick is our previous release."""
    if track.previous is None:
        raise ChildProcessError("this row needs --previous")
    ours = track.entrant(OURS, "hotcoco", "bbox", "updates")
    timings = race([ours, ours._replace(label="previous release", source=track.previous)], track.runs)
    yield Row("`StreamingEval`, one image at a time", timings.pop(OURS), timings, timings)


def from_files(workload: str, name: str, track: Track) -> Iterator[Row]:
    """Both ways in, in one race with all three peers. `evaluate()` and vernier give only the summary to digest."""
    entrants = [
        track.entrant(OURS, "hotcoco", workload, "evaluate")._replace(label="evaluate"),
        track.entrant(OURS, "hotcoco.lvis" if workload == "lvis" else "hotcoco", workload),
        *(track.entrant(label, COCO_MODULES[label], workload) for label in (*FASTEST, "vernier")),
        track.entrant("floor", "numpy", workload, "floor"),
    ]
    peers = race(entrants, track.runs)
    by_evaluate, by_classes, floor = peers.pop("evaluate"), peers.pop(OURS), peers.pop("floor")

    def summary(timing: Timing) -> Timing:
        return timing._replace(digest=timing.summary_digest)

    summaries = {label: summary(timing) for label, timing in peers.items()}
    yield Row(f"{name}, `evaluate`", summary(by_evaluate), peers, summaries, floor)
    yield Row(f"{name}, `files`", by_classes, peers, {label: peers[label] for label in FASTEST}, floor)


def faster_coco_eval(workload: str, mode: str, track: Track) -> Iterator[Row]:
    """The digest is of the curves in float32."""
    name, ours = f"as faster-coco-eval, {workload}, `{mode}`", "hotcoco._compat.stand_ins.faster_coco_eval.cocoeval"
    yield track.slow_row(name, ours, "faster-coco-eval", "faster_coco_eval", workload, mode)


def boundary(track: Track) -> Iterator[Row]:
    """On the masks' workload. vernier gives only the summary, so the digest is of that."""
    entrants = [
        track.entrant(OURS, "hotcoco", "boundary", "evaluate"),
        track.entrant("vernier", COCO_MODULES["vernier"], "boundary"),
    ]
    timings = {label: each._replace(digest=each.summary_digest) for label, each in race(entrants, track.runs).items()}
    timings |= track.on_part("ultrafast", COCO_MODULES["ultrafast"], "boundary", parts=50)
    timings |= track.on_part("faster-coco-eval", "faster_coco_eval", "boundary", parts=50)
    yield Row("boundary, `evaluate`", timings.pop(OURS), timings, {"vernier": timings["vernier"]})


def objects365(track: Track) -> Iterator[Row]:
    """Time should be linear in the size, so a tenth of the images is the yardstick, with its time taken ten times."""
    entrants = [
        track.entrant(OURS, "hotcoco", "objects365", "command"),
        track.entrant(OURS, "hotcoco", "objects365-tenth", "command")._replace(label="tenth"),
        track.entrant("floor", "numpy", "objects365", "floor"),
    ]
    ours, tenth, floor = race(entrants, track.runs).values()
    detections = json.loads((track.work / "objects365_size.json").read_text())["detections"]
    name = f"`hotcoco eval`, {detections:,} boxes, {(ours.mb or 0) * 2**20 / detections:.0f} bytes for each"
    yield Row(name, ours, {"ours on a tenth, times 10": Timing(10 * tenth.seconds)}, {}, floor)


def report(track: Track) -> Iterator[Row]:
    """The whole page, with its intervals and photographs, beside one plain evaluation by pycocotools."""
    timings = race([track.entrant(OURS, "hotcoco", "bbox", "report")], track.runs)
    timings |= track.on_part("pycocotools", "pycocotools", "bbox")
    size = (track.work / "report.html").stat().st_size
    yield Row(f"`hotcoco report`, a page of {size / 1e6:.1f} MB", timings.pop(OURS), timings, {})


def streaming(track: Track) -> Iterator[Row]:
    peer = "torchmetrics", "torchmetrics.detection"
    yield track.slow_row("streaming bbox, batches of 8", "hotcoco", *peer, "bbox", "streaming")
    yield track.slow_row("as torchmetrics' class, batches of 8", "hotcoco.torchmetrics", *peer, "bbox", "streaming")


def panoptic(track: Track) -> Iterator[Row]:
    """Both peers' last bits depend on their number of workers, so panopticapi on one core is the reference."""
    modules = {OURS: "hotcoco.panoptic", "panopticapi": "panopticapi.evaluation", RUST: "hotcoco.panoptic"}
    entrants = [track.entrant(label, module, "panoptic") for label, module in modules.items()]
    single_core = track.entrant("panopticapi on one core", modules["panopticapi"], "panoptic", "single-core")
    timings, reference = race(entrants, track.runs), race([single_core], 1)
    for peer in ("panopticapi", RUST):
        yield Row(f"panoptic, against {peer}", timings[OURS], {peer: timings[peer]}, reference)


def semantic(track: Track) -> Iterator[Row]:
    """The digest is of the confusion matrix."""
    for mode in ("files", "arrays"):
        yield track.row(f"mIoU, `{mode}`", dict.fromkeys((OURS, RUST), "hotcoco.semantic"), "semantic", mode)


def other_protocol(key: str, name: str, peer: str, track: Track) -> Iterator[Row]:
    def entrant(label: str, side: str) -> Entrant:
        arguments = [str(HERE / "lap_protocols.py"), side, str(track.work), key]
        python = track.rust if label == RUST else sys.executable
        return Entrant(label, python, arguments, sees_source=label != RUST)

    timings = race([entrant(OURS, "ours"), entrant(peer, "peer")], track.runs)
    ours = timings.pop(OURS)
    # Rust hotcoco's AP differs a little from the Open Images evaluator's, with which parity/ compares ours.
    yield Row(name, ours, timings, {} if key == "open-images" else timings)


_OTHER_PROTOCOLS = {
    "ultralytics": ("Ultralytics' mAP, from arrays", "Ultralytics"),
    "dota": ("DOTA, from its text files", "dotadevkit"),
    "obb": ("oriented boxes, by COCO's rules", RUST),
    "open-images": ("Open Images, with a hierarchy", RUST),
}


def yolo(track: Track) -> Iterator[Row]:
    """No peer reads these files, so the yardstick is Python reading their bytes."""
    for side in ("labels", "predictions"):
        arguments = ["-m", "benchmarks.race_formats", str(track.work / f"yolo_{side}")]
        flags = {OURS: [], "their bytes in Python": ["--bytes"]}
        entrants = [Entrant(label, sys.executable, arguments + own, sees_source=True) for label, own in flags.items()]
        timings = race(entrants, track.runs)
        yield Row(f"reading YOLO {side}, 100 lines for each image", timings.pop(OURS), timings, {})


def errors(track: Track) -> Iterator[Row]:
    yield track.slow_row("`errors`, against tidecv", "hotcoco", "tidecv", "tidecv", "bbox", "errors")
    timings = race([track.entrant(label, "hotcoco", "bbox", "errors") for label in (OURS, RUST)], track.runs)
    yield Row(f"`errors`, against {RUST}", timings.pop(OURS), timings, {})


def compare(track: Track) -> Iterator[Row]:
    """Rust hotcoco takes minutes, in proportion to the resamples, so it draws a tenth of them."""
    entrants = [track.entrant(OURS, "hotcoco", "bbox", "compare:1000")]
    entrants.append(track.entrant(RUST, "hotcoco", "bbox", "compare:100"))
    ours, tenth = race(entrants, track.runs).values()
    peers = {f"{RUST} on 100, times 10": tenth._replace(seconds=10 * tenth.seconds)}
    yield Row("`compare`, 1,000 resamples", ours, peers, {})


def tracking(track: Track, workload: str = "mot", benchmark: str = "MOT17") -> Iterator[Row]:
    """TrackEval sums in another order, so the scores must agree within a tolerance, and there is no digest."""
    arguments = ["-m", "benchmarks.race_tracking", str(track.work / workload), "--json", "--benchmark", benchmark]
    arguments += [f"--repeats={min(track.runs, _MOST_TURNS)}"]
    seconds = Entrant(OURS, sys.executable, arguments, sees_source=True).run()
    yield Row(f"tracking, {benchmark}", Timing(seconds["hotcoco"]), {"TrackEval": Timing(seconds["trackeval"])}, {})


def kernels(track: Track) -> Iterator[Row]:
    """Rust hotcoco needs a process of its own, so the two take turns, and each call's best time counts."""
    script = [str(HERE / "race_kernels.py"), "--json"]
    together = Entrant(OURS, sys.executable, script, sees_source=True)
    alone = Entrant(RUST, track.rust, [*script, "--alone"])
    turns = [(together.run(), alone.run()) for _ in range(min(track.runs, _MOST_TURNS))]
    tables, rust_tables = zip(*turns, strict=True)

    def best(tables: Iterable[Any], name: str, label: str) -> Timing:
        return min((Timing(**table[name][label]) for table in tables), key=lambda timing: timing.seconds)

    for name, labels in tables[0].items():
        if "hotcoco" not in labels:
            raise ChildProcessError(f"hotcoco has no function for {name}")
        peers = {label: best(tables, name, label) for label in labels}
        ours, reference = peers.pop("hotcoco"), next(iter(peers))
        if "hotcoco" in rust_tables[0][name]:
            peers[RUST] = best(rust_tables, name, "hotcoco")
        yield Row(name, ours, peers, {reference: peers[reference]})


def tenfold(track: Track) -> Iterator[Row]:
    small = track.entrant(OURS, "hotcoco", "onefold")._replace(label="ours on 1x")
    timings = race([track.entrant(OURS, "hotcoco", "tenfold"), small], track.runs)
    yield Row("bbox, 10x the images", timings.pop(OURS), timings, {})


def import_time(track: Track) -> Iterator[Row]:
    def timed(label: str, setup: str, statement: str) -> Entrant:
        program = f"import timeit; print('{{\"seconds\": %f}}' % timeit.timeit({statement!r}, {setup!r}, number=1))"
        return Entrant(label, sys.executable, ["-c", program], sees_source=True)

    for statement in ("import hotcoco", "from hotcoco import COCO, COCOeval"):
        entrants = [timed(OURS, "import numpy", statement), timed("NumPy's import", "", "import numpy")]
        timings = race(entrants, track.runs)
        yield Row(f"`{statement}`, after NumPy", timings.pop(OURS), timings, {})


class Race(NamedTuple):
    workload: str | None
    rows: Callable[[Track], Iterator[Row]]
    targets: Sequence[float] = ()  # The ratio that each row should reach.


RACES = {
    "detr-singles": Race("detr", partial(against_pycocotools, "detr", "singles"), [12]),
    "detr-batches": Race("detr", partial(against_pycocotools, "detr", "batches"), [15]),
    "detr-steps": Race("detr", partial(against_pycocotools, "detr", "steps"), [10]),
    "bbox-batches": Race("bbox", partial(against_pycocotools, "bbox", "batches"), [13]),
    "bbox-records": Race("bbox", partial(coco, "bbox", "records", ["ultrafast"]), [8]),
    "detr-lists": Race("detr", partial(coco, "detr", "lists", FASTEST), [1.3]),
    "bbox-lists": Race("bbox", partial(coco, "bbox", "lists", FASTEST), [1.3]),
    "segm-lists": Race("segm", partial(coco, "segm", "lists", FASTEST), [3]),
    "keypoints-lists": Race("keypoints", partial(coco, "keypoints", "lists", FASTEST), [1.2]),
    "detr-files": Race("detr", partial(from_files, "detr", "detr"), [3, 3]),
    "bbox-files": Race("bbox", partial(from_files, "bbox", "bbox"), [3.5, 3]),
    "segm-files": Race("segm", partial(from_files, "segm", "segm"), [3.5, 3]),
    "keypoints-files": Race("keypoints", partial(from_files, "keypoints", "keypoints"), [2.5, 2.2]),
    "lvis": Race("lvis", partial(from_files, "lvis", "LVIS bbox"), [3, 3]),
    "updates": Race("bbox", updates, [3]),
    "loader": Race("loader", loader, [1]),
    "detr-reference": Race("detr", partial(coco, "detr", "files", ["pycocotools"])),
    "segm-reference": Race("segm", partial(against_pycocotools, "segm", "files")),
    "keypoints-reference": Race("keypoints", partial(against_pycocotools, "keypoints", "files")),
    "categories": Race("categories", partial(from_files, "categories", "bbox, 1,200 categories")),
    "objects365": Race("objects365", objects365),
    **{f"{task}-faster-files": Race(task, partial(faster_coco_eval, task, "files")) for task in IOU_TYPES},
    "bbox-faster-batches": Race("bbox", partial(faster_coco_eval, "bbox", "batches")),
    "report": Race("bbox", report),
    "streaming": Race("bbox", streaming),
    "boundary": Race("segm", boundary),
    "errors": Race("bbox", errors),
    "compare": Race("bbox", compare),
    "panoptic": Race("panoptic", panoptic),
    "semantic": Race("semantic", semantic),
    **{key: Race("protocols", partial(other_protocol, key, *names)) for key, names in _OTHER_PROTOCOLS.items()},
    "yolo": Race("yolo", yolo),
    "tracking": Race("mot", tracking),
    "tracking-masks": Race("mots", lambda track: tracking(track, "mots", "MOTS")),
    "kernels": Race(None, kernels),
    "crowded": Race("crowded", partial(coco, "crowded", "files", FASTEST, name="bbox, 10,000 objects in one image")),
    "tenfold": Race("tenfold", tenfold),
    "import": Race(None, import_time),
}

# Each race is in one part, and `others` has those that no other names.
PARTS = {
    "targets": [name for name, each in RACES.items() if each.targets],
    "references": [name for name in RACES if name.endswith("-reference")],
}
PARTS["large"] = ["objects365"]  # It writes 4.5 GB of files, so it runs only on request.
PARTS["others"] = [name for name in RACES if not any(name in part for part in PARTS.values())]
