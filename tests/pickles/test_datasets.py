"""What a pickled `Dataset` consists of."""

import pickle
import pickletools

import pytest

from hotcoco import InputError, evaluate, io
from tests.pickles.others import datasets


def test_a_dataset_names_no_private_class_and_scores_the_same(tmp_path, monkeypatch, request):
    monkeypatch.chdir(request.config.rootpath)
    with pytest.warns():
        made = dict(datasets(tmp_path))
    for name, (gt, dt, options) in made.items():
        stored = pickle.dumps((gt, dt))
        modules = {text for _, text, _ in pickletools.genops(stored) if str(text).startswith("hotcoco")}
        assert modules == {"hotcoco.io"}, name
        truth, found = pickle.loads(stored)
        assert evaluate(truth, found, **options).stats == evaluate(gt, dt, **options).stats, name
        assert truth.annotations.describe(1) == gt.annotations.describe(1), name


def test_a_later_format_is_refused():
    dataset = io.read([{"boxes": [[0, 0, 5, 5]], "labels": [1]}])
    with pytest.raises(InputError, match="later version"):
        dataset.__setstate__(dataset.__getstate__() | {"format": 99})
