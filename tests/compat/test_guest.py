"""hotcoco runs inside other people's programs, and leaves their interpreter as it found it."""

import copy
import ctypes
import gc
import json
import os
import re
import sys
import threading
import weakref

import pytest

import hotcoco
from hotcoco import COCO, COCOeval
from hotcoco._utils import cores, parallel
from hotcoco._utils.errors import import_extra
from hotcoco._utils.gc import collection_paused
from tests.support.programs import HOME, output, write
from tests.support.snippets import ROOT
from tests.support.sources import SOURCES
from tests.support.ways_in import Sample


@pytest.fixture(scope="module")
def large_files(tmp_path_factory):
    """Over 4 MB a side, so that reading and matching are split between threads."""
    cells = [{"image_id": number % 500, "category_id": 1, "bbox": [number % 97, 0, 9, 9]} for number in range(20_000)]
    note = {"note": "x" * 130}
    dataset = {
        "images": [{"id": image} for image in range(500)],
        "categories": [{"id": 1}],
        "annotations": [cell | note | {"id": n, "area": 81, "iscrowd": 0} for n, cell in enumerate(cells, 1)],
    }
    results = [cell | note | {"score": 0.5} for cell in cells]
    return Sample("bbox", dataset, results).save(tmp_path_factory.mktemp("large"))


@pytest.fixture
def default_threads(monkeypatch):
    monkeypatch.delenv("HOTCOCO_NUM_THREADS", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


# The interpreter


def test_the_allocator_stays_the_interpreters(large_files, monkeypatch):
    def allocator():
        functions = (ctypes.c_void_p * 3)()
        ctypes.pythonapi.PyObject_GetArenaAllocator(functions)
        return list(functions)

    before, during, loads = allocator(), [], json.loads
    monkeypatch.setattr(json, "loads", lambda text: during.append(allocator()) or loads(text))
    assert len(COCO(large_files[0]).anns) == 20_000
    assert during
    assert all(each == before for each in during)


def test_no_kernel_starts_a_thread_or_hides_objects_but_through_the_one_helper():
    sources = [path for kind in ("pyx", "pxd", "h") for path in (HOME / "hotcoco").rglob(f"*.{kind}")]
    found = {
        (word, path.name)
        for path in sources
        for word in ("<thread>", "pthread", "prange", "Allocator", "UnTrack")
        if word in path.read_text(encoding="utf-8")
    }
    assert found == {("UnTrack", "untracking.pxd")}


class Canary:
    pass


def containers_in(value):
    if isinstance(value, dict | list):
        yield value
        for each in value.values() if isinstance(value, dict) else value:
            yield from containers_in(each)


def run_loop(evaluator, batches, by_steps=False):
    """Score one image at a time, as torchvision or DETR does, and give the records."""
    params, records = evaluator.params, []
    for results in batches:
        evaluator.cocoDt = evaluator.cocoGt.loadRes(results)
        params.imgIds = [image] = [results[0]["image_id"]]
        if by_steps:
            evaluator._prepare()
            compare = evaluator.computeOks if params.iouType == "keypoints" else evaluator.computeIoU
            evaluator.ious = {(image, category): compare(image, category) for category in params.catIds}
            records += [evaluator.evaluateImg(image, category, params.areaRng[0], 100) for category in params.catIds]
        else:
            evaluator.evaluate()
            records += evaluator.evalImgs
    return list(filter(None, records))


@pytest.mark.parametrize("by_steps", [False, True])
@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_the_callers_objects_stay_tracked(iou_type, by_steps):
    sample = Sample.make(iou_type)
    evaluator = COCOeval(COCO(sample.dataset), iouType=iou_type)
    evaluator.params.areaRng = [list(bounds) for bounds in evaluator.params.areaRng]
    batches = [copy.deepcopy(sample.results[:2]) for _ in range(7)]
    tracked = list(filter(gc.is_tracked, containers_in([sample.dataset, batches, evaluator.params.areaRng])))
    records = run_loop(evaluator, batches, by_steps)
    assert len(tracked) > 30
    assert all(map(gc.is_tracked, tracked))
    assert {type(record) for record in records} == {dict}
    assert not any(map(gc.is_tracked, [*records, *(record["dtIds"] for record in records)]))


def test_a_cycle_through_the_callers_own_score_is_freed():
    class Score(float):
        pass

    def tie_cycle():
        sample = Sample.make()
        sample.results[0]["score"] = score = Score(0.9)
        score.records = run_loop(COCOeval(COCO(sample.dataset), iouType="bbox"), [sample.results[:2]] * 3)
        score.canary = Canary()
        return weakref.ref(score.canary)

    canary = tie_cycle()
    gc.collect()
    assert canary() is None


@pytest.mark.parametrize("by_steps", [False, True])
def test_a_long_loop_leaks_nothing(tmp_path, monkeypatch, by_steps):
    sample = Sample.make()
    evaluator = COCOeval(COCO(sample.save(tmp_path)[0]), iouType="bbox")
    monkeypatch.setattr("builtins.print", lambda *_: None)

    def blocks_after(count):
        run_loop(evaluator, (copy.deepcopy(sample.results[:2]) for _ in range(count)), by_steps)
        gc.collect()
        return sys.getallocatedblocks()

    before = blocks_after(200)
    assert blocks_after(1000) - before < 200

    dataset = weakref.ref(evaluator.cocoGt)
    evaluator = None
    gc.collect()
    assert dataset() is None


def collects_after_a_fork():
    child = os.fork()
    if child == 0:
        os._exit(gc.isenabled())
    return bool(os.waitpid(child, 0)[1])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_ends_our_pause_of_the_collector_but_not_the_programs():
    paused, forked = threading.Event(), threading.Event()

    def build():
        with collection_paused():
            paused.set()
            forked.wait()

    builder = threading.Thread(target=build)
    builder.start()
    try:
        paused.wait()
        assert not gc.isenabled()
        assert collects_after_a_fork()
    finally:
        forked.set()
        builder.join()
    gc.disable()
    try:
        with collection_paused():
            assert not collects_after_a_fork()
        assert not gc.isenabled()
    finally:
        gc.enable()


# Threads


@pytest.mark.parametrize(("setting", "granted"), [("1", 0), ("4", 0), ("4", 1), ("4", 2)])
def test_work_finishes_when_threads_are_refused(large_files, monkeypatch, setting, granted):
    asked, start, done = [], threading.Thread.start, []

    def start_if_granted(thread):
        asked.append(thread)
        if len(asked) > granted:
            raise RuntimeError("can't start new thread")
        start(thread)

    def square(item):
        threading.Event().wait(0.001)
        done.append(item)
        return item * item

    monkeypatch.setenv("HOTCOCO_NUM_THREADS", setting)
    monkeypatch.setattr(threading.Thread, "start", start_if_granted)
    assert parallel.thread_map(square, range(20)) == [item * item for item in range(20)]
    assert sorted(done) == list(range(20))
    assert hotcoco.evaluate(*large_files).stats["AP"] == 1
    assert bool(asked) == (setting != "1")


def test_an_error_in_the_work_is_not_taken_for_a_refused_thread(monkeypatch):
    calls = []

    def fail(item):
        calls.append(item)
        raise RuntimeError("the work failed")

    monkeypatch.setenv("HOTCOCO_NUM_THREADS", "2")
    with pytest.raises(RuntimeError, match="the work failed"):
        parallel.thread_map(fail, [0])
    assert calls == [0]


SCORE = """
    import sys, hotcoco

    def score():
        print(len(hotcoco.COCO(sys.argv[1]).anns), hotcoco.evaluate(*sys.argv[1:]).stats["AP"])
"""


@pytest.mark.parametrize(
    ("module", "program"),
    [
        ("gevent", f"    from gevent import monkey; monkey.patch_all(){SCORE}    score()"),
        ("atexit", f"    import atexit{SCORE}    atexit.register(score)"),
    ],
    ids=["gevent", "atexit"],
)
def test_it_works_where_threads_are_not_as_usual(large_files, tmp_path, module, program):
    pytest.importorskip(module)
    script = write(tmp_path / "program.py", program)
    printed = output(script, *large_files, cwd=tmp_path, variables={"HOTCOCO_NUM_THREADS": "2"})
    assert printed.splitlines()[-1] == "20000 1.0"


@pytest.mark.parametrize(
    ("variables", "quota", "expected"),
    [
        ({}, None, 8),
        ({}, 3, 3),
        ({}, 64, 8),
        ({"OMP_NUM_THREADS": "1"}, 3, 1),
        ({"OMP_NUM_THREADS": "4,2"}, 3, 4),
        ({"OMP_NUM_THREADS": "0"}, 3, 3),
        ({"OMP_NUM_THREADS": "many"}, None, 8),
        ({"OMP_NUM_THREADS": "1", "HOTCOCO_NUM_THREADS": "12"}, 3, 12),
    ],
)
def test_who_decides_the_number_of_threads(default_threads, monkeypatch, variables, quota, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(cores, "cpu_quota", lambda: quota)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert cores.thread_count() == expected


VERSION_1 = "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n"


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        (None, {}, None),
        ("0::/\n", {"cpu.max": "max 100000\n"}, None),
        ("0::/\n", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/\n", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/a/b:c\n", {"a/cpu.max": "200000 100000\n", "a/b:c/cpu.max": "400000 100000\n"}, 2),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
    ],
)
def test_the_quota_of_a_container(tmp_path, groups, files, expected):
    if groups is not None:
        write(tmp_path / "proc/self/cgroup", groups)
    for name, text in files.items():
        write(tmp_path / "sys/fs/cgroup" / name, text)
    assert cores.cpu_quota(str(tmp_path)) == expected


# Other platforms


def test_records_have_the_default_integer_of_windows(tmp_path):
    program = """
import numpy as np
np.int_ = np.int32
from tests.support.ways_in import COCO, COCOeval, Sample, finish
sample = Sample.make()
truth = COCO(sample.dataset)
evaluator = COCOeval(truth, truth.loadRes(sample.results), "bbox")
finish(evaluator)
print(evaluator.evalImgs[2]["gtIgnore"].dtype, evaluator.evalImgs[2]["gtIgnore"])
"""
    assert output("-c", program, cwd=tmp_path).splitlines()[-1] == "int32 [1]"


# Installing


def test_each_missing_extra_gets_a_command_that_installs_a_package_of_that_extra(monkeypatch):
    extras = pytest.importorskip("tomllib").loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    source = "".join(path.read_text(encoding="utf-8") for path in SOURCES)
    calls = set(re.findall(r'import_extra\("([\w.]+)", "(\w+)"\)', source))
    assert calls
    for module, extra in calls:
        monkeypatch.setitem(sys.modules, module, None)
        with pytest.raises(ModuleNotFoundError) as caught:
            import_extra(module, extra)
        package = re.search(r"`pip install ([\w-]+)`", str(caught.value))[1]
        assert package in [re.match(r"[\w-]+", requirement)[0].lower() for requirement in extras[extra]]
