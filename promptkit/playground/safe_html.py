"""Render a model's Markdown as HTML that can run nothing and fetch nothing."""

import re
from functools import cache
from html import escape

from markdown_it import MarkdownIt
from markdown_it.token import Token

from promptkit.errors import needs_extra

with needs_extra("server"):
    from linkify_it import LinkifyIt  # type: ignore[import-untyped]

MAX_MARKDOWN_CHARACTERS = 200_000
_MAX_TABLE_CELLS = 200_000
_MAX_ADDRESS_CHARACTERS = 1_000_000
_MAX_NESTING = 30
_HARMLESS_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Any address is parsed, and `_fit_to_page` decides which can be followed."""
        return True


@cache
def _markdown(has_tables: bool) -> MarkdownIt:
    options = {"html": False, "breaks": True, "maxNesting": _MAX_NESTING}
    options |= {"linkify": True, "tasklists": True, "inline_definitions": True}
    parser = _Markdown("js-default", options).disable("image")
    # Without a scheme, "setup.py" and "README.md" would pass for hosts.
    parser.linkify = LinkifyIt(options={"fuzzy_link": False, "fuzzy_email": False})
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
    inline = [token for block in tokens for token in block.children or ()]
    # Each use of a reference repeats its whole address.
    if sum(len(str(token.attrs.get("href", ""))) for token in inline) > _MAX_ADDRESS_CHARACTERS:
        return _plain(text)
    for token in (*tokens, *inline):
        _fit_to_page(token)
    return str(parser.renderer.render(tokens, parser.options, {}))


def _plain(text: str) -> str:
    return f"<pre>{escape(text)}</pre>"


def _fit_to_page(token: Token) -> None:
    if token.type in ("heading_open", "heading_close"):
        # The page's own headings take the first three levels.
        token.tag = f"h{min(int(token.tag[1]) + 3, 6)}"
    elif token.type == "link_open":
        address = str(token.attrs["href"])
        # Any other address, such as a file's path, is only shown when the pointer rests on it.
        token.attrs = {"title": address}
        if _HARMLESS_LINK.match(address):
            token.attrs |= {"href": address, "target": "_blank", "rel": "noopener noreferrer"}
    elif token.type == "definition":
        # Markdown hides it, but a line such as "[85]: login.py" may be a finding.
        said = "[{label}]: {url} {title}".format_map(token.meta).strip()
        token.type, token.content = "html_block", f"<p>{escape(said)}</p>\n"
    elif style := token.attrs.pop("style", None):
        # The page's content security policy refuses inline styles.
        token.attrs["class"] = str(style).replace("text-align:", "align-")
