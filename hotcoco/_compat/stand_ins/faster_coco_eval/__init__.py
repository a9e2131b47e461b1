"""faster_coco_eval's classes, on the drop-in engine.

coco.py, mask.py   its datasets and its functions on masks
cocoeval.py        its evaluator and its table, with the rules in dialect.py
batches.py         `_evalImgs_cpp`: matches that programs gather batch by batch, and across ranks
extras.py          the scores beyond COCO's
training.py        the evaluator for a training loop
"""
