"""XML files, as elements that know their line."""

import contextlib
import json
import math
import re
from xml.etree.ElementTree import Element, TreeBuilder, indent, tostring
from xml.parsers import expat

from hotcoco._utils.errors import InputError
from hotcoco.io._names import composed
from hotcoco.io._sources.files import open_contents, read_bytes
from hotcoco.io._sources.lines import as_number

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Node(Element):
    """An element. `place` names its file and line."""

    place: str

    def children(self, path: str) -> "list[Node]":
        return self.findall(path)  # type: ignore[return-value]

    def child(self, tag: str) -> "Node":
        for found in self.children(tag):
            return found
        raise InputError(f"{self.place}: <{self.tag}> has no <{tag}>")

    def word(self, path: str) -> str:
        """Give the text of a child, or "" if there is none."""
        return composed(self.findtext(path) or "").strip()

    def attribute(self, name: str) -> str:
        if not (value := self.get(name)):
            raise InputError(f"{self.place}: <{self.tag}> has no {name!r}")
        return composed(value)

    def number(self, what: str, text: str | None) -> float:
        """Read one of this element's numbers."""
        if not math.isfinite(value := as_number(text or "")):
            has_comma = re.fullmatch(r"\s*-?\d+,\d+\s*", text or "")
            remedy = ". Write decimals with a point" if has_comma else ""
            raise InputError(f"{self.place}: {what} is {(text or '')[:40]!r}, which is not a number{remedy}")
        return value

    def flag(self) -> int:
        """Read this element's text as yes or no."""
        text = (self.text or "").strip().lower()
        if text in ("", "unspecified", "false", "no", "true", "yes"):
            return int(text in ("true", "yes"))
        return int(self.number(self.get("name", f"<{self.tag}>"), text) != 0)


def read_xml(path: str) -> Node:
    """Parse a file. One that declares an entity is refused, so nothing expands and nothing is fetched."""
    parser, builder = expat.ParserCreate(), TreeBuilder(element_factory=Node)

    def start(tag: str, attributes: dict[str, str]) -> None:
        builder.start(tag, attributes).place = f"{path}, line {parser.CurrentLineNumber}"  # type: ignore[attr-defined]

    def refuse_entity(name: str, *_: object) -> None:
        raise InputError(f"{path}, line {parser.CurrentLineNumber}: XML entities such as {name!r} are not read")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, builder.end, builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    contents = read_bytes(path)
    try:
        parser.Parse(contents, True)
    except expat.ExpatError as error:
        if not _is_unicode(contents):
            raise InputError(f"{path}, line {error.lineno}: not valid XML in UTF-8. Save it in that encoding") from None
        raise InputError(f"{path}, line {error.lineno}: not valid XML: {expat.ErrorString(error.code)}") from None
    except InputError:
        raise
    except (LookupError, ValueError) as error:
        raise InputError(f"{path}, line 1: the XML's encoding cannot be read ({error}). Save it as UTF-8") from None
    return builder.close()  # type: ignore[return-value]


def _is_unicode(contents: bytes) -> bool:
    try:
        contents.decode(json.detect_encoding(contents))
    except UnicodeDecodeError:
        return False
    return True


def typed(text: str) -> bool | int | float | str:
    """Give the value that an attribute's text spells. Digits such as 007 stay text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if not re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?(e[-+]\d\d)?", text):
        return text
    return int(text) if text.lstrip("-").isdecimal() else float(text)


def root_tag(path: str) -> str | None:
    """Give the name of a file's outermost element, from its first bytes."""
    parser, tags = expat.ParserCreate(), []

    def stop(tag: str, *_: object) -> None:
        tags.append(tag)
        raise expat.ExpatError

    parser.StartElementHandler = parser.StartDoctypeDeclHandler = stop
    with open_contents(path) as file, contextlib.suppress(expat.ExpatError, LookupError, ValueError):
        parser.Parse(file.read(1 << 14) or b"")
    return tags[0] if tags else None


def element(tag: str, content: object = None, /, **attributes: object) -> Element:
    """Make an element with a list of children, or with a text."""
    made = Element(tag, {name: _NOT_IN_XML.sub("\ufffd", str(value)) for name, value in attributes.items()})
    if isinstance(content, list):
        made.extend(content)
    elif content is not None:
        made.text = _NOT_IN_XML.sub("\ufffd", str(content))
    return made


def xml_text(root: Element) -> str:
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'
