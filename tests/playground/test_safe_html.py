from html import unescape
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptkit.playground.safe_html import MAX_MARKDOWN_CHARACTERS, render_markdown

TAGS = (
    "p br hr h4 h5 h6 ul ol li blockquote pre code em strong s a table thead tbody tr th td input"
)
PIECES = [
    *"\n\n", *"[]()<>!*`\"'|&#- :\\\0\ud800", "```", "<script>", "<img src=x onerror=a>", "](",
    "javascript:a", "https://a.example", "|a|b|\n|:-|-:|\n", "&#106;", "data:image/png;base64,A",
    "- [x] ", "[a]: ", "[a]",
]  # fmt: skip


def elements(text):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(render_markdown(text))
    return found


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_only_harmless_elements(text):
    for tag, attributes in elements(text):
        assert tag in TAGS.split()
        if tag == "input":
            assert (attributes["type"], "disabled" in attributes) == ("checkbox", True)
            continue
        assert attributes.keys() <= {"href", "title", "target", "rel", "class", "start"}
        assert attributes.get("href", "https://").startswith("https://")


@pytest.mark.parametrize(
    "text",
    [
        "[a](javascript:a)",
        "[a](JaVa&#115;cript:a)",
        "<javascript:a>",
        "[a](data:image/png;base64,A)",
        "[a](/api/library)",
        "[a](//a.example)",
    ],
)
def test_any_other_address_cannot_be_followed(text):
    assert [(tag, [*attributes]) for tag, attributes in elements(text)] == [
        ("p", []),
        ("a", ["title"]),
    ]


@pytest.mark.parametrize("text", ["<script>a</script>", "See setup.py", '[85]: login.py "<b>"'])
def test_html_file_names_and_definitions_stay_text(text):
    assert elements(text) == [("p", {})]
    assert text.split()[0] in unescape(render_markdown(text))


def test_references_cannot_make_a_huge_page():
    text = f"[a]: https://a.example/{'x' * 5000}\n\n" + "[a] " * 1000
    assert len(render_markdown(text)) < 2 * len(text)


def test_a_link_shows_its_address_and_an_image_is_only_a_link():
    address = "https://a.example/a.png"
    link = {"href": address, "title": address, "target": "_blank", "rel": "noopener noreferrer"}
    assert elements(f'![a]({address} "Safe")') == [("p", {}), ("a", link)]


def test_headings_and_tables_fit_the_page():
    assert elements("# a") == [("h4", {})]
    assert ("td", {"class": "align-right"}) in elements("|a|\n|-:|\n|1|")


def test_a_small_table_cannot_become_a_huge_page():
    text = "|a" * 600 + "|\n" + "|-" * 600 + "|\n" + "a\n" * 600
    assert len(render_markdown(text)) < 10 * len(text)


def test_a_very_long_text_is_shown_as_it_is():
    assert elements("<b>*a*" + "a" * MAX_MARKDOWN_CHARACTERS) == [("pre", {})]


@pytest.mark.parametrize("marker", ["> ", "- "])
def test_no_text_is_lost_to_deep_nesting(marker):
    assert all("FINDING" in render_markdown(marker * depth + "FINDING") for depth in range(40))
