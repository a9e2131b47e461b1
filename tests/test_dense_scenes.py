"""Memory follows the number of objects, and not of pairs."""

import tracemalloc

import numpy as np

from hotcoco import StreamingEval, evaluate


def test_a_dense_image_never_has_all_its_pairs_in_memory():
    count = 4000  # Their IoUs would take 128 MB.
    boxes = np.hstack([np.mgrid[:80, :50].reshape(2, -1).T * 40.0, np.full((count, 2), 30)])
    target = {"image_id": 1, "boxes": boxes, "labels": np.ones(count, int)}
    prediction = target | {"scores": np.linspace(1, 0.6, count)}
    options = {"max_dets": count, "box_format": "xywh"}
    tracemalloc.start()
    try:
        result, evaluator = evaluate([target], [prediction], **options), StreamingEval(**options)
        evaluator.update([prediction], [target])
        confusions, overlaps, streamed = result.confusion_matrix(), result.overlaps(), evaluator.compute()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20 << 20
    assert result.stats[f"AR{count}"] == streamed.stats[f"AR{count}"] == 1
    assert confusions.tolist() == [[count, 0], [0, 0]]
    assert overlaps.gt_index.tolist() == overlaps.dt_index.tolist() == list(range(count))
    assert streamed.matches().detections["gt_id"].tolist() == list(range(1, count + 1))
