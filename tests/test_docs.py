"""The Python in the manual and the examples runs, against a local provider."""

import re
import shutil
import subprocess
import sys

import langchain  # noqa: F401 (the pages need the frameworks, so this file is heavy)
import pytest
from support import REPOSITORY, write

PAGES = [
    path
    for pattern in ("*.md", "docs/*.md", "benchmarks/*.md")
    for path in sorted(REPOSITORY.glob(pattern))
]


def snippets(page):
    return re.findall(r"^```python\n(.*?)^```$", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture
def run_in_a_project(tmp_path, provider):
    for folder in ("skills", "agents"):
        shutil.copytree(REPOSITORY / folder, tmp_path / folder)

    (tmp_path / "canary").mkdir()

    def run(script):
        return subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)

    return run


@pytest.mark.parametrize("page", [*filter(snippets, PAGES)], ids=lambda page: page.name)
def test_a_pages_python_runs(page, run_in_a_project, tmp_path):
    ran = run_in_a_project(write(tmp_path / "page.py", "\n".join(snippets(page))))
    assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize("example", sorted(REPOSITORY.glob("examples/*.py")), ids=lambda p: p.name)
def test_an_example_runs(example, run_in_a_project):
    ran = run_in_a_project(example)
    assert (ran.returncode, bool(ran.stdout)) == (0, True), ran.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_a_pages_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = (
            re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M) if anchor else [""]
        )
        assert anchor in [
            re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
        ]
