"""The helpers of the side-by-side tests can fail."""

import pytest

from parity.sides import OURS, REFERENCE, raised


@pytest.mark.parametrize("lib", [REFERENCE, OURS], ids=lambda lib: lib.name)
def test_a_typo_in_a_scenario_is_no_outcome(lib):
    assert raised(lambda: lib.COCO().loadImgs([1])) == "KeyError"
    for typo in (lambda: lib.COCO().loadImages([1]), lambda: lib.COCO().loadImgs(idz=[1]), lambda: lib.COCO().imgs[1]):
        with pytest.raises((AttributeError, TypeError, KeyError)):
            raised(typo)
