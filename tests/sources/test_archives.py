import json
import os
import shutil
import threading
import unicodedata
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from source_support import copies, link_entry, skill_text, zipped
from support import codes, wait_for, write, write_skill

from promptkit import Kit
from promptkit._base import files
from promptkit.sources import mirror
from promptkit.sources import zip as zip_files

TEA = skill_text("tea", "Steep.")
CLEAN = {"tea/SKILL.md": TEA, "tea/references/thé.md": "Leaves."}


def unflagged(name, encoding):
    """Stored in this encoding, without the flag that says UTF-8."""
    raw = name.encode(encoding)
    stand_in = "x" * len(raw)
    return zipped({"tea/SKILL.md": TEA, stand_in: "Leaves."}).replace(stand_in.encode(), raw)


SAVED = {
    "clean": zipped(CLEAN),
    "stored": zipped(CLEAN, zipfile.ZIP_STORED),
    "without its folder": zipped({"SKILL.md": TEA, "references/thé.md": "Leaves."}),
    "GitHub": zipped({"repo-main/": "", **{f"repo-main/skills/{n}": t for n, t in CLEAN.items()}}),
    "Finder's litter": zipped(CLEAN | {"__MACOSX/tea/._SKILL.md": "\0", "tea/.DS_Store": "\0"}),
    "Finder's names": unflagged(unicodedata.normalize("NFD", "tea/references/thé.md"), "utf-8"),
    "PowerShell": zipped({name.replace("/", "\\"): text for name, text in CLEAN.items()}),
    "dots": zipped({f"./{name}": text for name, text in CLEAN.items()}),
}


@pytest.mark.parametrize("file", ["skills/Archive 2.ZIP", "skills/more/tea.skill"])
@pytest.mark.parametrize("how", SAVED)
def test_an_archive_loads_however_it_was_saved(tmp_path, how, file):
    write(tmp_path / file, SAVED[how])
    for kit in (Kit.load(file), Kit.load("skills"), Kit.discover(cache=False)):
        assert (list(kit.skills), kit.diagnostics) == (["tea"], ())
        assert kit.skills["tea"].resources == ("references/thé.md",)
        assert kit.skills["tea"].read_resource("references/thé.md") == "Leaves."
    assert len(copies()) == 1


def test_a_name_in_explorers_code_page_loads_with_a_warning(tmp_path):
    kit = Kit.load(write(tmp_path / "a.zip", unflagged("tea/references/thé.md", "cp850")))
    assert (kit.skills["tea"].resources, codes(kit)) == (("references/thé.md",), ["bad-entry"])


def test_agents_load_from_an_archive_and_scripts_stay_executable(tmp_path):
    script = zipfile.ZipInfo("skills/tea/scripts/brew")
    script.external_attr = 0o104755 << 16
    entries = {"skills/tea/SKILL.md": TEA, script: "", "agents/cook.md": skill_text("cook")}
    path = write(tmp_path / "team.zip", zipped(entries))
    kit = Kit.load(path, path)
    assert (list(kit.agents), kit.diagnostics) == (["cook"], ())
    assert kit.skills["tea"].resource_path("scripts/brew").stat().st_mode & 0o4100 == 0o100


def test_a_folder_beats_its_package_and_a_bundled_archive_stays_shut(tmp_path):
    write(tmp_path / "skills/a.skill", zipped(CLEAN))
    write_skill(tmp_path / "skills", "tea", body="Live.")
    write(tmp_path / "skills/tea/samples/b.zip", zipped({"b/SKILL.md": skill_text("b")}))
    write(tmp_path / "skills/photos.zip", zipped({"a.jpg": ""}))
    kit = Kit.load("skills")
    assert {name: s.instructions for name, s in kit.skills.items()} == {"tea": "Live."}
    assert kit.skills["tea"].resources == ("samples/b.zip",)
    assert [(d.location, d.severity) for d in kit.diagnostics] == [
        ("skills/photos.zip:1", "info"),
        ("skills/a.skill/tea/SKILL.md:2", "warning"),
    ]


def test_diagnostics_and_lint_name_the_place_in_the_archive(tmp_path, cli):
    entries = {"tea/SKILL.md": skill_text("tea", "See [it](a.md)."), "bad/SKILL.md": "Text."}
    write(tmp_path / "team.zip", zipped(entries | {"inner.zip": zipped(CLEAN)}))
    write_skill(tmp_path / "skills", "tea")
    kit = Kit.load(["team.zip", "skills"])
    said = "\n".join(map(str, kit.diagnostics))
    assert "team.zip/bad/SKILL.md:1: error" in said and "by team.zip/tea/SKILL.md" in said
    assert "team.zip/inner.zip:1: warning: an archive in an archive" in said
    shutil.rmtree("skills")
    linted = cli("lint", "team.zip")
    assert linted.status == 1 and "team.zip/tea/SKILL.md:5: missing-file" in linted.out
    assert (
        json.loads(cli("list", "--skills", "team.zip", "--json").out)["skills"][0]["name"] == "tea"
    )


def flipped(data, marker, offset, value):
    at = data.index(marker) + offset
    return data[:at] + value + data[at + len(value) :]


BAD = {
    "empty": b"",
    "cut short": zipped(CLEAN)[:-30],
    "web page": b"<!DOCTYPE html>",
    "gzip": b"\x1f\x8b\x08",
    "belongs in a SKILL.md": TEA,
    "password": flipped(zipped(CLEAN), b"PK\1\2", 8, b"\1"),
    "bzip2": zipped(CLEAN, zipfile.ZIP_BZIP2),
    "Bad CRC": zipped(CLEAN, zipfile.ZIP_STORED).replace(b"Leaves", b"Loaves"),
    "268,435,456 bytes": flipped(zipped(CLEAN), b"PK\1\2", 24, (2**30).to_bytes(4, "little")),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_archive_names_its_cause_and_costs_no_other(tmp_path, cause):
    write(tmp_path / "skills/bad.skill", BAD[cause])
    write(tmp_path / "skills/good.zip", zipped({"good/SKILL.md": skill_text("good")}))
    kit = Kit.load("skills")
    [error] = kit.diagnostics
    assert (list(kit.skills), error.location) == (["good"], "skills/bad.skill:1")
    assert cause in error.message and len(copies()) == 1


def test_another_kind_of_archive_is_named_as_such(tmp_path):
    write_skill(tmp_path / "skills", "tea")
    [error] = Kit.load(shutil.make_archive("team", "gztar", "skills")).diagnostics
    assert "it is a gzip file" in error.message


def test_too_many_entries_are_refused_before_any_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(mirror.CopyWriter, "add", None)
    write(tmp_path / "a.zip", zipped({f"{n}": "" for n in range(files.MAX_SOURCE_ENTRIES + 1)}))
    assert codes(Kit.load("a.zip")) == ["too-large"]
    write(tmp_path / "b.zip", zipped({f"{n}{'x' * 60_000}": "" for n in range(150)}))
    monkeypatch.setattr(zip_files, "_name", None)
    assert codes(Kit.load("b.zip")) == ["too-large"]


def test_folders_count_as_entries(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_SOURCE_ENTRIES", 50)
    write(tmp_path / "a.zip", zipped({f"{n}/{'d/' * 30}f": "" for n in range(2)}))
    assert codes(Kit.load("a.zip")) == ["too-large"]


def test_no_entry_leaves_its_folder(tmp_path):
    secret = write(tmp_path / "outside/secret.md", "SECRET")
    escapes = {
        "../" * 5 + "escaped": "",
        "tea\\..\\..\\escaped": "",
        f"{tmp_path}/escaped": "",
        "C:/escaped": "",
        "d/" * 70 + "deep": "",
        "tea/" + "n" * 300: "",
        link_entry("tea/secret.md"): str(secret),
        link_entry("tea/out"): str(secret.parent),
        link_entry("tea/out/escaped"): "x",
        link_entry("tea/loop"): "loop",
    }
    entries = CLEAN | escapes | {link_entry("tea/alias.md"): "references/thé.md"}
    kit = Kit.load(write(tmp_path / "a.zip", zipped(entries)), cache="cache")
    assert codes(kit) == ["bad-entry"] * len(escapes)
    assert kit.skills["tea"].resources == ("alias.md", "references/thé.md")
    assert not list(tmp_path.rglob("escaped")) and os.listdir(secret.parent) == ["secret.md"]


def test_a_switch_that_cannot_be_unpacked_still_holds(tmp_path):
    entries = CLEAN | {link_entry("tea/agents/openai.yaml"): "../../../policy.yaml"}
    kit = Kit.load(write(tmp_path / "a.zip", zipped(entries)))
    assert kit.skills["tea"].disable_model_invocation


def test_a_reload_keeps_the_last_good_archive_and_the_last_good_file(tmp_path):
    path = write(tmp_path / "skills/team.zip", zipped(CLEAN))
    kit = Kit.load("skills", reload=True)
    write(path, zipped(CLEAN)[:50])
    wait_for(lambda: codes(kit) == ["bad-archive"])
    assert "last good version" in kit.diagnostics[0].message and "tea" in kit.skills
    write(path, zipped({"tea/SKILL.md": "--", "new/SKILL.md": skill_text("new")}))
    wait_for(lambda: "new" in kit.skills)
    assert "last good version" in kit.diagnostics[0].message
    assert kit.skills["tea"].read_resource("references/thé.md") == "Leaves."
    path.unlink()
    wait_for(lambda: not kit.skills)


def test_the_watcher_itself_never_unpacks(tmp_path, monkeypatch):
    (tmp_path / "skills").mkdir()
    kit, threads, real = Kit.load("skills", reload=True), set(), zip_files.unpack

    def unpack(*arguments):
        threads.add(threading.current_thread().name)
        return real(*arguments)

    monkeypatch.setattr(zip_files, "unpack", unpack)
    write(tmp_path / "skills/team.zip", zipped(CLEAN))
    wait_for(lambda: "tea" in kit.skills)
    assert threads == {"promptkit-reload"}


_PARTS = st.sampled_from(
    ["..", ".", "", "tea", "a", "SKILL.md", "C:", "é", "\\", "a.yaml", "a.zip"]
)
_PATHS = st.lists(_PARTS, min_size=1, max_size=5).map("/".join).filter(bool)


@pytest.mark.filterwarnings("ignore:Duplicate name")
@given(
    entries=st.lists(st.tuples(_PATHS, st.none() | _PATHS), max_size=6),
    damage=st.lists(st.tuples(st.integers(0, 5000), st.binary(max_size=4)), max_size=3),
)
def test_any_archive_loads_or_says_why_and_stays_inside(tmp_path, entries, damage):
    listed = [(link_entry(name), target) if target else (name, TEA) for name, target in entries]
    data = zipped([*CLEAN.items(), *listed])
    for place, value in damage:
        at = place % len(data)
        data = data[:at] + value + data[at + max(1, len(value)) :]
    cache = tmp_path / "cache"
    shutil.rmtree(cache, ignore_errors=True)
    kit = Kit.load(write(tmp_path / "a.zip", data), cache=cache)
    assert kit.skills or kit.diagnostics
    assert set(os.listdir(tmp_path)) <= {"a.zip", "cache"}
    for copy in cache.glob("promptkit-sources/*/*/copy.json"):
        [root] = (copy.parent / "files").iterdir()
        assert len(os.listdir(copy.parent)) == 2
        assert all(path.resolve().is_relative_to(root) for path in root.rglob("*"))
    assert not list(cache.glob("promptkit-sources/*.tmp"))
