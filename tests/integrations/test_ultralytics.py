"""The `ultralytics` protocol beside a real validation run."""

import json
from pathlib import Path

import pytest

import hotcoco
from tests.support.programs import python, write


def test_live_boxes_give_the_printed_map_and_saved_files_that_of_clipped_boxes(tmp_path):
    settings = tmp_path / "settings"
    write(settings / "Ultralytics/Arial.ttf", "")  # Or it would fetch one.
    offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(settings)}
    finished = python(Path(__file__).parent / "frameworks/yolo_val.py", cwd=tmp_path, variables=offline)
    assert finished.returncode == 0, finished.stderr
    printed, live, clipped = json.loads((tmp_path / "scores.json").read_text()).values()
    assert 0.1 < printed["AP"] < 0.95
    assert live == pytest.approx(printed, abs=1e-4)
    assert abs(clipped["AP"] - printed["AP"]) > 1e-3
    for saved in ("val/labels", "val/predictions.json"):
        result = hotcoco.evaluate(tmp_path / "data.yaml", tmp_path / saved, protocol="ultralytics")
        assert any("saves them clipped" in note for note in result.notes)
        assert result.stats["AP"] == pytest.approx(clipped["AP"], abs=1e-4)
