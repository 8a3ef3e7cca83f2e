import gc
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write_agent, write_skill

from promptkit import Agent, Kit, PromptkitError, Skill
from promptkit.errors import TemplateError
from promptkit.rendering.arguments import fill_placeholders
from promptkit.rendering.templates import render_body
from promptkit.syntax.templates import variables

CONTEXT = {
    "name": "Ada",
    "price": 5,
    "roles": ["staff", "admin"],
    "order": {"items": [{"sku": "b", "cost": 2.5}, {"sku": "a", "cost": 1}]},
    "renews": date(2026, 3, 11),
    "today": date(2026, 3, 1),
}


def skill(body):
    return Skill("greet", "Greets.", body, template=True)


def render(body, context=CONTEXT, arguments=None):
    def fill(text):
        return fill_placeholders(skill(body), text, arguments)

    return render_body(skill(body), context, str if arguments is None else fill)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("Hello {{ name }} <&>.\n", "Hello Ada <&>.\n"),
        ("{% if 'staff' in roles and price > 4 %}a{% elif x %}b{% else %}c{% endif %}", "a"),
        ("{% for i in order.items %}{{ loop.index }}{{ i.sku }}{% endfor %}", "1b2a"),
        ("{% for k, v in order.items[1].items() if v != 1 %}{{ k }}={{ v }}{% endfor %}", "sku=a"),
        ("{% for r in roles %}{{ r }}{{ ', ' if not loop.last }}{% endfor %}", "staff, admin"),
        ("{{ order.items | sort(attribute='sku') | map(attribute='sku') | join('+') }}", "a+b"),
        ("{{ order.items | selectattr('cost', 'gt', 2) | length }}", "1"),
        ("{{ '%.2f' | format(order.items | sum(attribute='cost')) }}", "3.50"),
        ("{{ roles | map('upper') | first }} {{ name[:2] ~ name.lower() }}", "STAFF Adada"),
        ("{{ user.name | default('you') }} {{ user is defined }}", "you False"),
        ("{{ order.get('id', 0) }} {{ roles == ['staff', 'admin'] }}", "0 True"),
        ("{{ today.strftime('%d/%m') }} {{ (renews - today).days }}", "01/03 10"),
        ("{% set n = price * 2 + 1 %}{{ n }}{{ '-' * 3 }}{{ range(2) }}", "11---[0, 1]"),
        ("{{ (renews | tojson) + '<' }}", '"2026-03-11"<'),
        ("{% raw %}{{ name }}{% endraw %}{# note #}", "{{ name }}"),
        ("{{ order.items[0].items | default('-') }} {{ order.items() | length }}", "- 1"),
    ],
)  # fmt: skip
def test_what_authors_write(body, expected):
    assert render(body) == expected


def test_today_is_given_unless_the_context_has_it():
    before = date.today()
    assert before <= date.fromisoformat(render("{{ today }}", {})) <= date.today()


def test_only_a_template_is_rendered():
    plain = Skill("a", "A.", "{{ name }} $1")
    assert render_body(plain, CONTEXT, str.upper) == "{{ NAME }} $1"
    assert render_body(Agent("a", "A.", "{{ name }}", template=True), CONTEXT) == "Ada"


def test_variables_are_the_names_that_come_from_outside():
    body = "{% set a = b.c %}{% for d in range(e) %}{{ a ~ d ~ loop.index ~ today }}{% endfor %}"
    assert variables(body) == {"b", "e", "today"}
    assert variables("{{ a") == frozenset()


@pytest.mark.parametrize(
    ("body", "missing"),
    [
        ("{{ customer }}", "customer"),
        ("{% if customer %}a{% endif %}", "customer"),
        ("{% for a in customer %}{% endfor %}", "customer"),
        ("{{ customer.name.upper() }}", "customer"),
        ("{{ [customer] }}", "customer"),
        ("{{ customer | int }}", "customer"),
        ("{{ order.id }}", "id"),
        ("{{ name.upper }}", "upper"),
    ],
)
def test_a_missing_variable_is_named_with_its_file(tmp_path, body, missing):
    write_skill(tmp_path / "skills", "a", body=f"Hi.\n{body}", keys="template: true")
    write_agent(tmp_path / "agents", "a", body=f"Hi.\n{body}", keys="template: true")
    kit = Kit.load("skills", "agents")
    for asset, file in ((kit.skills["a"], "skills/a/SKILL.md"), (kit.agents["a"], "agents/a.md")):
        with pytest.raises(PromptkitError) as caught:
            render_body(asset, CONTEXT)
        assert all(part in str(caught.value) for part in (f'"{missing}"', file, "line 2"))


@pytest.mark.parametrize(
    "body",
    [
        "{{ order[name] }}",
        "{{ users[name] }}",
        "{{ roles | select(name) }}",
        "{{ roles | map(attribute=name) }}",
    ],
)
def test_an_error_never_quotes_a_value(body):
    with pytest.raises(TemplateError) as caught:
        render(body, CONTEXT | {"users": {CONTEXT["name"]: None}})
    assert "Ada" not in "".join(traceback.format_exception(caught.value))


_AWKWARD = ["{{ price }}", "{% x", "$", "ARGUMENTS", "$0", "0", "\n```\n", "`", "\ue000", "\r", " "]


@given(*[st.lists(st.sampled_from(_AWKWARD), max_size=5).map("".join)] * 2)
def test_values_and_arguments_stay_text(value, arguments):
    body = "{{ v }}|${{ v }}|{{ v }}0|$ARGUMENTS|{{ v ~ '' }}"
    expected = f"{value}|${value}|{value}0|{arguments}|{value}"
    assert render(body, {"v": value}, arguments) == expected


def test_filling_sees_fences_across_values():
    assert render("$0\n```\n{{ name }}\n$0\n```", arguments="x") == "x\n```\nAda\n$0\n```"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("{{ name", "not valid Jinja"),
        ("{% include 'a' %}", '"include" is not allowed'),
        ("{% macro a() %}{{ a() }}{% endmacro %}", '"macro" is not allowed'),
        ("{% set a %}b{% endset %}", "endset"),
        ("{% for a in roles recursive %}{% endfor %}", "recursive"),
        ("{{ 9 ** 9 ** 9 }}", r'"\*\*" is not allowed'),
        ("{{ name.__class__ }}", "__class__"),
        ("{{ name['__class__'] }}", "lacks"),
        ("{{ roles | map(attribute='__class__') }}", "lacks"),
        ("{{ self }}", "self"),
        ("{{ lipsum(9) }}", "lipsum"),
        ("{{ roles.append(1) }}", '"append" is not allowed'),
        ("{{ name.format(1) }}", '"format" is not allowed'),
        ("{{ name | center(999999999) }}", '"center" is not allowed'),
        ("{{ name | _capped }}", "not allowed"),
        ("{{ roles | map('center', 999999999) }}", "not allowed"),
        ("{{ name | uper }}", 'Did you mean "upper"'),
        ("{{ name | join(*roles) }}", "not allowed"),
        ("{% for a in roles %}{{ loop }}{% endfor %}", "loop.index"),
        ("{{ price.upper() }}", "AttributeError"),
        ("{{ price / 0 }}", "ZeroDivisionError"),
    ],
)
def test_what_is_refused(body, message):
    with pytest.raises(TemplateError, match=message):
        render(body)


_BIG = "{% set big = 'a' * 400000 %}"
_PAIRS = "{% set a = (1,) %}" + "{% set a = (a, a) %}" * 60
RUNAWAYS = {
    "range": "{{ range(99999999999999999999999) }}",
    "loops": "{% set r = range(999) %}" + "{% for a in r %}" * 4 + "{% endfor %}" * 4,
    "work in a loop": _BIG + "{% for a in range(9999) %}{% set b = big | upper %}{% endfor %}",
    "output": "{% for a in range(999) %}" + "text " * 999 + "{% endfor %}",
    "placeholders": "{% for a in range(20000) %}$ARGUMENTS{% endfor %}",
    "text times": "{{ 99999999999 * 'a' }}",
    "list times": "{{ [1] * 99999999999 }}",
    "doubled text": "{% set a = 'a' %}" + "{% set a = a ~ a %}" * 60,
    "doubled sum": "{% set a = [1] %}" + "{% set a = a + a %}" * 60,
    "squared": "{% set a = 9 %}" + "{% set a = a * a %}" * 60,
    "pairs written": _PAIRS + "{{ a }}",
    "pairs compared": _PAIRS + "{{ a[0] == a[1] }}",
    "pairs as a key": _PAIRS + "{% set b = {a: 1} %}",
    "pairs looked up": _PAIRS + "{{ order[a] }}",
    "width": "{{ '%99999999999d' % 1 }}",
    "named width": "{{ '%(a(b))99999999999d' % {'a(b)': 1} }}",
    "star width": "{{ '%*d' | format(99999999999, 1) }}",
    "width in a test": "{{ '%99999999999d' is odd }}",
    "date width": "{{ today.strftime('%99999999Y') }}",
    "join": _BIG + "{{ range(50000) | join(big) }}",
    "replace": _BIG + "{{ big | replace('', big[:99999]) }}",
    "walk": _BIG + "{{ big | max }}",
    "trim": _BIG + "{{ big.strip('b' * 400000 ~ 'a') }}",
    "collisions": "{{ range(0, 2305843009213693951 * 40000, 2305843009213693951) | unique }}",
    "round": "{{ 1 | round(99999999999, 'ceil') }}",
    "sum": "{{ [[1]] | sum(start=[]) }}",
    "indent": "{{ [1] | tojson(99999999999) }}",
    "source": "{{ name }}" + "a" * 500_000,
    "tokens": "{{ name }}" * 5000,
    "depth": "{{ name" + " | upper" * 50 + " }}",
    "brackets": "{{ " + "(" * 2000 + "1" + ")" * 2000 + " }}",
    "blocks": "{% for a in [] %}" * 25 + "{% endfor %}" * 25,
}


@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_runaway_is_stopped(name):
    with pytest.raises(TemplateError, match=r"limit|at most|only numbers|too deep"):
        render(RUNAWAYS[name])


def test_a_long_list_is_within_the_limits():
    orders = [{"id": number, "note": "word " * 10} for number in range(2000)]
    body = "{% for o in orders %}{{ o.id }}/{{ orders | length }} {{ o.note | trim }}\n{% endfor %}"
    assert render(body, {"orders": orders}).count("/2000 word") == 2000


def test_requests_share_neither_values_nor_limits():
    body = "{% for a in range(20000) %}{% endfor %}{{ user.name }}"
    names = [f"customer-{number}" for number in range(24)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda name: render(body, {"user": {"name": name}}), names)) == names
    gc.collect()
    assert [each for each in gc.get_referrers(*names) if isinstance(each, dict)] == []


def test_jinja_and_pathspec_load_only_when_needed():
    code = (
        "import sys; from promptkit.rendering import templates; import promptkit as p;"
        "templates.render_body(p.Skill('a', 'A.', '{{ a }}', paths='a'), {});"
        "assert not {'jinja2', 'pathspec'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
