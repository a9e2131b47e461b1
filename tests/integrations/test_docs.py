"""The manual's pages that have PyTorch snippets run whole."""

import pytest

from tests.support.snippets import PAGES, blocks_of, run_page

TORCH_PAGES = [page for page in PAGES if any(block.label == "python torch" for block in blocks_of(page))]


@pytest.mark.parametrize("page", TORCH_PAGES, ids=lambda page: page.name)
def test_snippets_run(page, tmp_path):
    finished = run_page(page, tmp_path, ("python", "python torch", "sh", "sh torch"))
    assert finished.returncode == 0, finished.stderr
