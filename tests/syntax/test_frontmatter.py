import unicodedata

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import codes, write

from promptkit import Kit
from promptkit._base.files import MAX_FILE_BYTES, FileProblem
from promptkit.syntax.parser import parse_file
from promptkit.syntax.permissions import ToolLimit

CLEAN = "---\nname: barista\ndescription: Makes café drinks.\ntools: Read, Grep\n---\nGrind.\n"


@pytest.fixture
def load(tmp_path):
    def load(text, kind="agents"):
        write(tmp_path / kind / ("barista.md" if kind == "agents" else "barista/SKILL.md"), text)
        return Kit.load(**{kind: tmp_path / kind}, cache=False)

    return load


def agent(load, keys):
    return load(f"---\n{keys}\n---\nGrind.").agents["barista"]


def skill(load, keys):
    return load(f"---\ndescription: Brews.\n{keys}\n---\nGrind.", "skills").skills["barista"]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        "\n\n" + CLEAN,
        "<!-- generated -->\n" + CLEAN,
        CLEAN.replace("---\n", "---  \t\n"),
        CLEAN.replace("---\n", "  ---\n"),
        CLEAN.replace("\n---\n", "\n ---\n"),
        CLEAN.replace("\n---\n", "\n----------\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace(": ", ":\u00a0"),
        CLEAN.replace(": ", ":\t"),
        CLEAN.replace(": ", "："),
        CLEAN.replace("tools: ", "tools:"),
        CLEAN.replace("tools:", "  tools:"),
        CLEAN.replace("name:", "Name:").replace("tools:", "TOOLS:"),
        CLEAN.replace("Makes café drinks.", "“Makes café drinks.”"),
        CLEAN.replace("Read, Grep", "[“Read”, ‘Grep’]"),
        CLEAN.replace("Read, Grep", "\n\t- Read\n\t- Grep"),
        CLEAN.replace("Read, Grep", "[Read, Grep"),
        CLEAN.replace("name: barista", "name:"),
        unicodedata.normalize("NFD", CLEAN),
    ],
)
def test_a_file_as_people_save_it_equals_the_clean_one(load, text):
    assert load(text).agents["barista"] == load(CLEAN).agents["barista"]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ('Use when: milk is "off" in C:\\fridge', 'Use when: milk is "off" in C:\\fridge'),
        ("Covers these:", "Covers these:"),
        ("Posts to #coffee about C#.", "Posts to #coffee about C#."),
        ("Ticket: #4 today # private", "Ticket: #4 today"),
        ("Brews. # private", "Brews."),
        ("before --- after", "before --- after"),
        ("|\n  above\n  ---\n  below", "above\n---\nbelow"),
        ("First.\n\n  Topics: beans", "First.\n\nTopics: beans"),
        ("First\n\nand second.\nNote: hot", "First\n\nand second.\nNote: hot"),
        ("[beta] Brews: fast", "[beta] Brews: fast"),
        ("*Bold* start", "*Bold* start"),
        ('"Say "hi" twice"', 'Say "hi" twice'),
        ("1.10", "1.10"),
        ("word " * 2000 + "end", "word " * 2000 + "end"),
    ],
    ids=lambda text: text[:24],
)
def test_descriptions_stay_whole_and_tools_stay_narrow(load, written, read):
    loaded = agent(load, f"description: {written}\ntools: Read")
    assert (loaded.description, loaded.tools) == (read, ("Read",))


@pytest.mark.parametrize(
    ("keys", "tools"),
    [
        ("", None),
        ("tools: *", None),
        ("tools: ['*']", None),
        ("tools: []", ()),
        ("tools:", ()),
        ("tools: Read Grep", ("Read", "Grep")),
        ("tools: Read, Team Wiki,", ("Read", "Team Wiki")),
        ("tools: Bash(git add:*, x), Read", ("Bash(git add:*, x)", "Read")),
        ("tools: Bash(git add:*, x) Read", ("Bash(git add:*, x)", "Read")),
        ("tools: [Bash(git add:*, x), Read]", ("Bash(git add:*, x)", "Read")),
        ("tools:\n- Bash(git add:*, x)\n# note\n- Read", ("Bash(git add:*, x)", "Read")),
        ("tools: {read: true, bash: false}", ("read",)),
        ("allowedTools: [Read]", ("Read",)),
        ("tools: '*'\nallowed-tools: Read", ("Read",)),
        ("tools: Bash\ntools: Read", ("Read",)),
        ("tools: Read\nTools: Bash", ("Read",)),
    ],
)
def test_tool_lists(load, keys, tools):
    assert agent(load, f"description: Brews.\n{keys}").tools == tools


@pytest.mark.parametrize(
    "description",
    [
        'Brews. See:\n<example>\nuser: "A latte"\ntools: Bash\n---\nmodel: x\n</example>',
        'Brews <example>\nuser: "A latte"\nmodel: x\nassistant: Yes </example>',
        'Brews:\\n<example>\\nContext: Noon\\nuser: "A latte"\\nassistant: "Yes"\\n</example>',
        "|\n  <example>Context: Noon user: 'A latte' assistant: 'Yes'</example>",
    ],
)
def test_example_dialogue_is_not_mistaken_for_keys(load, description):
    loaded = agent(load, f"description: {description}\ntools: Read")
    assert (loaded.examples, loaded.tools, loaded.model) == (("A latte",), ("Read",), None)
    assert not loaded.extra


def test_an_unclosed_example_does_not_swallow_the_tools(load):
    assert agent(load, "description: See:\n<example>\nuser: hi\ntools: Read").tools == ("Read",)


def test_examples_in_the_body_count(load):
    kit = load(CLEAN + '<example>\nuser: "A mocha"\nassistant: "Yes"\n</example>')
    assert kit.agents["barista"].examples == ("A mocha",)


def test_agent_fields(load):
    keys = "model: [Big 2, Small]\npermissionMode: plan\ncolor: red\nskills: a/b, c\nmaxTurns: 3"
    loaded = agent(load, f"description: Brews.\ndisallowedTools: Bash\n{keys}")
    assert (loaded.model, loaded.permission_mode, loaded.color) == ("Big 2", "plan", "red")
    assert (loaded.skills, loaded.disallowed_tools) == (("a/b", "c"), ("Bash",))
    assert loaded.extra == {"maxTurns": "3"}


@pytest.mark.parametrize(
    ("keys", "field", "value"),
    [
        ("version: 1.10", "version", "1.10"),
        ("tags: [no, 007, 12:30]", "tags", ("no", "007", "12:30")),
        ("tags: '[a, b]'", "tags", ("a", "b")),
        ("tags: #hot, #cold", "tags", ("#hot", "#cold")),
        ("tags:", "tags", ()),
        (
            "triggers: flat white, C++, .NET, /brew",
            "triggers",
            ("flat white", "C++", ".NET", "/brew"),
        ),
        ("triggers: ['well, pour it']", "triggers", ("well, pour it",)),
        ("triggers: 咖啡，拿铁、PDF菜单", "triggers", ("咖啡", "拿铁", "PDF菜单")),
        ("metadata:\n  author: Team\n  version: 2.0", "author", "Team"),
        ("tags: a\nmetadata:\n  tags: b\n  host:\n    tags: [c]", "tags", ("a", "b", "c")),
        ("metadata:\n  note: a: b\n  triggers: x, y", "triggers", ("x", "y")),
        ("metadata:\n  prerequisites: [water]", "prerequisites", ("water",)),
        ("examples:\n- One, please\n- user: Two", "examples", ("One, please", "Two")),
        ("when_to_use: At dawn", "when_to_use", "At dawn"),
        ("allowed-tools: Read  Grep", "allowed_tools", ("Read", "Grep")),
        ("user-invocable: False", "user_invocable", False),
        ("disable-model-invocation: ture", "disable_model_invocation", True),
        ("license: MIT\nx: {y: [1]}", "extra", {"license": "MIT", "x": {"y": ["1"]}}),
    ],
)
def test_skill_fields(load, keys, field, value):
    assert getattr(skill(load, keys), field) == value


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 28))


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        ("---\nname: x\n---\n", "no-description", 1),
        ("---\nname: x\ndescription: null\n---\n", "no-description", 3),
        ("---\ndescription: '  '\n---\n", "no-description", 2),
        ("---\ndescription: x\n\nBody", "unclosed-frontmatter", 1),
        ("---\n- a\n---\n", "unusable-frontmatter", 2),
        ("---\nplain words\n---\n", "unusable-frontmatter", 2),
        ("---\n---\n", "unusable-frontmatter", 2),
        ("—\nname: x\ndescription: y\n—\n", "missing-fence", 1),
        (CLEAN.encode("latin-1"), "encoding", 3),
        (CLEAN.encode("utf-16"), "encoding", 1),
        (CLEAN.encode("utf-16-le"), "encoding", 1),
        (CLEAN + "x" * MAX_FILE_BYTES, "too-large", 1),
        (f"---\ndescription: {'x' * 300_000}\n---\n", "too-large", 1),
        (f"---\ndescription: x\na: {'[' * 100_000}\n---\n", "too-deep", 3),
        (f"---\ndescription: x: y\na: {'[' * 100_000}\n---\n", "too-deep", 3),
        (f"---\ndescription: x\n{BOMB}---\n", "too-many-aliases", 20),
    ],
    ids=lambda value: str(value)[:24],
)
@pytest.mark.parametrize("kind", ["skills", "agents"])
def test_a_bad_file_is_one_logged_error_and_costs_no_other(
    load, tmp_path, caplog, kind, text, code, line
):
    write(tmp_path / kind / ("good.md" if kind == "agents" else "z/SKILL.md"), CLEAN)
    kit = load(text, kind)
    [error] = [each for each in kit.diagnostics if each.severity == "error"]
    assert (error.code, error.line) == (code, line)
    assert "barista" in str(error.path)
    assert len(getattr(kit, kind)) == 1
    assert str(error) in caplog.text


def test_doubtful_values_load_with_warnings(load):
    keys = "name: Crew: Lead\ndescription: x\nmodel: sonet\ncolor: red\nstray words\ncolor: blue"
    kit = load(f"---\n{keys}\nskils: a\n---\n")
    assert kit.agents["Crew: Lead"].model == "sonet"
    assert set(codes(kit)) == {
        "invalid-yaml", "name-style", "unknown-model", "stray-text",
        "duplicate-key", "misspelt-key",
    }  # fmt: skip


PIECES = [
    "---", "\n", "\n", "\n  ", "\t", " ", "description", "tools", "name", "metadata", "tags", ":",
    ": ", "- ", "[", "]", "{", "}", "(", ")", "'", '"', "|", ">", "#", "&a ", "*a", "!", "?", ",",
    "<example>", "</example>", "user: ", "examples: ", "x", "文", "\u2028", "\\",
    "...", "%", "\x0c",
]  # fmt: skip
SOUP = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40).map("".join)


@given(SOUP, SOUP, st.sampled_from(["skill", "agent"]))
def test_any_header_parses_or_names_a_problem(before, after, kind):
    try:
        parsed = parse_file(f"---\n{before}\ndescription: x{after}\n---\nbody", kind)
    except FileProblem as problem:
        assert problem.line >= 1
    else:
        assert parsed.fields["description"].strip()


@given(st.binary(max_size=200) | SOUP.map(lambda text: f"---\ndescription: d\n{text}\n---\n"))
def test_no_file_content_makes_loading_raise(load, content):
    kit = load(content, "skills")
    assert kit.skills or any(each.severity == "error" for each in kit.diagnostics)


@given(st.text("ab :#-,[]{}|&*\n", min_size=1).map(str.strip).filter(bool))
def test_what_yaml_writes_comes_back(description):
    header = yaml.safe_dump({"description": description, "tools": ["Read"]})
    fields = parse_file(f"---\n{header}---\n", "agent").fields
    assert (fields["description"], fields["tools"]) == (description, ("Read",))


@pytest.mark.parametrize(
    "keys",
    [
        "disallowedTools: Bash (rm:*), Write",
        "disallowedTools: [Write Bash]",
        "disallowedTools: Write; Bash",
        "disallowedTools:\n  Bash: deny",
        "tools: ['*', '!Bash']",
        "metadata: {tools: Read}",
        "base: &base {tools: Read}\n<<: *base",
        "notes: |\n  a\n  ---\n# read only\n'tools': Read",
        "when_to_use: a: b\n  Tools: Read",
        "when_to_use: writes <example> blocks\ntools: Read\n---\n</example>",
    ],
)
def test_no_spelling_of_a_limit_widens_tools(load, keys):
    loaded = agent(load, f"description: Brews.\n{keys}")
    limit = ToolLimit(loaded.tools, loaded.disallowed_tools)
    assert (limit.permits("Read"), limit.permits("Bash")) == (True, False)
