"""Threads change no bit, none outlives a call, and nothing piles up from one evaluation to the next."""

import collections
import contextlib
import gc
import io
import pickle
import random
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hotcoco
from hotcoco import COCO, COCOeval, mask
from hotcoco._utils import parallel
from hotcoco.io._sources import scan
from hotcoco.testing._difference import first_difference
from tests.support.ways_in import SIZE, Sample, finish, outline, pose


def geometry(box, iou_type):
    if iou_type == "segm":
        [rle] = mask.frPyObjects([outline(box)], *SIZE)
        return {"segmentation": rle | {"counts": rle["counts"].decode()}}
    return {"bbox": box} if iou_type == "bbox" else {"keypoints": np.round(pose(box), 1).tolist()}


def crowded(iou_type):
    """Enough work for several threads, with tied scores."""
    rng, dataset, results = random.Random(0), {"annotations": []}, []
    for number in range(1, 4001):
        cell = {"image_id": rng.randrange(20), "category_id": rng.randrange(5)}
        box = [rng.uniform(0, 50), rng.uniform(0, 50), rng.uniform(9, 70), rng.uniform(9, 70)]
        truth = {"id": number, "area": box[2] * box[3], "bbox": box, "segmentation": [outline(box)]}
        dataset["annotations"].append(cell | truth | geometry(box, "keypoints" if iou_type == "keypoints" else "bbox"))
        moved = [value + rng.uniform(-4, 4) for value in box]
        results.append(cell | geometry(moved, iou_type) | {"score": rng.randrange(30) / 30})
    dataset["images"] = [{"id": image, "height": SIZE[0], "width": SIZE[1]} for image in range(20)]
    dataset["categories"] = [{"id": category} for category in range(5)]
    return Sample(iou_type, dataset, results)


@pytest.fixture(scope="module", params=["bbox", "segm", "keypoints"])
def job(request, tmp_path_factory):
    return (*crowded(request.param).save(tmp_path_factory.mktemp("crowded")), request.param)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(scan, "PIECE_BYTES", 50_000)


def load(gt, dt, iou_type):
    truth = COCO(gt)
    return truth, truth.loadRes(dt), iou_type


def bits_of(*arguments):
    evaluator = COCOeval(*arguments)
    stats = finish(evaluator)
    return stats, evaluator.eval["precision"], evaluator.eval["scores"], evaluator.ious, evaluator.evalImgs


def test_the_number_of_threads_changes_no_bit(job, monkeypatch):
    outcomes, started, start = [], [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: started.append(thread) or start(thread))
    for count in (1, 2, 7):
        monkeypatch.setenv("HOTCOCO_NUM_THREADS", str(count))
        outcomes.append((bits_of(*load(*job)), hotcoco.evaluate(*job).stats))
    assert started
    assert 0 < outcomes[0][1]["AP"] < 1
    assert [first_difference(outcomes[0], other) for other in outcomes[1:]] == [None, None]


def test_long_lists_of_dicts_of_every_kind(monkeypatch):
    """Plain dicts have a loop of their own. The others must not be skipped for that."""
    sample, rng = crowded("bbox"), random.Random(1)
    unusual = [
        collections.OrderedDict,
        lambda result: {key.encode().decode(): value for key, value in result.items()},
        lambda result: result | {"score": np.float64(result["score"]), "bbox": tuple(result["bbox"])},
        lambda result: result | {"image_id": np.int64(result["image_id"])},
    ]
    plain = [result | {"score": rng.random()} for result in sample.results * 9]
    mixed = [rng.choice(unusual)(result) if rng.random() < 0.2 else dict(result) for result in plain]
    outcomes, before = [], threading.enumerate()
    for count, results in ((1, plain), (3, mixed)):
        monkeypatch.setenv("HOTCOCO_NUM_THREADS", str(count))
        outcomes.append(bits_of(*load(sample.dataset, results, "bbox"))[:3])
    assert first_difference(*outcomes) is None
    assert [result["segmentation"] for result in mixed] == [result["segmentation"] for result in plain]
    assert threading.enumerate() == before


def test_several_threads_evaluate_the_same_objects_at_once(job):
    expected, shared, start = bits_of(*load(*job)), load(*job), threading.Barrier(4)

    def work(number):
        start.wait()
        seen = shared[0].anns if number % 2 else None  # Built while the others evaluate.
        return bits_of(*shared), seen

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(4) as pool:
            outcomes = list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert [first_difference(expected, bits) for bits, _ in outcomes] == [None] * 4
    assert outcomes[1][1] is outcomes[3][1]
    assert gc.isenabled()


def test_no_thread_outlives_a_call(job, monkeypatch):
    monkeypatch.setenv("HOTCOCO_NUM_THREADS", "3")
    before = threading.enumerate()
    bits_of(*load(*job))
    hotcoco.evaluate(*job)
    assert threading.enumerate() == before


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ValueError])
def test_an_interruption_stops_the_running_work_and_drops_the_rest(monkeypatch, failure):
    monkeypatch.setenv("HOTCOCO_NUM_THREADS", "2")
    stop, started, before = bytearray(1), [], threading.enumerate()

    def work(item):
        started.append(item)
        threading.Event().wait(0.01)
        while item and not stop[0]:
            threading.Event().wait(0.001)

    def interrupt():
        raise failure

    with pytest.raises(failure):
        parallel.thread_map(work, range(1000), stop=stop, on_done=interrupt)
    assert len(started) < 1000
    assert threading.enumerate() == before


@pytest.mark.parametrize("from_files", [False, True])
def test_memory_stays_flat(tmp_path, from_files):
    sample = Sample.make("segm")
    gt, dt = sample.save(tmp_path) if from_files else (sample.dataset, sample.results)
    truth = COCO(gt)

    def in_use_after(rounds):
        for _ in range(rounds):
            with contextlib.redirect_stdout(io.StringIO()):
                finish(COCOeval(truth, truth.loadRes(dt), "segm"))
            hotcoco.evaluate(truth, dt, "segm")
        gc.collect()
        # Python's cache of attribute look-ups keeps up to some thousand names that NumPy makes on the fly.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        warm = in_use_after(30)
        assert in_use_after(150) - warm < 150 * 100
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_objects_that_nobody_has_looked_into_can_be_sent_to_a_worker(tmp_path, protocol):
    paths = Sample.make("segm").save(tmp_path)
    expected, evaluator = bits_of(*load(*paths, "segm")), COCOeval(*load(*paths, "segm"))
    evaluator.evaluate()
    pickled = pickle.dumps(evaluator, protocol)
    assert b"hotcoco._" not in pickled
    twin = pickle.loads(pickled)
    twin.accumulate()
    assert first_difference(expected[1], twin.eval["precision"]) is None
    assert first_difference(expected, bits_of(twin.cocoGt, twin.cocoDt, "segm")) is None
