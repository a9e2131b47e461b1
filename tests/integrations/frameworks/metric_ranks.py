"""Both metrics on each rank of torchrun. Any difference ends the program with an error."""

import torch
import torchmetrics.detection

import hotcoco.torchmetrics
from tests.integrations.test_torchmetrics import assert_same, dataset, fed

torch.distributed.init_process_group("gloo")
rank, images = torch.distributed.get_rank(), dataset(0, count=9)
for _, target in images:  # torchmetrics cannot gather given areas, which are floats, beside its integer default.
    target.pop("area", None)
options = {"iou_type": ("bbox", "segm"), "class_metrics": True, "extended_summary": True}
ours, theirs = (
    fed(module.MeanAveragePrecision(**options), images[rank::3])
    for module in (hotcoco.torchmetrics, torchmetrics.detection)
)
assert_same(theirs.compute(), ours.compute())

# Shards of different sizes, which torchmetrics' own class cannot gather. The last is empty.
uneven = fed(hotcoco.torchmetrics.MeanAveragePrecision(), [images[:1] + images[2:], images[1:2], []][rank])
alone = fed(torchmetrics.detection.MeanAveragePrecision(sync_on_compute=False), images)
assert_same(alone.compute(), uneven.compute())
torch.distributed.destroy_process_group()
