"""What released versions pickled opens with the same contents, and goes on working."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from hotcoco import InputError, evaluate
from hotcoco.cli import main
from tests.pickles import STREAMED_IMAGES, contents, others, stream_of
from tests.support.families import COUNT, FAMILIES
from tests.support.programs import HOME
from tests.support.streams import example, fed

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")

FOLDER = Path(__file__).parent
FROZEN = {
    (path.name.partition(".")[0], *key): stored
    for path in sorted(FOLDER.glob("format_*.pickle.gz"))
    for key, stored in pickle.loads(gzip.decompress(path.read_bytes())).items()
}


def cases(*kinds):
    keys = [key for key in FROZEN if not kinds or key[1] in kinds]
    return pytest.mark.parametrize("key", keys, ids=lambda key: "-".join(map(str, key)))


def like(expected, found):
    """`found` without the keys that later releases have added."""
    if isinstance(expected, dict):
        found = {"sigmas": None} | found  # Settings had this also where there were no poses.
        return {key: like(value, found[key]) for key, value in expected.items()}
    return found


@cases()
def test_a_pickle_opens_with_the_same_contents(key, monkeypatch):
    monkeypatch.chdir(HOME)  # An evaluator of files holds relative paths.
    pickled, expected = FROZEN[key]
    stored = pickle.loads(pickled)
    assert like(expected, contents(key[1], stored)) == expected
    assert like(expected, contents(key[1], pickle.loads(pickle.dumps(stored)))) == expected


@cases("streaming")
def test_a_stored_evaluator_takes_more_images_and_merges(key):
    whole, pairs = stream_of(*key[2:5], with_gt=key[5])
    is_before_0_3 = key[0] in ("format_1", "format_2")
    if is_before_0_3 and key[3:5] == ("keypoints", "pooled"):  # They matched no pooled poses, and stored matches stay.
        before = pickle.loads(FROZEN[key][0])
        assert before.compute().stats["AP"] == 0
        assert 0 < fed(before, pairs[STREAMED_IMAGES:]).compute().stats["AP"] < fed(whole, pairs).compute().stats["AP"]
        return
    if is_before_0_3 and key[2] == "open-images":  # Without labels, they hid false positives. It keeps to that rule.
        resumed = fed(pickle.loads(FROZEN[key][0]), pairs[STREAMED_IMAGES - 1 :])
        assert resumed.compute().stats["AP"] > fed(whole, pairs).compute().stats["AP"]
        with pytest.raises(InputError, match="different settings"):
            whole.merge(resumed)
        return
    expected = contents("streaming", fed(whole, pairs))
    if key[0] == "format_1":  # It did not keep what the fingerprint needs.
        expected["document"]["fingerprint"] = None
    resumed = fed(pickle.loads(FROZEN[key][0]), pairs[STREAMED_IMAGES - 1 :])  # One image comes again.
    assert contents("streaming", resumed) == expected
    rest = fed(stream_of(*key[2:5], with_gt=key[5])[0], pairs[STREAMED_IMAGES - 1 :])
    rest.merge(pickle.loads(FROZEN[key][0]))
    assert contents("streaming", rest) == expected


@cases("evaluator")
def test_a_stored_evaluator_of_each_family_takes_more_images_and_merges(key):
    family = FAMILIES[key[2]]
    resumed, rest = pickle.loads(FROZEN[key][0]), family.make()
    for evaluator in resumed, rest:
        family.feed(evaluator, list(range(STREAMED_IMAGES - 1, COUNT)))  # One image comes again.
    rest.merge(pickle.loads(FROZEN[key][0]))
    assert resumed.compute().stats == rest.compute().stats == family.in_one_pass().stats


def frozen(pattern):
    return [(path.name, gzip.decompress(path.read_bytes())) for path in sorted(FOLDER.glob(pattern))]


OTHERS = {(name, *key): stored for name, data in frozen("others_*") for key, stored in pickle.loads(data).items()}
BASELINES = [baseline for _, data in frozen("baselines_*") for baseline in json.loads(data)]


@pytest.mark.parametrize("key", OTHERS, ids="-".join)
def test_other_pickles_open_with_the_same_contents(key):
    pickled, expected = OTHERS[key]
    stored = pickle.loads(pickled)
    assert like(expected, others.contents(key[1], stored)) == expected
    assert like(expected, others.contents(key[1], pickle.loads(pickle.dumps(stored)))) == expected
    assert repr(stored)


@pytest.mark.parametrize("baseline", BASELINES, ids=lambda baseline: " ".join(baseline["arguments"]))
def test_a_stored_baseline_is_accepted(baseline, tmp_path, monkeypatch):
    monkeypatch.chdir(HOME)
    (tmp_path / "baseline.json").write_text(baseline["json"])
    document = json.loads(baseline["json"])
    name = next(iter(document.get("stats") or document["combined"]))
    gate = ["--baseline", str(tmp_path / "baseline.json"), "--max-drop", f"{name}=0"]
    assert main([baseline.get("command", "eval"), *baseline["arguments"], *gate]) == 0


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_a_result_of_format_1_has_matches_unless_it_was_streamed(iou_type):
    old, streamed = (
        pickle.loads(FROZEN["format_1", kind, "coco", iou_type, "defaults"][0])
        for kind in ("result", "streamed result")
    )
    new = evaluate(*example(iou_type), iou_type)
    np.testing.assert_equal(vars(old.matches(0.75)), vars(new.matches(0.75)))
    assert streamed.subset([1, 2]).stats == new.subset([1, 2]).stats
    with pytest.raises(InputError, match="did not keep who matched whom"):
        streamed.matches()
