"""Each benchmark's rules: a few decisions on top of the one pipeline in `_detection`."""

from hotcoco._options import Options
from hotcoco._protocols.coco import CocoRules
from hotcoco._protocols.lvis import LvisRules
from hotcoco._protocols.voc import VocRules

PROTOCOLS: dict[str, type[CocoRules]] = {rules.name: rules for rules in (CocoRules, VocRules, LvisRules)}


def rules_for(protocol: str, iou_type: str, options: Options) -> CocoRules:
    if protocol not in PROTOCOLS:
        raise ValueError(f"protocol must be one of {', '.join(PROTOCOLS)}, not {protocol!r}")
    return PROTOCOLS[protocol](iou_type, options)
