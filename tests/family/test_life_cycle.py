"""Every family's evaluator has one life cycle, and its result one shape."""

import json
import pickle
import pickletools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hotcoco import HotcocoWarning, InputError
from tests.support.families import COUNT, FAMILIES

pytestmark = pytest.mark.filterwarnings("error")

ALL = list(range(COUNT))


@pytest.fixture(params=FAMILIES)
def family(request):
    return FAMILIES[request.param]


def fed(family, positions):
    evaluator = family.make()
    family.feed(evaluator, positions)
    return evaluator


def travelled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("seed", range(6))
def test_any_batching_order_pickling_and_merging_gives_the_result_of_one_pass(family, seed):
    rng = np.random.default_rng(seed)
    shards = []
    for own in np.split(rng.permutation(COUNT), np.sort(rng.integers(0, COUNT, 2))):
        padded = list(dict.fromkeys([*own.tolist(), *rng.integers(0, COUNT, seed % 3).tolist()]))
        evaluator, size = family.make(), int(rng.integers(1, 4))
        for start in range(0, len(padded), size):
            family.feed(evaluator, padded[start : start + size])
            evaluator = travelled(evaluator) if rng.random() < 0.5 else evaluator
        shards.append(travelled(evaluator))
    total, *others = shards
    for other in [*others, others[0], total]:
        total.merge(other)
    total.synchronize()  # Outside a process group, it does nothing.
    result, expected = total.compute(), family.in_one_pass()
    assert result.to_dict() == travelled(result).to_dict() == expected.to_dict()
    assert str(result) == str(expected)


def test_threads_may_share_an_evaluator(family):
    evaluator = family.make()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda at: family.feed(evaluator, [at]), ALL))
    assert evaluator.compute().to_dict() == family.in_one_pass().to_dict()


def test_a_result_outlasts_later_updates_and_a_reset(family):
    evaluator = fed(family, ALL[:4])
    half, expected = evaluator.compute(), fed(family, ALL[:4]).compute().to_dict()
    family.feed(evaluator, ALL[4:])
    assert evaluator.compute().stats != half.stats
    evaluator.reset()
    assert evaluator.compute().to_dict() == family.make().compute().to_dict()
    family.feed(evaluator, ALL[:4])
    assert half.to_dict() == evaluator.compute().to_dict() == expected


def test_an_image_that_comes_again_counts_once_with_a_warning(family):
    evaluator = fed(family, ALL)
    with pytest.warns(HotcocoWarning, match=r"have come twice.*call reset\(\) first"):
        family.feed(evaluator, [2])
    assert evaluator.compute().to_dict() == family.in_one_pass().to_dict()


def test_other_settings_and_other_families_do_not_merge(family):
    with pytest.raises(InputError, match="different settings"):
        family.make().merge(family.make_other())
    for other in FAMILIES.values():
        if other is not family:
            with pytest.raises(TypeError, match="merge takes another"):
                family.make().merge(other.make())


def test_a_pickle_holds_plain_values_and_a_later_format_is_refused(family):
    evaluator = fed(family, ALL)
    evaluator.epoch = 3
    assert travelled(evaluator).epoch == 3
    names = {value for code, value, _ in pickletools.genops(pickle.dumps(evaluator, 3)) if code.name == "GLOBAL"}
    assert [name.split()[1] for name in names if not name.startswith("numpy")] == [type(evaluator).__name__]
    with pytest.raises(InputError, match="pickled in format 99"):
        family.make().__setstate__(evaluator.__getstate__() | {"format": 99})


def test_every_result_has_the_same_members(family, capsys):
    result = fed(family, ALL).compute()
    document = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert list(document)[:5] == ["version", "stats", "per_class", "settings", "fingerprint"]
    assert document["stats"] == result.stats
    assert result.fingerprint != fed(family, ALL[:4]).compute().fingerprint
    defined = {f"val/{name}": score for name, score in result.stats.items() if score != -1}
    flat = result.to_flat_dict("val/", per_class=True)
    assert result.to_flat_dict("val/") == defined and defined.items() <= flat.items()
    assert {key.rpartition("/")[2] for key in flat.keys() - defined} <= {row["name"] for row in result.per_class}
    assert (len(flat) > len(defined)) == bool(result.per_class)
    result.summarize()
    assert capsys.readouterr().out == f"{result!r}\n"
    assert result._repr_html_().startswith("<table")
