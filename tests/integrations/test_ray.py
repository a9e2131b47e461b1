"""The manual's recipe for Ray Data, on a local cluster of two workers."""

import json
import shutil
import tempfile

import pyarrow
from pyarrow import parquet

from hotcoco import evaluate
from tests.support.programs import output, write
from tests.support.snippets import ROOT, blocks_of
from tests.support.streams import EXAMPLES, example, pairs_of

START = "import ray; ray.init('local', num_cpus=2, include_dashboard=False, object_store_memory=10**8)\n"
FINISH = "import json; open('scores.json', 'w').write(json.dumps(total.compute().to_dict())); ray.shutdown()\n"


def test_parquet_shards_give_the_result_of_one_pass(tmp_path):
    dataset, results = example()
    rows = []
    for prediction, target in pairs_of(dataset, results, ids_only=True):
        corners = [[x, y, x + width, y + height] for x, y, width, height in prediction["boxes"]]
        rows.append(prediction | target | {"boxes": corners})
    table = pyarrow.Table.from_pylist(rows)
    (tmp_path / "predictions").mkdir()
    for start in (0, 3, 5):  # One image is in two files.
        parquet.write_table(table.slice(start, 3), tmp_path / f"predictions/{start}.parquet")
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    (recipe,) = (block.code for block in blocks_of(ROOT / "docs/training.md") if "import ray" in block.code)
    program = write(tmp_path / "program.py", START + recipe.replace("batch_size=500", "batch_size=2") + FINISH)

    # Even with its statistics off, Ray asks the clouds' metadata servers where it is, unless this file says so.
    write(tmp_path / "ray_bootstrap_config.yaml", "provider: {type: local}")
    with tempfile.TemporaryDirectory() as short_path:  # A socket's path may have about a hundred characters.
        variables = {"HOME": str(tmp_path), "RAY_TMPDIR": short_path, "RAY_USAGE_STATS_ENABLED": "0"}
        variables["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Use the loopback address only, on Linux too.
        output(program, cwd=tmp_path, variables=variables)
    assert json.loads((tmp_path / "scores.json").read_text()) == evaluate(dataset, results).to_dict()
