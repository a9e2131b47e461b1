"""`hotcoco.torchmetrics.MeanAveragePrecision` gives exactly what torchmetrics' class gives."""

import copy
import doctest
import pickle
from pathlib import Path

import pytest
import torch
from torchmetrics import MetricCollection, wrappers
from torchmetrics.detection import MeanAveragePrecision as Theirs

import hotcoco
from hotcoco.testing._difference import first_difference
from hotcoco.torchmetrics import MeanAveragePrecision as Ours
from tests.support.programs import output

SIZE, BOTH = 160, ("bbox", "segm")

pytestmark = pytest.mark.filterwarnings("ignore:Encountered more than", "ignore:The ``compute`` method")


def shapes(boxes):
    """The boxes, and the ellipses inside them, whose areas often lie in another range."""
    left, top, right, bottom = boxes.T[..., None, None]
    x, y = torch.arange(SIZE), torch.arange(SIZE)[:, None]
    masks = ((2 * x - left - right) / (right - left)) ** 2 + ((2 * y - top - bottom) / (bottom - top)) ** 2 < 1
    return {"boxes": boxes, "masks": masks}


def dataset(seed, count=7):
    """Pairs of a prediction and a target. Scores tie, and some images lack objects, detections or `area`."""
    torch.manual_seed(seed)
    images = []
    for objects, copies, kept in [(6, 3, 6), (2, 2, 0), (3, 0, 3), (9, 2, 8), (0, 0, 0), (1, 1, 1), (5, 4, 5)] * 2:
        corners = torch.rand(objects, 2) * 50
        boxes = torch.cat([corners, corners + 20 + torch.rand(objects, 2) * 90], 1)
        labels = torch.randint(4, (objects,)) * 3
        optional = {"iscrowd": (torch.rand(kept) < 0.15).long(), "area": torch.randint(3, (kept,)) * 900.0}
        target = shapes(boxes[:kept]) | {"labels": labels[:kept]} | (optional if objects > 5 else {})
        guesses = boxes.repeat(copies, 1) + torch.rand(objects * copies, 4) * 10 - 5
        scores = torch.randint(4, (objects * copies,)) / 4
        images.append((shapes(guesses) | {"labels": labels.repeat(copies), "scores": scores}, target))
    return images[:count]


def batches(images):
    return [tuple(map(list, zip(*images[start : start + 3], strict=True))) for start in range(0, len(images), 3)]


def fed(metric, images):
    for batch in batches(images):
        metric.update(*batch)
    return metric


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value.numpy() if torch.is_tensor(value) else value


def assert_same(expected, found):
    difference = first_difference(plain(expected), plain(found))
    assert difference is None, difference.describe("result", "torchmetrics")


def assert_agree(images, **options):
    expected = fed(Theirs(**options), images).compute()
    assert_same(expected, fed(Ours(**options), images).compute())
    return expected


@pytest.mark.parametrize("iou_type", ["bbox", "segm", BOTH, BOTH[::-1]], ids=str)
@pytest.mark.parametrize("average", ["macro", "micro"])
@pytest.mark.parametrize("detailed", [False, True])
def test_kinds_and_averages(iou_type, average, detailed):
    options = {"iou_type": iou_type, "average": average, "class_metrics": detailed, "extended_summary": detailed}
    scores = assert_agree(dataset(len(iou_type)), **options)
    assert 0 < scores.get("map", scores.get("segm_map")) < 1


@pytest.mark.parametrize(
    "options",
    [
        {"box_format": "xywh"},
        {"box_format": "cxcywh"},
        {"iou_thresholds": [0.3, 0.75, 1.0], "rec_thresholds": [0.0, 0.35, 1.0]},
        {"max_detection_thresholds": [300, 2, 1]},
        {"max_detection_thresholds": [1, 100, 1000]},
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64, torch.int64])
def test_settings_and_types(options, dtype):
    images = [tuple(side | {"boxes": side["boxes"].to(dtype)} for side in image) for image in dataset(1)]
    assert_agree(images, class_metrics=True, extended_summary=True, **options)


@pytest.mark.parametrize("iou_type", ["bbox", "segm", BOTH], ids=str)
@pytest.mark.parametrize("chosen", [[], [1], [2], [4]], ids=["no images", "no objects", "no detections", "neither"])
def test_empty_sides(iou_type, chosen):
    assert_agree([dataset(0)[at] for at in chosen], iou_type=iou_type, class_metrics=True)


def test_the_other_backend_takes_ap_at_the_last_limit():
    options = {"max_detection_thresholds": [1, 10, 300]}
    assert fed(Ours(**options), dataset(0)).compute()["map"] == -1
    assert (
        fed(Ours(backend="faster_coco_eval", **options), dataset(0)).compute()["map"] == assert_agree(dataset(0))["map"]
    )


def test_forward_in_a_collection():
    def run(kind):
        metrics = {"boxes": kind(), "pooled": kind(average="micro"), "sized": kind(box_format="xywh")}
        collection = MetricCollection(metrics)
        steps = [collection(*batch) for batch in batches(dataset(2))]
        steps.append(collection.compute())
        collection.reset()
        return {"steps": dict(enumerate(steps)), "after": fed(collection.clone(), dataset(3)).compute()}

    assert_same(run(Theirs), run(Ours))


@pytest.mark.parametrize("first", [[], [4], [0]], ids=["no image", "no object", "objects"])
@pytest.mark.parametrize("reverse", [False, True])
def test_members_of_a_collection_score_as_they_do_alone(first, reverse):
    """torchmetrics lets members share their states if those are equal after the first batch."""
    settings = [{}, {"iou_type": BOTH}, {"iou_type": "segm"}, {"box_format": "xywh"}, {"average": "micro"}]
    settings = dict(zip("abcde", settings[::-1] if reverse else settings, strict=True))
    images = dataset(2)
    collection = MetricCollection({name: Ours(**options) for name, options in settings.items()})
    collection.update(*([images[at][side] for at in first] for side in (0, 1)))
    collection.update(*batches(images)[0])
    collection(*batches(images)[1])
    collection.update(*batches(images)[2])
    assert len(collection.compute_groups) == 4
    scores = collection.compute()
    for name, options in settings.items():
        alone = fed(Ours(**options), [images[at] for at in first] + images).compute()
        assert_same(alone, {key: scores[f"{name}_{key}"] for key in alone})


@pytest.mark.parametrize(("kept", "scored"), [("bbox", "segm"), ("segm", "bbox"), ("bbox", BOTH)], ids=str)
def test_states_without_the_shapes_are_refused(kept, scored):
    metrics = {"a": Ours(iou_type=kept), "b": Ours(iou_type=scored)}
    with pytest.raises(hotcoco.InputError, match="kept no"):
        fed(MetricCollection(metrics, compute_groups=[["a", "b"]]), dataset(0)).compute()
    merged = fed(Ours(iou_type=scored), dataset(0))
    merged.merge_state(fed(Ours(iou_type=kept), dataset(1)))
    with pytest.raises(hotcoco.InputError, match="kept no"):
        merged.compute()


def test_states_that_do_not_belong_together_are_refused():
    metric = fed(Ours(iou_type="segm"), dataset(0))
    metric.object_masks.pop()
    with pytest.raises(hotcoco.InputError, match="lack their rows or their masks"):
        metric.compute()


@pytest.mark.parametrize("step", ["update", "forward"])
def test_running_scores_its_window(step):
    images = [(found | {"scores": torch.rand(len(found["labels"]))}, target) for found, target in dataset(3, 12)]
    running = wrappers.Running(Ours(iou_type=BOTH), window=2)
    for batch in batches(images):
        getattr(running, step)(*batch)
    assert_same(fed(Ours(iou_type=BOTH), images[6:]).compute(), running.compute())
    with pytest.raises(hotcoco.InputError, match="rounded"):
        running.to(torch.float16).compute()


def test_a_tracker_and_several_tasks():
    expected = [fed(Ours(), dataset(seed)).compute()["map"] for seed in (0, 1)]
    tracker, tasks = wrappers.MetricTracker(Ours(), maximize=True), wrappers.MultitaskWrapper({"found": Ours()})
    for seed in (0, 1):
        tracker.increment()
        fed(tracker, dataset(seed))
    for found, targets in batches(dataset(0)):
        tasks.update({"found": found}, {"found": targets})
    assert tracker.compute_all()["map"].tolist() == expected
    assert tasks.compute()["found"]["map"] == expected[0]


@pytest.mark.parametrize("step", ["update", "forward"])
@pytest.mark.parametrize(
    ("wrapper", "error"),
    [("ClasswiseWrapper", hotcoco.InputError), ("MinMaxMetric", RuntimeError), ("BootStrapper", TypeError)],
)
def test_wrappers_of_a_single_tensor_refuse(wrapper, error, step):
    def score(wrapped):
        getattr(wrapped, step)(*batches(dataset(0))[0])
        return wrapped.compute()

    with pytest.raises(error):
        score(getattr(wrappers, wrapper)(Ours(class_metrics=True)))


def test_a_subclass_that_gives_a_tensor_can_be_split_by_class():
    class ByClass(Ours):
        def compute(self):
            return super().compute()["map_per_class"]

    scores = fed(wrappers.ClasswiseWrapper(ByClass(class_metrics=True)), dataset(0)).compute()
    assert list(scores.values()) == fed(Ours(class_metrics=True), dataset(0)).compute()["map_per_class"].tolist()


@pytest.mark.parametrize(("config", "device"), [(None, "cpu"), ("meta:nccl", "meta"), ("meta:nccl,cpu:gloo", "cpu")])
def test_states_are_sent_from_a_device_that_the_backend_serves(monkeypatch, config, device):
    """The meta device stands for a GPU."""
    sent_from = []

    def gather(parcel, group):
        sent_from.append(parcel.device.type)
        raise ConnectionAbortedError

    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        if config:
            monkeypatch.setattr(torch.distributed, "get_backend_config", lambda group: config)
        with pytest.raises(ConnectionAbortedError):
            fed(Ours(dist_sync_fn=gather), dataset(0)).compute()
    finally:
        torch.distributed.destroy_process_group()
    assert sent_from == [device]


def test_states_are_copies_that_pickle_merge_and_keep_their_type():
    images = dataset(4)
    expected = assert_agree(images, iou_type=BOTH)
    first, second = (fed(Ours(iou_type=BOTH), part) for part in (images[:4], images[4:]))
    for prediction, _ in images:
        prediction["boxes"].zero_()
    second = pickle.loads(pickle.dumps(copy.deepcopy(second).to(torch.float16)))
    second.merge_state(first)
    assert_same(expected, second.compute())


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda image: image.pop("scores"), "`scores` key"),
        (lambda image: image.update(boxes=image["boxes"].tolist()), "of type Tensor"),
        (lambda image: image.update(boxes=image["boxes"][1:]), "different length"),
        (lambda image: image.update(boxes=image["boxes"][:, :3]), r"\(N, 4\)"),
        (lambda image: image.update(labels=image["labels"] / 2), "integer"),
    ],
)
def test_a_bad_batch_is_left_out(edit, message):
    metric, images = fed(Ours(), dataset(0)), dataset(1)
    edit(images[0][0])
    with pytest.raises(hotcoco.InputError, match=message):
        fed(metric, images)
    assert_same(fed(Ours(), dataset(0)).compute(), metric.compute())


def test_three_ranks(tmp_path):
    torchrun = ("-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=3")
    output(*torchrun, Path(__file__).parent / "frameworks/metric_ranks.py", cwd=tmp_path)


def test_the_example():
    [example] = doctest.DocTestFinder(recurse=False).find(Ours, globs={"torch": torch, Ours.__name__: Ours})
    assert doctest.DocTestRunner().run(example) == (0, 4)
