"""The protocols of Ultralytics, VOC 2007, DOTA and Open Images, and polygon IoU, beside their references."""

import numpy as np
import pytest
import shapely
from dotadevkit.polyiou import polyiou
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import hotcoco
from hotcoco.primitives import polygon_iou
from parity import other_references as references
from tests.support.scenes import as_coco, random_scenes, real_scenes, rectangles, sides, without_labels

VERSIONS = ["8.4.36", "8.4.175", "8.4.190"]
REAL = [
    ("detr/instances.json", "detr/detr_800.json"),
    ("coco/instances_val2014_100.json", "coco/instances_val2014_fakebbox100_results.json"),
]


def close(expected):
    return pytest.approx(expected, abs=1e-12, rel=0)


def ap_by_class(result):
    return {row["id"]: row["AP"] for row in result.per_class if row["AP"] is not None}


@pytest.fixture(scope="module", params=REAL, ids=["detr", "demo"])
def real(request, real_data):
    return real_scenes(*(real_data / name for name in request.param))


def check_ultralytics(version, scenes, iou_type, inputs):
    stats, by_class = references.ultralytics_scores(version, scenes, iou_type)
    result = hotcoco.evaluate(*inputs, iou_type, protocol=f"ultralytics@{version}")
    assert result.stats == close(stats)
    assert list(ap_by_class(result).values()) == close(by_class)
    assert stats["AP"] > 0


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints", "obb"])
def test_ultralytics_on_random_scenes(version, iou_type):
    for seed in range(6):
        scenes = random_scenes(seed, iou_type, images=[12, 12, 1][seed % 3], keypoints=17 if seed < 3 else 5)
        check_ultralytics(version, scenes, iou_type, sides(scenes) if seed % 2 else as_coco(scenes))


@pytest.mark.parametrize("version", VERSIONS)
def test_ultralytics_on_real_boxes(version, real):
    check_ultralytics(version, real, "bbox", sides(real))


def test_ultralytics_where_ious_tie_and_land_on_thresholds():
    """Only the newest matcher settles tied IoUs. The older ones leave them to an unstable sort."""
    for seed in range(12):
        scenes = random_scenes(seed, classes=2)
        for side in (side for scene in scenes for side in scene):
            side["boxes"] = (np.round(side["boxes"] / 5) * [1.1, 5][seed % 2]).astype(np.float32)
        check_ultralytics("8.4.190", scenes, "bbox", sides(scenes))


def test_ultralytics_takes_the_smallest_rectangle_around_a_quadrilateral():
    """These are parallelograms. Others may have two smallest rectangles, of which OpenCV's rounding picks one."""
    scenes = random_scenes(0, "obb", images=30)
    for _, target in scenes:
        target["boxes"][..., 0] += (target["boxes"][..., 1] - 32) / 4
    check_ultralytics("8.4.190", scenes, "obb", sides(scenes))


def check_devkit(result, scenes, folder):
    references.write_dota(scenes, folder)
    expected = references.devkit_ap(folder)
    assert {f"c{label}": ap for label, ap in ap_by_class(result).items()} == expected
    assert result.stats["AP"] == close(np.mean(list(expected.values())))


def with_boxes(scenes, convert):
    return [tuple(side | {"boxes": convert(side["boxes"])} for side in scene) for scene in scenes]


def to_far_pixel_corner(boxes):
    return (boxes + np.array([0, 0, 1, 1]))[:, [0, 1, 2, 1, 2, 3, 0, 3]]


@pytest.mark.parametrize("seed", range(6))
def test_voc07_on_random_scenes(seed, tmp_path):
    scenes = random_scenes(seed)
    check_devkit(hotcoco.evaluate(*sides(scenes), protocol="voc07"), with_boxes(scenes, to_far_pixel_corner), tmp_path)


def test_voc07_on_real_boxes(real, tmp_path):
    scenes = real[:30]
    check_devkit(hotcoco.evaluate(*sides(scenes), protocol="voc07"), with_boxes(scenes, to_far_pixel_corner), tmp_path)


@pytest.mark.parametrize("seed", range(6))
def test_dota_on_random_quadrilaterals(seed, tmp_path):
    rng = np.random.default_rng(seed)
    scenes = with_boxes(random_scenes(seed, "obb"), lambda quads: rng.normal(quads, seed)[:, :: rng.choice([1, -1])])
    check_devkit(hotcoco.evaluate(*(sides(scenes) if seed % 2 else as_coco(scenes)), protocol="dota"), scenes, tmp_path)


def test_dota_on_real_boxes_that_are_turned(real, tmp_path):
    def turned(boxes):
        sizes = boxes[:, 2:] - boxes[:, :2]
        return rectangles(np.hstack([boxes[:, :2] + sizes / 2, sizes, np.full((len(boxes), 1), 0.4)]))

    scenes = with_boxes(real[:30], turned)
    check_devkit(hotcoco.evaluate(*sides(scenes), protocol="dota"), scenes, tmp_path)


def shapely_iou(a, b, crowd=False):
    a, b = shapely.polygons(np.reshape(a, (-1, 4, 2)))[:, None], shapely.polygons(np.reshape(b, (-1, 4, 2)))[None]
    shared = shapely.area(shapely.intersection(a, b))
    return shared / np.where(crowd, shapely.area(a), shapely.area(a) + shapely.area(b) - shared)


@pytest.mark.parametrize("kind", ["anywhere", "far from the origin", "on a grid"])
def test_polygon_iou_beside_shapely(kind):
    """Random corners give convex and concave shapes of both windings. On a grid they share edges and corners."""
    rng = np.random.default_rng(0)
    quads = rng.integers(0, 5, (200, 4, 2)) if kind == "on a grid" else rng.uniform(0, 100, (200, 4, 2))
    quads = quads[shapely.is_valid(shapely.polygons(quads))] + 20_000.0 * (kind == "far from the origin")
    crowd = rng.random(len(quads)) < 0.2
    np.testing.assert_allclose(polygon_iou(quads, quads, crowd), shapely_iou(quads, quads, crowd), rtol=0, atol=1e-9)


def test_polygon_iou_beside_the_devkit():
    quads = np.random.default_rng(0).uniform(0, 100, (100, 4, 2))
    quads = quads[shapely.is_valid(shapely.polygons(quads))].reshape(-1, 8)
    vectors = [polyiou.VectorDouble(quad) for quad in quads]
    expected = [[polyiou.iou_poly(a, b) for b in vectors] for a in vectors]
    np.testing.assert_allclose(polygon_iou(quads, quads), expected, rtol=0, atol=1e-9)


class ShapelyEval(COCOeval):
    def computeIoU(self, imgId, catId):
        truths, found = self._gts[imgId, catId], sorted(self._dts[imgId, catId], key=lambda each: -each["score"])
        quads = ([each["obb"] for each in side] for side in (found, truths))
        return shapely_iou(*quads, [each["iscrowd"] for each in truths]) if truths and found else []


@pytest.mark.parametrize("seed", range(3))
def test_oriented_boxes_by_cocos_rules(seed):
    gt, dt = as_coco(with_boxes(random_scenes(seed, "obb"), lambda quads: quads * (1.5 + seed)))
    gt = without_labels(gt)
    for each in gt["annotations"]:
        each["iscrowd"] = each["is_group_of"]
    result, apis = hotcoco.evaluate(gt, dt, "obb"), [COCO(), COCO()]
    for api, side in zip(apis, (gt["annotations"], dt), strict=True):
        areas = shapely.area(shapely.polygons(np.reshape([each["obb"] for each in side], (-1, 4, 2))))
        api.dataset = gt | {"annotations": [each | {"id": at + 1, "area": areas[at]} for at, each in enumerate(side)]}
        api.createIndex()
    reference = ShapelyEval(*apis, "bbox")
    reference.evaluate(), reference.accumulate(), reference.summarize()
    assert list(result.stats.values()) == reference.stats.tolist()


def node(label, *children):
    return {"LabelName": str(label), **({"Subcategory": list(children)} if children else {})}


# 3 has two parents, and its child 4 stands under only one of them. A part is no subclass.
TREE = node("root", node(1, node(2), node(3, node(4))), node(5, node(3)), node(6) | {"Part": [node(2)]})


def check_open_images(scenes, classes, hierarchy):
    mean, by_class = references.open_images_ap(scenes, classes, hierarchy)
    result = hotcoco.evaluate(*as_coco(scenes, classes), protocol="open-images", hierarchy=hierarchy)
    assert result.stats["AP"] == close(mean)
    assert ap_by_class(result) == close({label: ap for label, ap in enumerate(by_class, 1) if not np.isnan(ap)})


@pytest.mark.parametrize("hierarchy", [None, TREE], ids=["flat", "tree"])
def test_open_images_on_random_scenes(hierarchy):
    for seed in range(8):
        scenes = random_scenes(seed, classes=6)
        if seed % 2:  # IoUs then tie, and land on 0.5, and some detections have no extent.
            scenes = with_boxes(scenes, lambda boxes: np.round(boxes / 12))
        check_open_images(scenes, 6, hierarchy)


def test_open_images_on_real_boxes(real):
    families = (node(first, *map(node, range(first + 1, first + 4))) for first in range(1, 81, 4))
    check_open_images(real, 80, node("root", *families))
