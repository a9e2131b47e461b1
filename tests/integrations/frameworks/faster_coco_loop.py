"""RT-DETRv2's way to validate, on each rank of torchrun: python faster_coco_loop.py GT RESULTS OUTPUT."""

import json
import sys
from pathlib import Path

import torch
from faster_coco_eval.utils.pytorch import FasterCocoDetection, FasterCocoEvaluator


class CocoEvaluator(FasterCocoEvaluator):
    pass


def outputs(results):
    boxes = torch.tensor([result["bbox"] for result in results], dtype=torch.float64).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    scores, labels = (torch.tensor([result[field] for result in results]) for field in ("score", "category_id"))
    return {"boxes": boxes, "scores": scores, "labels": labels}


gt, results, output = sys.argv[1:]
torch.distributed.init_process_group("gloo")
dataset, results = FasterCocoDetection(".", gt), json.loads(Path(results).read_text())
evaluator = CocoEvaluator(dataset.coco, ["bbox"])
sampler = torch.utils.data.DistributedSampler(dataset)  # It repeats an image, to give each rank as many.
for batch in torch.utils.data.BatchSampler(sampler, 2, drop_last=False):
    images = [dataset.ids[index] for index in batch]
    evaluator.update({image: outputs([each for each in results if each["image_id"] == image]) for image in images})
evaluator.synchronize_between_processes()
evaluator.accumulate()
evaluator.summarize()
if torch.distributed.get_rank() == 0:
    torch.save(evaluator.coco_eval["bbox"].eval, "eval.pth")
    Path(output).write_text(json.dumps(evaluator.coco_eval["bbox"].stats.tolist()))
torch.distributed.destroy_process_group()
