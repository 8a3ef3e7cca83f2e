"""How `learn_from` is given, read, cached, reloaded and evaluated."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from shop_traffic import DESCRIPTIONS, SKILLS, requests, write_cases
from support import names, wait_for, write, write_skill

from promptkit import ConfigError, Kit
from promptkit.catalog import learning
from promptkit.hook.sources import HookKit
from promptkit.testing import read_cases, run_case

COURIER = "hi the courier never came today"


@pytest.fixture
def project(tmp_path):
    for name, description in DESCRIPTIONS.items():
        write_skill(tmp_path / "skills", name, description)
    write(tmp_path / "pyproject.toml", '[tool.promptkit]\nlearn_from = "traffic"\n')
    return write_cases(tmp_path / "traffic" / "march.jsonl", requests(210))


@pytest.fixture
def fits(monkeypatch):
    made, real = [], learning.fit_matcher
    monkeypatch.setattr(learning, "fit_matcher", lambda *given: made.append(1) or real(*given))
    return made


def chosen(kit, query=COURIER):
    return names(kit.skills.select(query))


def test_it_is_a_setting_and_a_flag(project, cli):
    assert chosen(Kit.discover()) == ["delivery"]
    assert chosen(Kit.discover(learn_from=[])) == []
    os.remove("pyproject.toml")
    assert "Selected: delivery" in cli("match", COURIER, "--learn-from", project).out


@pytest.mark.parametrize("value", ["nowhere.jsonl", 5, ["a.jsonl", None]])
def test_a_value_that_names_no_file_raises(value):
    with pytest.raises(ConfigError, match="learn_from"):
        Kit.load(SKILLS, learn_from=value)


def test_a_command_reads_no_cases_outside_the_project_unasked(project, cli, tmp_path_factory):
    outside = write_cases(tmp_path_factory.mktemp("other") / "c.jsonl", requests(210))
    project.unlink()
    project.symlink_to(outside)
    ran = cli("match", COURIER)
    assert "--allow-source" in ran.err and "Selected: delivery" not in ran.out


def test_a_removed_skills_cases_are_skipped_with_one_diagnostic(project):
    for _ in ("cold", "warm"):
        kit = Kit.load([s for s in SKILLS if s.name != "billing"], learn_from=project)
        [found] = kit.diagnostics
        assert (found.severity, found.path, found.line) == ("warning", project, 2)
        assert '"billing" is not loaded, so its 30 cases' in found.message
        assert chosen(kit) == ["delivery"]


def test_a_bad_file_is_an_error_with_its_line_and_costs_no_other(project):
    bad = write(project.with_name("april.jsonl"), '{"query": "a", "nothing": true}\n{"query": \n')
    for _ in ("cold", "warm"):
        kit = Kit.discover()
        assert [(d.severity, d.path, d.line) for d in kit.diagnostics] == [("error", bad, 2)]
        assert chosen(kit) == ["delivery"]


def test_too_many_cases_are_refused(project, monkeypatch):
    monkeypatch.setattr(learning, "MAX_LEARNED_CASES", 100)
    assert "over 100 cases" in Kit.discover().diagnostics[0].message


def test_a_warm_start_does_not_fit_again_until_something_changes(project, fits, tmp_path):
    cold, warm = Kit.discover(), Kit.discover()
    assert len(fits) == 1
    assert warm.skills.rank(COURIER) == cold.skills.rank(COURIER)
    write_skill(tmp_path / "skills", "stock", "Counts what is in the warehouse.")
    Kit.discover()
    write_cases(project, requests(217))
    Kit.discover()
    assert len(fits) == 3


def test_the_cache_holds_no_customers_words(project):
    Kit.discover()
    files = [f for f in Path(os.environ["PROMPTKIT_CACHE_DIR"]).rglob("*") if f.is_file()]
    assert files and not any(b"courier" in file.read_bytes() for file in files)


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_reload_picks_up_cases_and_keeps_those_of_a_broken_file(project, fits, is_warm):
    if is_warm:
        Kit.discover()
    kit = Kit.discover(reload=True)
    kit.reload()
    assert len(fits) == 1
    write_cases(project.with_name("april.jsonl"), [("my zorb is flat", "repairs")])
    wait_for(lambda: chosen(kit, "my zorb is flat") == ["repairs"])
    write(project, "{torn")
    wait_for(lambda: kit.diagnostics)
    assert chosen(kit) == ["delivery"]


def test_every_replica_chooses_alike(project):
    command = [sys.executable, "-m", "promptkit", "match", COURIER, "--json", "--no-cache"]
    outputs = {
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"
    }
    assert len(outputs) == 1 and b"delivery" in outputs.pop()


def test_a_learned_case_is_graded_by_a_fit_that_never_saw_it(project):
    lonely = write_cases(project.with_name("odd.jsonl"), [("zorb flimflam", "repairs")])
    kit = Kit.discover()
    assert chosen(kit, "zorb flimflam") == ["repairs"]
    assert not run_case(kit, read_cases(kit, lonely)[0]).passed


def test_eval_cross_validates_and_names_what_looks_mislabelled(project, cli):
    write_cases(project, [*requests(210), ("hello courier this week", "login")])
    said = cli("eval").out
    assert "Without learning" in said and "211 of these cases" in said
    assert "It is labelled login, but delivery is" in said
    report = json.loads(cli("eval", project, "--json").out)["learning"]
    assert report["without"]["pass_rate"] < 30 < 90 < report["with"]["pass_rate"] < 100
    assert [each["place"] for each in report["mislabelled"]] == ["traffic/march.jsonl:211"]


def test_a_comparison_cross_validates_with_one_fit_for_each_fold(project, cli, fits):
    write_cases(project, [*requests(70), ("zorb flimflam", "repairs")])
    report = json.loads(cli("eval", "--compare", "--no-semantic", "--json").out)
    assert max(row["passed"] for row in report["rows"]) < report["cases"]
    assert len(fits) == 1 + learning.FOLDS


def test_eval_skips_the_traffic_of_a_removed_skill_but_not_a_test_of_one(project, cli, tmp_path):
    write_cases(project, [*requests(14), ("my zorb is flat", "removed")])
    ran = cli("eval", project, "--json")
    assert (json.loads(ran.out)["cases"], '"removed" is not loaded' in ran.err) == (14, True)
    test = write_cases(tmp_path / "test.jsonl", [("my zorb is flat", "removed")])
    assert 'No skill is named "removed"' in cli("eval", test).err


def test_a_file_that_breaks_just_after_a_warm_start_keeps_its_cases(project):
    Kit.discover()
    kit = Kit.discover()
    write(project, "{torn")
    kit.reload()
    assert (chosen(kit), len(kit.diagnostics)) == (["delivery"], 1)


def test_a_folder_that_has_gone_keeps_its_cases_until_it_is_back(project):
    kit = Kit.discover()
    project.parent.rename("elsewhere")
    kit.reload()
    assert (chosen(kit), [each.severity for each in kit.diagnostics]) == (["delivery"], ["error"])
    write_cases(project.with_name("april.jsonl"), [("my zorb is flat", "repairs")])
    kit.reload()
    assert (chosen(kit), kit.diagnostics) == ([], ())


def test_a_folder_that_gives_no_file_is_reported(project):
    project.parent.joinpath("old").mkdir()
    project.rename(project.parent / "old" / project.name)
    assert [(d.code, d.path) for d in Kit.discover().diagnostics] == [
        ("empty-root", project.parent)
    ]


def test_a_file_saved_during_the_load_leaves_no_wrong_fit(project, monkeypatch):
    before, read = project.read_text(), learning.read_case_file
    with monkeypatch.context() as patch:
        patch.setattr(learning, "read_case_file", lambda file: read(write(file, "")))
        kit = Kit.discover()
    write(project, before)
    kit.reload()
    assert chosen(kit) == chosen(Kit.discover()) == ["delivery"]


def test_neither_a_bad_file_nor_a_move_makes_a_warm_start_fit_again(project, fits):
    write(project.with_name("april.jsonl"), "{torn")
    Kit.discover()
    moved = project.parent.rename("release-2")
    assert (chosen(Kit.discover(learn_from=moved)), len(fits)) == (["delivery"], 1)


def test_the_hook_uses_the_stored_fit_without_parsing_the_cases(project, monkeypatch):
    HookKit.load(SKILLS, learn_from=project)
    monkeypatch.delattr(learning, "read_case_file")
    assert chosen(HookKit.load(SKILLS, learn_from=project)) == ["delivery"]


def test_cases_may_name_either_of_two_plugins_that_ship_the_same_skill(tmp_path):
    for plugin in ("one", "two"):
        write(tmp_path / plugin / ".claude-plugin/plugin.json", json.dumps({"name": plugin}))
        for name, description in DESCRIPTIONS.items():
            write_skill(tmp_path / plugin / "skills", name, description)
    cases = write_cases(tmp_path / "c.jsonl", [(t, n and f"two:{n}") for t, n in requests(210)])
    assert chosen(Kit.load(["one", "two"], learn_from=cases)) == ["delivery"]
