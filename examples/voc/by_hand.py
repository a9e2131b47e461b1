"""Pascal VOC's AP from the primitives, step by step: `python examples/voc/by_hand.py`.

It prints the ranking ADBGEHCF, the verdicts TTFTFFTF and an AP of 0.664286, as does `hotcoco.evaluate`.
"""

import json
from pathlib import Path

import hotcoco
from hotcoco.metrics import average_precision
from hotcoco.primitives import bbox_iou, voc_match

gt, results = (json.loads(Path(__file__).with_name(name).read_text()) for name in ("gt.json", "results.json"))

is_hit = {}
for image in gt["images"]:
    objects = [ann["bbox"] for ann in gt["annotations"] if ann["image_id"] == image["id"]]
    found = [result for result in results if result["image_id"] == image["id"]]
    ious = bbox_iou([result["bbox"] for result in found], objects)
    matches = voc_match(ious, [result["score"] for result in found], 0.5)["dt_matches"]
    is_hit |= {result["name"]: column >= 0 for result, column in zip(found, matches, strict=True)}

ranked = sorted(results, key=lambda result: -result["score"])
scores, hits = [result["score"] for result in ranked], [is_hit[result["name"]] for result in ranked]

print("ranking ", "".join(result["name"] for result in ranked))
print("verdicts", "".join("T" if hit else "F" for hit in hits))
print(f"AP       {average_precision(scores, hits, len(gt['annotations']), interpolation='all'):.6f}")
print(f"evaluate {hotcoco.evaluate(gt, results, protocol='voc').stats['AP']:.6f}")
