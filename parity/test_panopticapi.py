"""The stand-in for panopticapi beside the real package."""

import json
import multiprocessing
import pickle
from multiprocessing.pool import ThreadPool

import numpy as np
import pytest
from panopticapi import evaluation, utils
from PIL import Image

from hotcoco._compat.stand_ins import panopticapi as ours
from parity.sides import assert_identical, observe
from parity.test_panoptic import CATEGORIES, generated_image, predicted_segments, write

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")


def assert_same_scores(folder, monkeypatch, cores):
    monkeypatch.setattr(multiprocessing, "cpu_count", lambda: cores)
    monkeypatch.setattr(multiprocessing, "Pool", ThreadPool)
    paths = str(folder / "gt.json"), str(folder / "pred.json")
    (expected, their_text, _), (found, our_text, _) = (
        observe(lambda module=module: module.pq_compute(*paths)) for module in (evaluation, ours)
    )
    assert 0 < expected["All"]["pq"] < 1
    assert list(found.items()) == list(expected.items())
    assert our_text.splitlines()[-6:-1] == their_text.splitlines()[-6:-1]


@pytest.mark.parametrize("cores", [1, 3, 64])
def test_the_sums_follow_the_number_of_cores(tmp_path, monkeypatch, cores):
    rng = np.random.default_rng(cores)
    write(tmp_path, [generated_image(rng) for _ in range(30)], CATEGORIES)
    assert_same_scores(tmp_path, monkeypatch, cores)


def test_real_label_maps(tmp_path, monkeypatch, real_data):
    rng, images = np.random.default_rng(0), []
    for path in sorted((real_data / "panoptic").rglob("*.png")):
        labels = utils.rgb2id(np.asarray(Image.open(path).convert("RGB")))
        ids, areas = (column.tolist() for column in np.unique(labels[labels > 0], return_counts=True))
        category_of = {key: int(rng.choice([9, 2, 4, 7])) for key in ids}
        segments = [
            {"id": key, "category_id": category_of[key], "area": area, "iscrowd": 0}
            for key, area in zip(ids, areas, strict=True)
        ]
        shifted = np.roll(labels, 3, 1)
        images.append((labels, segments, shifted, predicted_segments(rng, shifted, category_of, [9, 2])))
    write(tmp_path, images, CATEGORIES)
    assert_same_scores(tmp_path, monkeypatch, 2)


def test_counts_are_gathered_as_mmdetection_does(tmp_path):
    rng = np.random.default_rng(7)
    write(tmp_path, [generated_image(rng) for _ in range(8)], CATEGORIES)
    gt, pred = (json.loads((tmp_path / f"{side}.json").read_text())["annotations"] for side in ("gt", "pred"))
    pairs, categories = list(zip(gt, pred[::-1], strict=True)), {each["id"]: each for each in CATEGORIES}

    def gathered(module):
        whole = module.PQStat()
        for part in (pairs[:3], pairs[3:]):
            counts = module.pq_compute_single_core(0, part, tmp_path / "gt", tmp_path / "pred", categories)
            whole += pickle.loads(pickle.dumps(counts))
        whole[30].fp += 1
        averages = [whole.pq_average(categories, isthing) for isthing in (None, True, False)]
        return averages, [vars(whole[key]) for key in categories], module.VOID, module.OFFSET

    assert gathered(ours) == gathered(evaluation)


def test_colours_and_ids():
    ids = np.random.default_rng(0).integers(0, 2**25, (4, 5))
    colours = utils.id2rgb(ids)
    categories = {1: {"isthing": 1, "color": [250, 3, 40]}, 2: {"isthing": 0, "color": [1, 2, 3]}}

    def converted(module):
        np.random.seed(0)
        generator = module.IdGenerator(categories)
        return (
            [module.id2rgb(each) for each in (ids, ids.astype(np.uint32), ids.astype(float), ids[0], 70000)],
            [module.rgb2id(each) for each in (colours, colours.astype(np.uint32), [1, 2, 3], np.array([4, 5, 6]))],
            [generator.get_id_and_color(category) for category in (1, 2, 1, 1, 2)],
            generator.get_id(1),
        )

    assert_identical(converted(utils), converted(ours))
