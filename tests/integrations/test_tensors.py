"""`StreamingEval` on tensors, and on what real models return. The tests for CUDA skip where there is no GPU."""

import numpy as np
import pytest
import torch
import torchvision
from torchvision import tv_tensors
from torchvision.ops import box_convert
from torchvision.transforms.v2.functional import convert_bounding_box_format

from hotcoco import StreamingEval, evaluate, mask
from hotcoco.testing import assert_identical
from tests.support.streams import assert_same_result, example, fed, pairs_of

NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=NEEDS_GPU)]
FLOATS = [torch.bfloat16, torch.float16, torch.float32, torch.float64]


def as_tensors(side, dtype, device):
    """Floats have gradients and gaps in memory."""

    def tensor(name, values):
        if name in ("labels", "iscrowd", "image_id"):
            return torch.tensor(values, dtype=torch.int64, device=device)
        dense = torch.tensor(values, dtype=dtype, device=device, requires_grad=True)
        return torch.stack([dense, dense], -1)[..., 0]

    return {name: tensor(name, values) for name, values in side.items()}


def as_lists(side):
    return {name: values.tolist() for name, values in side.items()}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("iou_type", ["bbox", "keypoints"])
def test_tensors_score_as_their_lists_do(iou_type, dtype, device):
    pairs = [[as_tensors(side, dtype, device) for side in pair] for pair in pairs_of(*example(iou_type), iou_type)]
    expected = fed(StreamingEval(iou_type, box_format="xywh"), [list(map(as_lists, pair)) for pair in pairs]).compute()
    assert 0 < expected.stats["AP"] < 1
    rows = [
        [{name: list(each) if each.ndim else each for name, each in side.items()} for side in pair] for pair in pairs
    ]
    for given in (pairs, rows):
        assert_same_result(expected, fed(StreamingEval(iou_type, box_format="xywh"), given).compute())


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("box_format", ["xyxy", "cxcywh"])
def test_boxes_have_the_bits_of_torchvisions_conversion(box_format, dtype):
    truth = [-500, -500, 2000, 2000]
    for box in torch.rand(20, 1, 4, generator=torch.manual_seed(0), dtype=torch.float64) * 90:
        given = (box + torch.tensor([0, 0, 99, 99])).to(dtype)
        xywh = box_convert(given.to(torch.promote_types(dtype, torch.float32)), box_format, "xywh")
        iou = mask.iou(xywh.tolist(), [truth], [0]).item()
        evaluator = StreamingEval(box_format=box_format, target_box_format="xywh", iou_thrs=[iou, np.nextafter(iou, 1)])
        evaluator.update([{"boxes": given, "scores": [1], "labels": [1]}], [{"boxes": [truth], "labels": [1]}])
        assert evaluator.compute().stats["AR1"] == 0.5


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [*FLOATS, torch.bool, torch.uint8], ids=str)
def test_masks(dtype, device):
    dataset, results = example("segm")
    pairs = pairs_of(dataset, results, "segm", ids_only=True)
    for prediction, _ in pairs:
        pixels = torch.from_numpy(mask.decode(prediction["masks"])).permute(2, 0, 1)[:, None].to(device, dtype)
        prediction["masks"] = pixels.requires_grad_() / 4 + 0.5 if dtype.is_floating_point else pixels
    evaluator = fed(StreamingEval("segm", gt=dataset, mask_threshold=0.5), pairs)
    assert_same_result(evaluate(dataset, results, "segm"), evaluator.compute())


@pytest.fixture(scope="module")
def model_outputs():
    """Of two untrained models, on an image of noise."""
    torch.manual_seed(0)
    options = {"weights_backbone": None, "min_size": 64, "max_size": 64, "box_detections_per_img": 4}
    options |= {"num_classes": 2, "box_score_thresh": 0, "rpn_post_nms_top_n_test": 8}
    models, images = torchvision.models.detection, [torch.rand(3, 64, 64)]
    masks, poses = (
        build(**options).eval()(images) for build in (models.maskrcnn_resnet50_fpn, models.keypointrcnn_resnet50_fpn)
    )
    return {"bbox": masks, "segm": masks, "keypoints": poses}


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_the_outputs_of_torchvisions_models_go_in_as_they_are(model_outputs, iou_type):
    (prediction,) = model_outputs[iou_type]
    assert prediction["scores"].requires_grad
    target = prediction | {"image_id": 1}
    target["boxes"] = tv_tensors.BoundingBoxes(target["boxes"].detach(), format="xyxy", canvas_size=(64, 64))
    if iou_type == "segm":
        target["masks"] = tv_tensors.Mask(prediction["masks"][:, 0] > 0.001)
    evaluator = StreamingEval(iou_type, mask_threshold=0.001)
    evaluator.update([prediction], [target])
    assert evaluator.compute().stats["AP"] == pytest.approx(1)


@NEEDS_GPU
def test_synchronize_on_nccl(tmp_path):
    evaluator = fed(StreamingEval(box_format="xywh"), pairs_of(*example()))
    torch.distributed.init_process_group("nccl", init_method=(tmp_path / "store").as_uri(), rank=0, world_size=1)
    try:
        evaluator.synchronize()
    finally:
        torch.distributed.destroy_process_group()
    assert_same_result(evaluate(*example()), evaluator.compute())


@pytest.mark.parametrize("box_format", ["xyxy", "xywh", "cxcywh"])
@pytest.mark.parametrize("protocol", ["coco", "ultralytics"])
def test_bounding_boxes_say_their_own_format(box_format, protocol):
    corners, labels = torch.tensor([[30.0, 30, 70, 90]]), torch.tensor([1])
    boxes = tv_tensors.BoundingBoxes(box_convert(corners, "xyxy", box_format), format=box_format, canvas_size=(99, 99))
    predictions, targets = [{"boxes": corners, "labels": labels, "scores": [0.9]}], [{"boxes": boxes, "labels": labels}]
    evaluator = StreamingEval(protocol=protocol)
    evaluator.update(predictions, targets)
    assert evaluator.compute().stats["AP"] == evaluate(targets, predictions, protocol=protocol).stats["AP"] > 0.99


def test_rotated_bounding_boxes_are_refused():
    boxes = tv_tensors.BoundingBoxes(torch.tensor([[5.0, 5, 4, 4, 30]]), format="xywhr", canvas_size=(99, 99))
    with pytest.raises(ValueError, match="XYWHR are rotated"):
        StreamingEval().update([{}], [{"boxes": boxes, "labels": [1]}])


@pytest.mark.parametrize("convention", [None, "ultralytics"])
@pytest.mark.parametrize("box_format", ["XYWHR", "CXCYWHR", "XYXYXYXY"])
def test_rotated_bounding_boxes_are_read_in_their_own_format(box_format, convention):
    turned = tv_tensors.BoundingBoxes([[30.0, 60, 60, 10, 30]], format="XYWHR", canvas_size=(200, 200))
    corners = convert_bounding_box_format(turned, new_format="XYXYXYXY").tolist()
    targets = [{"boxes": convert_bounding_box_format(turned, new_format=box_format), "labels": [1]}]
    found = [{"boxes": corners, "labels": [1], "scores": [0.9]}]
    assert evaluate(targets, found, "obb", angle_convention=convention, iou_thrs=[0.999]).stats["AR100"] == 1
    with pytest.raises(ValueError, match=f"{box_format} are rotated"):
        evaluate(targets, found)


@pytest.mark.parametrize("box_format", ["XYXY", "XYWH", "CXCYWH"])
def test_upright_bounding_boxes_are_oriented_boxes_too(box_format):
    upright = tv_tensors.BoundingBoxes([[10.0, 20, 50, 80]], format="XYXY", canvas_size=(200, 200))
    targets = [{"boxes": convert_bounding_box_format(upright, new_format=box_format), "labels": [1]}]
    found = [{"boxes": [[10, 20, 50, 20, 50, 80, 10, 80]], "labels": [1], "scores": [0.9]}]
    assert evaluate(targets, found, "obb").stats["AR100"] == 1


def test_assert_identical_takes_bfloat16():
    ones = torch.ones(2, dtype=torch.bfloat16)
    assert_identical(ones, ones.clone())
    for other in (ones * 2, ones.float()):
        with pytest.raises(AssertionError):
            assert_identical(ones, other)
