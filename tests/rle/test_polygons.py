"""Outlines that are the mask, and simpler ones that stay near them."""

import numpy as np
import pytest

import hotcoco
from hotcoco import mask, rle
from tests.support.bitmaps import bitmaps, rle_of


def corners(polygon):
    return np.reshape(polygon, (-1, 2))


def test_each_polygon_is_one_part():
    for pixels in bitmaps():
        polygons = rle.to_polygons(rle_of(pixels))
        assert rle.from_polygons(polygons, pixels.shape) == rle_of(pixels)
        drawn = [rle.from_polygons([each], pixels.shape)["counts"] for each in polygons]
        assert sorted(drawn) == sorted(part["counts"] for part in rle.components(rle_of(pixels), connectivity=4))


def test_every_point_is_a_corner_with_the_mask_on_its_right():
    for pixels in bitmaps():
        for points in map(corners, rle.to_polygons(rle_of(pixels))):
            steps = np.sign(np.roll(points, -1, axis=0) - points)
            assert (np.abs(steps[::2]) == [1, 0]).all()
            assert (np.abs(steps[1::2]) == [0, 1]).all()
            x, y = (points + steps / 2 + steps[:, ::-1] * [-0.5, 0.5]).astype(int).T
            assert pixels[y, x].all()


def test_a_hole_is_reached_through_a_slit():
    ring = rle_of([[1, 1, 1], [1, 0, 1], [1, 1, 1]])
    assert rle.to_polygons(ring) == [[0, 0, 1, 0, 1, 2, 2, 2, 2, 1, 1, 1, 1, 0, 3, 0, 3, 3, 0, 3]]


def furthest(polygon, other):
    """How far the corners of one outline, and some points between them, lie from another outline."""
    own, starts = corners(polygon), corners(other)
    points = np.concatenate([own + (np.roll(own, -1, axis=0) - own) * share for share in (0, 0.25, 0.5)])[:, None]
    steps = np.roll(starts, -1, axis=0) - starts
    shares = np.clip(((points - starts) * steps).sum(axis=2) / np.maximum((steps**2).sum(axis=1), 1), 0, 1)
    return np.linalg.norm(points - starts - shares[..., None] * steps, axis=2).min(axis=1).max()


def comb(teeth):
    pixels = np.zeros((9, 2 * teeth), bool)
    pixels[-1] = pixels[:, ::2] = True
    return pixels


@pytest.mark.parametrize("tolerance", [0.3, 0.75, 1, 2.5, np.inf])
def test_simpler_outlines_stay_within_the_tolerance(tolerance):
    for pixels in [*bitmaps(count=40), comb(80)]:
        exact, simpler = rle.to_polygons(rle_of(pixels)), rle.to_polygons(rle_of(pixels), tolerance=tolerance)
        for before, after in zip(exact, simpler, strict=True):
            assert 8 <= len(after) <= len(before)
            assert max(furthest(before, after), furthest(after, before)) <= tolerance + 1e-9
            assert np.array_equal(np.ptp(corners(before), axis=0), np.ptp(corners(after), axis=0))


def test_a_disc_needs_few_points():
    disc = rle_of(np.hypot(*np.indices((201, 201)) - 100) < 90)
    (exact,), (simpler,) = rle.to_polygons(disc), rle.to_polygons(disc, tolerance=1.5)
    assert len(simpler) < len(exact) / 10
    assert mask.iou([rle.from_polygons([simpler], (201, 201))], [disc], [0]) > 0.98


def test_polygons_in_other_forms():
    flat = [1, 1, 8.5, 2, 4, 7]
    expected = rle_of(mask.decode(mask.frPyObjects([flat], 9, 10)[0]))
    for polygons in ([flat], (tuple(flat),), np.array([flat]), [corners(flat).tolist()], [corners(flat)[:, None]]):
        assert rle.from_polygons(polygons, (9, 10)) == expected
    assert rle.from_polygons([flat, flat], (9, 10)) == expected


def test_an_evaluation_draws_thousands_of_parts():
    pixels = np.random.default_rng(0).random((200, 300)) < 0.4
    polygons = rle.to_polygons(rle_of(pixels))
    assert len(polygons) > 5000
    truth = {"id": 1, "image_id": 1, "category_id": 1, "segmentation": polygons, "area": 24_000, "iscrowd": 0}
    gt = {"images": [{"id": 1, "height": 200, "width": 300}], "categories": [{"id": 1}], "annotations": [truth]}
    found = {"image_id": 1, "category_id": 1, "segmentation": rle_of(pixels), "score": 1}
    shapes = hotcoco.evaluate(gt, [found], "segm").shapes()
    assert np.array_equal(rle.decode(shapes.objects["segmentation"][0]), pixels)
