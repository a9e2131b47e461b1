"""J and F beside vos-benchmark and TrackEval."""

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask
from trackeval.metrics import JAndF
from vos_benchmark.benchmark import VideoEvaluator

from hotcoco import vos
from tests.support.sequences import random_sequence, save_sequences

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")

TOLERANCE = 1e-12
SIZES = [(1, 1), (1, 40), (40, 1), (2, 2), (9, 14), (75, 100), (64, 300), (330, 90), (240, 427)]  # Radii of 1 to 4.


def of_vos_benchmark(gt, pred, skip_first_and_last=True):
    scores = {}
    for sequence in sorted(each.name for each in gt.iterdir()):
        _, j, f = VideoEvaluator(str(gt), str(pred), skip_first_and_last)(sequence)
        scores |= {(sequence, label): (j[label] / 100, f[label] / 100) for label in j}
    return scores


def of_trackeval(sequences):
    """It assigns tracks to objects itself, so it gets each object alone, to pair by label."""
    scores = {}
    for sequence, (gt, pred) in sequences.items():
        for label in np.setdiff1d(gt[1:-1], [0]).tolist():
            data = {"num_timesteps": len(gt) - 2, "num_gt_ids": 1, "num_tracker_ids": 1}
            for side, frames in ("gt", gt), ("tracker", pred):
                data[f"{side}_dets"] = [[mask.encode(np.asfortranarray(each == label))] for each in frames[1:-1]]
                data[f"{side}_ids"] = [np.array([0])] * data["num_timesteps"]
            scores[sequence, label] = JAndF().eval_sequence(data)
    total = JAndF().combine_sequences(scores)
    return {key: (each["J-Mean"], each["F-Mean"]) for key, each in scores.items()}, total["J&F"]


def assert_same(result, expected):
    found = {(row["sequence"], row["object"]): (row["J"], row["F"]) for row in result.per_class}
    assert found and found.keys() == expected.keys()
    np.testing.assert_allclose([found[key] for key in expected], list(expected.values()), rtol=0, atol=TOLERANCE)
    j, f = np.mean(list(expected.values()), axis=0)
    assert result.stats == pytest.approx({"J&F": (j + f) / 2, "J": j, "F": f}, rel=0, abs=TOLERANCE)


def random_sequences(seed):
    rng = np.random.default_rng(seed)
    return {f"{h}x{w}": random_sequence(rng, h, w, rng.integers(3, 7), rng.integers(1, 5)) for h, w in SIZES}


def saved(folder, sequences):
    return [
        save_sequences(folder / name, {sequence: sides[side] for sequence, sides in sequences.items()})
        for side, name in enumerate(("gt", "pred"))
    ]


@pytest.mark.filterwarnings("ignore:Mean of empty slice")  # Of TrackEval's decay, in short sequences.
@pytest.mark.parametrize("seed", range(6))
def test_random_tracks_beside_trackeval(seed, tmp_path):
    sequences = random_sequences(seed)
    result = vos.evaluate(*saved(tmp_path, sequences))
    expected, total = of_trackeval(sequences)
    assert_same(result, expected)
    assert abs(result.stats["J&F"] - total) <= TOLERANCE


@pytest.mark.parametrize("seed", range(6, 12))
def test_random_tracks_beside_vos_benchmark(seed, tmp_path):
    """It leaves out the frames before an object appears, so each has a pixel in the first scored frame."""
    skips = bool(seed % 2)
    sequences = {name: sides for name, sides in random_sequences(seed).items() if sides[0, 0].size >= 4}
    for gt, _ in sequences.values():
        gt[int(skips)].flat[:4] = [1, 2, 3, 4]
    folders = saved(tmp_path, sequences)
    assert_same(vos.evaluate(*folders, skip_first_and_last=skips), of_vos_benchmark(*folders, skips))


def test_davis(real_data, tmp_path):
    """The ground truth is black and white, which neither reference pairs with the label 1, so they get it as that."""
    gt, pred = real_data / "video/davis/gt", real_data / "video/davis/osvos"

    def frames(folder):
        return np.stack([np.asarray(Image.open(path)) for path in sorted(folder.glob("*.png"))])

    sequences = {each.name: (frames(each) // 255, frames(pred / each.name)) for each in gt.iterdir()}
    numbered = save_sequences(tmp_path, {name: sides[0] for name, sides in sequences.items()})
    result = vos.evaluate(gt, pred)
    assert len(result.per_class) == 3
    assert_same(result, of_vos_benchmark(numbered, pred))
    assert_same(result, of_trackeval(sequences)[0])
