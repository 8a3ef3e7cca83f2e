"""Render a model's Markdown as HTML that can run nothing and fetch nothing."""

import re
from functools import cache
from html import escape

from markdown_it import MarkdownIt
from markdown_it.token import Token

MAX_MARKDOWN_CHARACTERS = 200_000
_MAX_TABLE_CELLS = 200_000
_MAX_NESTING = 30
_HARMLESS_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_HARMLESS_LINK.match(url))


@cache
def _markdown(has_tables: bool) -> MarkdownIt:
    parser = _Markdown("js-default", {"html": False, "breaks": True, "maxNesting": _MAX_NESTING})
    # A reference's definition is hidden text, and each use of it would repeat its whole address.
    parser.disable(["image", "reference"])
    return parser if has_tables else parser.disable("table")


def render_markdown(text: str) -> str:
    if len(text) > MAX_MARKDOWN_CHARACTERS:
        return _plain(text)
    # Short rows are padded to the header's width, so a small table can have millions of cells.
    lines = text.splitlines()
    cells = len(lines) * max((line.count("|") for line in lines), default=0)
    parser = _markdown(cells <= _MAX_TABLE_CELLS)
    tokens = parser.parse(text)
    # The parser drops whatever is nested deeper.
    if any(token.level >= _MAX_NESTING - 1 for token in tokens):
        return _plain(text)
    for block in tokens:
        for token in (block, *(block.children or ())):
            _fit_to_page(token)
    return str(parser.renderer.render(tokens, parser.options, {}))


def _plain(text: str) -> str:
    return f"<pre>{escape(text)}</pre>"


def _fit_to_page(token: Token) -> None:
    if token.type in ("heading_open", "heading_close"):
        # The page's own headings take the first three levels.
        token.tag = f"h{min(int(token.tag[1]) + 3, 6)}"
    elif token.type == "link_open":
        address = token.attrs["href"]
        token.attrs |= {"title": address, "target": "_blank", "rel": "noopener noreferrer"}
    elif style := token.attrs.pop("style", None):
        # The page's content security policy refuses inline styles.
        token.attrs["class"] = str(style).replace("text-align:", "align-")
