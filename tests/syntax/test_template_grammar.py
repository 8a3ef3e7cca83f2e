"""Whatever a template says, it gives text or a TemplateError."""

from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptkit import Kit, Skill, TemplateError

CONTEXT = {
    "text": "Ada",
    "count": 5,
    "list": ["b", 1],
    "map": {"k": [2.5]},
    "day": date(2026, 3, 1),
}
ATOMS = [
    *CONTEXT,
    "missing",
    "0",
    "-1",
    "9" * 30,
    "1e308",
    "'%s'",
    "''",
    "none",
    "[]",
    "{}",
    "range",
]
FILTERS = ["abs", "attr", "center", "count", "default", "dictsort", "first", "float", "format"]
FILTERS += ["int", "items", "join", "last", "list", "map", "max", "reject", "replace", "reverse"]
FILTERS += ["round", "select", "selectattr", "sort", "string", "sum", "tojson", "truncate"]
FILTERS += ["unique", "urlencode"]
MEMBERS = ["k", "split", "get", "items", "strftime", "year", "days", "format", "__class__"]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "~", "<", "==", "in", "and", "if", "is"]


def compound(inner):
    def form(text, *parts):
        return st.builds(text.format, *parts)

    arguments = st.lists(inner, max_size=3).map(", ".join)
    return st.one_of(
        form("({} {} {})", inner, st.sampled_from(OPERATORS), inner),
        form("({} | {}({}))", inner, st.sampled_from(FILTERS), arguments),
        form("({}).{}({})", inner, st.sampled_from(MEMBERS), arguments),
        form("({}).{}", inner, st.sampled_from(MEMBERS)),
        form("({})[{}]", inner, inner),
        form("({})[{}::{}]", inner, inner, inner),
        form("range({})", arguments),
        form("[{}]", arguments),
    )


EXPRESSIONS = st.recursive(st.sampled_from(ATOMS), compound, max_leaves=6)
STATEMENTS = [
    "{{ @ }}",
    "{% if @ %}x{% endif %}",
    "{% for each in @ %}{{ each }}{{ loop.index }}{% endfor %}",
    "{% set text = @ %}{{ text }}",
    "{% @",
]


@pytest.mark.filterwarnings("ignore::SyntaxWarning")  # as for slicing a number
@given(st.sampled_from(STATEMENTS), EXPRESSIONS)
def test_any_template_gives_text_or_its_own_error(statement, expression):
    kit = Kit.load(Skill("a", "A.", statement.replace("@", expression), template=True), always="a")
    with suppress(TemplateError):
        text = kit.inject("hello", context=CONTEXT)
        # Neither an address nor a class may reach a prompt.
        assert (" at 0x" in text, "<class" in text, "Skill: a" in text) == (False, False, True)
