"""The classes and functions of faster_coco_eval, xtcocotools and panopticapi, which programs reach through the switch.

Each holds only what differs from `hotcoco.coco`, `hotcoco.cocoeval` and `hotcoco.panoptic`.
"""
