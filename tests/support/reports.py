"""Inputs for the tests of the report, and reading the page without a browser."""

import json
import re
from html.parser import HTMLParser

from tests.support.detections import dataset, detection, truth

MARKUP = [
    "</script><img src=x onerror=alert(1)>",
    "<b id=injected>{{ 7 * 7 }} &amp;</b>",
    '" onfocus="alert(1)\' <!--',
]


def every_error(names=("cat", "dog", "owl")):
    """Image 1 has an error of each type, at scores from 0.9 down. Image 2 has one miss, and image 3 no error."""
    corners = [[0, 0], [20, 0], [40, 0], [0, 20], [20, 20]]
    truths = [truth(1, [*corner, 10, 10]) for corner in corners] + [truth(2, image=2), truth(3, image=3)]
    detections = [
        detection(1, [0, 0, 10, 10], 0.95),
        detection(1, [0, 0, 10, 9], 0.9),  # Dupe
        detection(2, [20, 0, 10, 10], 0.8),  # Cls
        detection(1, [45, 0, 10, 10], 0.7),  # Loc
        detection(3, [5, 20, 10, 10], 0.6),  # Both
        detection(3, [50, 50, 10, 10], 0.5),  # Bkg
        detection(3, score=0.4, image=3),
    ]
    return dataset(truths, names), detections


class Page(HTMLParser):
    """A report's visible `text`, its `tags` with their attributes, and the `data` for its scripts."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.data, self._words, self._is_code = [], None, [], False
        self.feed(path.read_text(encoding="utf-8"))
        self.text = re.sub(r"\s+", " ", "".join(self._words))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._is_code = tag in ("script", "style")

    def handle_endtag(self, tag):
        self._is_code = False

    def handle_data(self, data):
        if not self._is_code:
            self._words.append(data)
        elif self.tags[-1][1].get("id") == "report-data":
            self.data = json.loads(data)
