"""The examples in the manual and in the docstrings run, and the manual's links lead somewhere."""

import doctest
import importlib
import itertools
import re

import pytest

from tests.support.snippets import FENCE, PAGES, ROOT, blocks_of, run_page
from tests.support.sources import PUBLIC_MODULES

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def shown_output(page):
    """The lines of each `text` block that directly follows a block that runs, apart from "..." and times."""
    blocks = blocks_of(page)
    for code, output in itertools.pairwise(blocks):
        is_next = output.line - code.line - code.code.count("\n") <= 3
        if code.label in ("python", "sh") and output.label == "text" and is_next:
            yield from (line for line in output.code.splitlines() if line != "..." and " took " not in line)


@each_page
def test_snippets_run(page, tmp_path):
    if any(re.search("parity|import pycocotools", block.code) for block in blocks_of(page)):
        pytest.importorskip("pycocotools")
    finished = run_page(page, tmp_path)
    assert finished.returncode == 0, finished.stderr
    assert [line for line in shown_output(page) if line not in finished.stdout + finished.stderr] == []


@pytest.mark.parametrize("failure", ["```python\nassert value == 2\n```", "  ```sh\n  false\n  true\n  ```"])
def test_a_failing_snippet_is_caught_at_its_line(failure, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```python\nvalue = 1\n```\n```sh manual\nfalse\n```\n{failure}\n")
    finished = run_page(page, tmp_path)
    assert finished.returncode == 1
    assert 'page_page.py", line 8' in finished.stderr


@each_page
def test_no_snippet_escapes_through_its_label(page):
    known = {"python", "python torch", "python manual", "sh", "sh torch", "sh manual"}
    labels = {block.label for block in blocks_of(page)}
    assert {label for label in labels if re.match("py|sh|bash|console|$", label)} <= known


def prose_of(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+://)([^)#\s]*)#?([^)\s]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_every_page_is_in_the_navigation_and_in_the_index():
    manual = ROOT / "docs"
    pages = {page.relative_to(manual).as_posix() for page in manual.rglob("*.md")}
    assert set(re.findall(r"- (\S+\.md)$", (ROOT / "mkdocs.yml").read_text(), re.MULTILINE)) == pages
    linked = set(re.findall(r"\]\(([^)#]+)", prose_of(manual / "index.md")))
    assert {page.name for page in manual.glob("*.md")} - linked == {"index.md"}


@pytest.mark.parametrize("name", PUBLIC_MODULES)
def test_docstring_examples(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    module = importlib.import_module(name)
    runner = doctest.DocTestRunner()
    for member in filter(callable, (getattr(module, member) for member in module.__all__)):
        names = vars(importlib.import_module(member.__module__))
        for example in doctest.DocTestFinder().find(member, repr(member), module=False, globs=dict(names)):
            assert runner.run(example).failed == 0
