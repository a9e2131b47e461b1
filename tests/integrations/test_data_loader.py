"""The forked workers of a `DataLoader` build only the annotations of the images that they read."""

import json
import multiprocessing

import pytest

from tests.support.programs import output, write

PROGRAM = """
    import gc
    from PIL import Image
    from torch.utils.data import DataLoader
    from torchvision.datasets import CocoDetection

    def census(batch):
        # The collector does not list the dicts that hotcoco builds, so follow the references of those that it lists.
        found, waiting = {}, gc.get_objects()
        while waiting:
            untracked = (each for each in gc.get_referents(waiting.pop()) if not gc.is_tracked(each))
            new = {id(each): each for each in untracked if type(each) in (dict, list) and id(each) not in found}
            found |= new
            waiting += new.values()
        dicts = [each for each in (*found.values(), *gc.get_objects()) if type(each) is dict]
        annotations = sum(each.get("bbox") == [0, 0, 4, 4] for each in dicts)
        return [each["id"] for each in batch[0][1]], annotations

    Image.new("RGB", (8, 8)).save("image.png")
    dataset = CocoDetection(".", "gt.json")
    loader = DataLoader(dataset, sampler=[3, 9], num_workers=2, collate_fn=census, multiprocessing_context="fork")
    for epoch in range(2):
        print(list(loader))
"""


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_worker_holds_the_dicts_of_its_own_images(tmp_path):
    images = [{"id": image, "file_name": "image.png"} for image in range(1000)]
    annotations = [{"id": n, "image_id": n // 2, "category_id": 1, "bbox": [0, 0, 4, 4]} for n in range(2000)]
    (tmp_path / "gt.json").write_text(json.dumps({"images": images, "annotations": annotations, "categories": []}))
    printed = output("-m", "hotcoco", "run", write(tmp_path / "train.py", PROGRAM), cwd=tmp_path)
    assert printed.splitlines()[-2:] == ["[([6, 7], 2), ([18, 19], 2)]"] * 2
