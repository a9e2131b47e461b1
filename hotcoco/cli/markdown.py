"""Markdown for a pull request, in which users' text stays text."""

import argparse
import html
import re
from collections.abc import Iterable

from hotcoco._utils.tables import Cells, one_line
from hotcoco.cli.common import Failure, warnings_of

_MARKUP = re.compile(r"[\\`*_\[\]|~$]|:(?=\S)|(?<=www)\.", re.IGNORECASE)  # The last two start links and emoji.
_ZERO_WIDTH_SPACE = "&#8203;"


def escaped(text: str) -> str:
    """Keep a text from being read as markup, as a link, or as a mention of a person or an issue."""
    text = _MARKUP.sub(r"\\\g<0>", html.escape(one_line(text), quote=False))
    return re.sub("[@#]", rf"\g<0>{_ZERO_WIDTH_SPACE}", text)


def table(rows: Cells) -> str:
    header, *body = ([escaped(text) for text in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---", *["--:"] * (len(header) - 1)], *body))


def verbatim(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def summary(arguments: argparse.Namespace, title: str, failures: Iterable[Failure], parts: Iterable[str]) -> str:
    """Put the failures and the warnings under a title, and then the parts, which are Markdown already."""
    notes = [f"- **{'Failed' if each.status else 'Note'}:** {escaped(_without_label(each))}" for each in failures]
    notes += [f"- **Warning:** {escaped(message)}" for message in warnings_of(arguments)]
    return "\n\n".join(filter(None, [f"### {escaped(title)}", "\n".join(notes), *parts]))


def _without_label(failure: Failure) -> str:
    return failure.message.removeprefix("note: ")
