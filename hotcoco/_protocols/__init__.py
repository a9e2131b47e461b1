"""Each benchmark's rules. A protocol is one file, and one line here."""

from hotcoco._core.interfaces import Protocol
from hotcoco._protocols.coco import COCO
from hotcoco._protocols.lvis import LVIS
from hotcoco._protocols.voc import VOC

PROTOCOLS: dict[str, Protocol] = {
    "coco": COCO,
    "voc": VOC,
    "lvis": LVIS,
}
