import json
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import REPOSITORY, SQL, starter_kit, three_skills, write

from promptkit import Kit
from promptkit.authoring.comparison import compare_settings
from promptkit.authoring.evaluation import summarise
from promptkit.cases import case_text
from promptkit.kit import engine_of
from promptkit.testing import Case, read_cases, run_case


def letters(texts):
    return np.array(
        [[text.lower().count(c) + 0.1 for c in "abcdefghiklmnoprstuvwy"] for text in texts]
    )


def test_each_row_is_what_a_kit_with_those_settings_gets():
    kit = starter_kit(semantic=letters, eagerness=0.6)
    cases = read_cases(kit, REPOSITORY / "skills/routing.yaml")
    rows = compare_settings(kit, cases, "never").rows
    assert [(row.semantic, row.eagerness) for row in rows if row.is_current] == [(True, 0.6)]
    assert len({(row.passed, row.mean_tokens) for row in rows}) > 4
    for row in rows:
        loaded = starter_kit(semantic=row.semantic and letters, eagerness=row.eagerness)
        summary = summarise(loaded, [run_case(loaded, case) for case in cases])
        assert row.passed == len(cases) - summary["failed"]
        assert (row.precision, row.mean_tokens) == (summary["precision"], summary["mean_tokens"])


def test_the_command_names_the_least_change_that_passes_the_most(cli):
    cli("init")
    write(Path("evals/routing.yaml"), "- {query: my container is huge, skills: [dockerfile]}")
    ran = cli("eval", "--compare", "--no-semantic", "--eagerness", 0)
    assert (ran.status, ran.out.count("\noff "), ran.out.count("\non ")) == (0, 5, 0)
    assert "1 fixed" in ran.out and "may be chance" in ran.out
    assert ran.out.endswith("[tool.promptkit]\neagerness = 0.5\n")
    as_json = json.loads(cli("eval", "--compare", "--no-semantic", "--json").out)
    assert (as_json["settings"], len(as_json["rows"][0]["broken"])) == ("", 1)


def test_a_missing_extra_leaves_the_rows_without_embeddings(cli, monkeypatch):
    cli("init")
    for package in ("onnxruntime", "huggingface_hub"):
        monkeypatch.setitem(sys.modules, package, None)
    ran = cli("eval", "--compare")
    assert (ran.status, ran.out.count("\noff ")) == (0, 5)
    assert 'pip install ".[semantic]"' in ran.err


def test_a_comparison_asks_no_judge():
    asked = []
    kit = Kit.load(three_skills(), judge=lambda *given: asked.append(given), judge_always=True)
    rows = compare_settings(kit, [Case((("user", SQL),), skills=("sql",))], "never").rows
    assert ({row.passed for row in rows}, asked) == ({1}, [])


@pytest.mark.parametrize(
    "flags",
    [["--fail-under", "nan"], ["--compare", "--fail-under", 0], ["--compare", "--baseline", "b"]],
)
def test_flags_that_would_pass_anything_are_refused(cli, flags):
    ran = cli("eval", *flags)
    assert (ran.status, ran.out, flags[0] in ran.err) == (2, "", True)


def test_a_case_leaves_no_record_in_the_kits_store(kit, monkeypatch):
    records = []
    monkeypatch.setattr(engine_of(kit).store, "put", lambda *record: records.append(record))
    case = Case((("user", SQL), ("assistant", "Done."), ("user", "thanks")), skills=("sql",))
    assert (run_case(kit, case).passed, records) == (True, [])


said = st.text(st.sampled_from("a #:-\n\"'\\[{é中😀\x7f\u2028"), max_size=12).map("a{}z".format)


@given(said, said, st.booleans())
def test_a_copied_case_reads_back_the_same(tmp_path, kit, first, second, is_conversation):
    earlier = (("user", first), ("assistant", second)) if is_conversation else ()
    context = {"plan": "pro", "paths": ("a b.rs", "c")}
    case = Case((*earlier, ("user", first)), "c.yaml:1", ("sql",), agent="", context=context)
    assert read_cases(kit, write(tmp_path / "c.yaml", case_text(case))) == [case]
