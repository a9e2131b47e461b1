"""Each benchmark's rules. A protocol is one file, and one line here."""

from collections.abc import Callable

from hotcoco._core.settings import Protocol
from hotcoco._protocols.coco import COCO
from hotcoco._protocols.crowdpose import CROWDPOSE
from hotcoco._protocols.lvis import LVIS
from hotcoco._protocols.lvis_fixed import LVIS_FIXED
from hotcoco._protocols.open_images import OPEN_IMAGES
from hotcoco._protocols.ultralytics.rules import ULTRALYTICS, of_version
from hotcoco._protocols.voc import VOC
from hotcoco._protocols.voc_kits import DOTA, VOC07, VOC12
from hotcoco._protocols.youtube_vis import YOUTUBE_VIS

PROTOCOLS: dict[str, Protocol] = {
    "coco": COCO,
    "voc": VOC,
    "lvis": LVIS,
    "lvis-fixed": LVIS_FIXED,
    "crowdpose": CROWDPOSE,
    "voc07": VOC07,
    "voc12": VOC12,
    "dota": DOTA,
    "open-images": OPEN_IMAGES,
    "ultralytics": ULTRALYTICS,
    "youtube-vis": YOUTUBE_VIS,
}
VERSIONS: dict[str, Callable[[str], Protocol]] = {"ultralytics": of_version}
"""For a program whose rules have changed, what gives those that `NAME@VERSION` stands for."""
