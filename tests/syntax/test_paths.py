import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pathspec import GitIgnoreSpec
from support import codes, write_skill

from promptkit import Kit
from promptkit.syntax.globs import matches_a_path
from promptkit.syntax.named_paths import paths_in, paths_in_call

PATCH = "*** Begin Patch\n*** Update File: src/my app.rs\n@@\n-use a.py\n*** Add File: b.rs\n+x"
DIFF = "--- a/old.rs\t2026\n+++ b/new.rs\n@@\n+see c.py\n--- /dev/null\n+++ b/made.rs\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Fix src/main.rs, then `lib.rs`.", ["src/main.rs", "lib.rs"]),
        ("see @src/a.ts:12:3 and [it](docs/b.md#top)", ["src/a.ts", "docs/b.md"]),
        (r"open C:\app\main.rs or ..\x.rs!", [r"C:\app\main.rs", r"..\x.rs"]),
        ("the Dockerfile, my .env and ~/.zshrc", ["Dockerfile", ".env", "~/.zshrc"]),
        ("(app/(shop)/[id]/page.tsx)", ["app/(shop)/[id]/page.tsx"]),
        ("请修改src/main.rs和文档/说明.md文件", ["src/main.rs", "和文档/说明.md"]),
        ("main.rs를 고쳐줘", ["main.rs"]),
        ("file:///tmp/a%20b.rs", ["/tmp/a b.rs"]),
        ("https://docs.rs/a/b.rs, ada@shop.rs, 看https://a.rs/b.rs", []),
        ("/review Node.js 3.11 e.g. and/or 1/2 at 9 a.m., wait...so response.json()", []),
    ],
)
def test_paths_in_text(text, expected):
    assert list(paths_in(text)) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"file_path": "/my app/BUILD", "content": "import a.py"}, ["/my app/BUILD"]),
        ({"edits": [{"filePath": "a", "old_string": "b.py"}, {"path": "c"}]}, ["a", "c"]),
        ({"command": "cat 'a.rs'|wc >out/b.txt --in=c.toml"}, ["a.rs", "out/b.txt", "c.toml"]),
        ({"command": ["bash", "-lc", "wc src/a.rs"]}, ["src/a.rs"]),
        ({"input": PATCH}, ["src/my app.rs", "b.rs"]),
        ({"diff": DIFF}, ["old.rs", "new.rs", "made.rs"]),
        ({"target": "a.rs", "query": "what is b.rs", "url": "https://c.rs/d.rs"}, ["a.rs"]),
        ({"profile": "work", "count": 3, "path": ""}, []),
    ],
)  # fmt: skip
def test_paths_in_calls(arguments, expected):
    assert list(paths_in_call(arguments)) == list(paths_in_call(json.dumps(arguments))) == expected


def test_arguments_that_are_not_json():
    assert paths_in_call(PATCH) == ("src/my app.rs", "b.rs")
    assert paths_in_call('{"path": "src/a.rs", "cont') == ("src/a.rs",)
    assert paths_in_call("[" * 100_000) == paths_in_call(None) == ()


def test_a_long_listing_keeps_its_two_ends():
    found = paths_in(" ".join(f"f{number}.rs" for number in range(5000)))
    assert (len(found), found[0], found[-1]) == (1000, "f0.rs", "f4999.rs")


@pytest.mark.parametrize(
    ("patterns", "matching", "others"),
    [
        (["**/*.rs"], ["a.rs", "/p/a.rs", r"C:\p\a.rs", "../a.rs"], ["a.rst", "a.RS", ""]),
        (["src/**"], ["./src/a", "/p/src/a", r"src\a", "~/p/src/a"], ["lib/src/a", "src/../a"]),
        (["*.rs", "!vendor/**"], ["/p/a.rs"], ["vendor/a.rs", "/p/vendor/a.rs"]),
        (["./app/*.{ts,tsx}"], ["app/a.ts", "D:/p/app/a.tsx"], ["app/a.js", "app/b/a.ts"]),
        (["docs/"], ["docs/", "a/docs/b.md"], ["docs.md"]),
        (["*.rs", r"!vendor\lib"], [], ["a.rs"]),
        (["*a" * 30 + "*b"], ["a" * 30 + "b"], ["a" * 1000]),
        (["*a/**/b/*c"], ["a/b/c/b/x"], ["a/b/x/b/x"]),
        (["**"], ["a"], ["a" * 1025, "a/" * 64 + "a", ".", "/"]),
    ],
)
def test_matching(patterns, matching, others):
    assert [path for path in matching + others if matches_a_path(patterns, [path])] == matching
    assert matches_a_path(patterns, others + matching) == next(iter(matching), None)


_NAME = st.lists(
    st.sampled_from(["a", "b", "*a", "*b", "?", "[ab]", "[!a]"]), min_size=1, max_size=4
)
_GLOB = st.lists(_NAME.map("".join) | st.sampled_from(["*", "**", "a*"]), min_size=1, max_size=3)
_PATH = st.lists(st.text("ab", min_size=1, max_size=5), min_size=1, max_size=4).map("/".join)


@given(_GLOB.map("/".join), _GLOB.map("/".join), st.lists(_PATH, min_size=10, max_size=10))
def test_relative_paths_match_as_in_pathspec(wanted, unwanted, paths):
    for patterns in ([wanted], [wanted, f"!{unwanted}"]):
        spec = GitIgnoreSpec.from_lines(patterns)
        for path in paths:
            assert bool(matches_a_path(patterns, [path])) == spec.match_file(path)


@pytest.mark.parametrize(
    "written",
    [
        '["**/*.rs", "*.{c,h}"]',
        "[**/*.rs, *.{c,h}]",
        "**/*.rs, *.{c,h}",
        '"**/*.rs, *.{c,h}"',
        '"**/*.rs", "*.{c,h}"',
        "\n  - **/*.rs\n  - '*.{c,h}'",
    ],
)
def test_patterns_are_read_as_people_type_them(tmp_path, written):
    kit = Kit.load(write_skill(tmp_path, "rust", keys=f"paths: {written}"))
    assert kit.skills["rust"].paths == ("**/*.rs", "*.{c,h}")


@pytest.mark.parametrize(
    "written",
    ["'!a'", r"src\*.rs", "'#a'", "a/**/b/**/c/**/d/**", "a" + "{a,b}" * 40, "\n- a\n- !b"],
)
def test_an_unusable_pattern_gets_a_warning(tmp_path, written):
    assert codes(Kit.load(write_skill(tmp_path, "rust", keys=f"paths: {written}"))) == ["bad-paths"]
