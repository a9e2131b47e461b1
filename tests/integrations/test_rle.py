"""`hotcoco.rle` on tensors, and beside PyTorch's own enlarging."""

import numpy as np
import pytest
import torch
from torch.nn.functional import interpolate

from hotcoco import InputError, mask, rle
from tests.support.bitmaps import bitmap, bitmaps, rle_of


class Elsewhere(torch.Tensor):
    """A CPU tensor that takes the way of one on an accelerator, and whose pixels cannot be copied."""

    is_cpu = False

    def numpy(self, force=False):
        assert self.ndim == 1
        return super().numpy(force=force)


PLACES = {"cpu": lambda tensor: tensor, "elsewhere": lambda tensor: tensor.as_subclass(Elsewhere)}
if torch.cuda.is_available():
    PLACES["cuda"] = torch.Tensor.cuda


@pytest.fixture(params=PLACES)
def place(request):
    return PLACES[request.param]


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int64, torch.bfloat16, torch.float32], ids=str)
def test_encode(place, dtype):
    rng = np.random.default_rng(0)
    for pixels in bitmaps(count=30):
        stack = np.array([pixels, ~pixels, bitmap(rng, pixels.shape)])
        tensor, expected = place(torch.from_numpy(stack).to(dtype)), list(map(rle_of, stack))
        assert rle.encode(tensor) == rle.encode(tensor[:, None], threshold=0.5) == expected
        assert rle.encode(tensor[0].T) == rle_of(pixels.T)


def test_encode_in_pieces(place, monkeypatch):
    monkeypatch.setattr("hotcoco.rle._pixels._PIXELS_AT_ONCE_ON_DEVICE", 100)
    logits = torch.randn(7, 6, 8, generator=torch.manual_seed(0), requires_grad=True)
    assert rle.encode(place(logits), threshold=0.1) == list(map(rle_of, (logits > 0.1).numpy()))
    masks = (logits > 0).byte() * 255
    assert rle.encode(place(masks)) == list(map(rle_of, (logits > 0).numpy()))
    masks[5, 0, 0] = 7
    for mixed in (masks, masks / 255):
        with pytest.raises(InputError, match=r"^masks\[5\] holds other values"):
            rle.encode(place(mixed))


@pytest.mark.parametrize("shape", [(0, 4, 5), (2, 0, 5), (2, 4, 0)])
def test_encode_nothing(place, shape):
    assert rle.encode(place(torch.zeros(shape, dtype=torch.uint8))) == list(map(rle_of, np.zeros(shape)))


def assert_as_pytorch(found, values, threshold=0.0):
    differs = rle.decode(found) != (values > threshold).numpy()
    assert ((values - threshold).abs().numpy()[differs] <= 1e-5).all()


def enlarged(logits, size):
    return interpolate(logits[:, None], size, mode="bilinear", align_corners=False)[:, 0]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_from_logits(dtype):
    rng = np.random.default_rng(0)
    for pixels in bitmaps():
        logits = torch.tensor(np.where(pixels, 9, -9) * rng.random((2, *pixels.shape)), dtype=dtype)
        size, threshold = rng.integers(1, 90, 2).tolist(), rng.choice([0, 0.5, -2])
        assert_as_pytorch(rle.from_logits(logits, size, threshold=threshold), enlarged(logits, size), threshold)


@pytest.mark.parametrize("size", [(1499, 2003), (100, 77)])
def test_steep_logits_far_from_the_origin(size):
    """Here the rounding of PyTorch's coordinates changes values by far more than 1e-5."""
    logits = torch.randn(2, 256, 256, generator=torch.manual_seed(0)) * 15
    assert_as_pytorch(rle.from_logits(logits, size), enlarged(logits, size))


def test_logits_in_boxes_as_a_model_gives_them():
    logits = torch.randn(3, 1, 28, 28, generator=torch.manual_seed(0), requires_grad=True).bfloat16()
    boxes = torch.tensor([[10, 20, 50, 33], [-30, -5, 70, 90], [60, 60, 61, 99]])
    found = rle.from_logits(logits, torch.Size([80, 64]), boxes=boxes)
    for each, one, (left, top, right, bottom) in zip(found, logits.detach().float(), boxes.tolist(), strict=True):
        canvas = torch.full((200, 200), -1.0)
        canvas[top + 50 : bottom + 50, left + 50 : right + 50] = enlarged(one, (bottom - top, right - left))[0]
        assert_as_pytorch(each, canvas[50:130, 50:114])


def test_other_arguments_may_be_tensors():
    labels = torch.tensor([[0, 3], [5, 5]])
    masks = list(rle.from_label_map(labels).values())
    assert np.array_equal(rle.to_label_map(masks, torch.tensor([3, 5])), labels.numpy())
    scores = torch.tensor([0.1, 0.9], requires_grad=True)
    assert rle.nms(masks, scores, torch.tensor(0.5), labels=torch.tensor([1, 1])).tolist() == [1, 0]
    assert rle.crop(masks[0], torch.tensor([1, 0, 2, 1])) == rle.crop(masks[0], list(torch.tensor([1, 0, 2, 1])))


def test_pycocotools_encode_refuses_a_models_stack():
    masks = torch.rand(3, 5, 7, generator=torch.manual_seed(0)) > 0.5
    for stack in (masks, masks[:1], masks[:, 1:4, ::2]):
        with pytest.raises(TypeError, match=r"hotcoco\.rle\.encode"):
            mask.encode(stack)
    expected = [mask.encode(each.numpy()) for each in masks]
    assert mask.encode(masks.permute(1, 2, 0)) == [mask.encode(each) for each in masks] == expected
    assert mask.encode(masks[0, :, :, None]) == expected[:1]
