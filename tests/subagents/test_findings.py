from promptkit.subagents import Finding, Trace, merge_findings

FIRST = """### Critical
- [95] src/db.py:42 - SQL injection through the user id
- [80] src/db.py:42 - Connection is never closed
- [79] src/ui.py:1 - Naming
- Something with no score
"""
SECOND = """1. **[85]** `./src/db.py:42-44` — The user id allows SQL injection
* [90] No tests cover the change
"""


def test_findings_are_merged_cut_and_grouped():
    merged = merge_findings([FIRST, SECOND, [Finding(89, "a.py", None, "Slow")]])
    assert merged.critical == (
        Finding(95, "src/db.py", 42, "SQL injection through the user id", reviewers=2),
        Finding(90, None, None, "No tests cover the change"),
    )
    assert [finding.confidence for finding in merged.important] == [89, 80]
    assert merged.unscored == ("- Something with no score",)
    assert str(merge_findings([str(merged)])) == str(merged)


def test_the_threshold_is_settable():
    assert len(merge_findings([FIRST], threshold=50).important) == 2
    assert str(merge_findings([SECOND], 91)) == "### Critical\nNone.\n\n### Important\nNone."


def test_nothing_is_lost_in_a_merge():
    logged, coded = (
        "### [95] a.py:3 - The password is logged",
        "[92] a.py:3 - The password is hard-coded",
    )
    assert len(merge_findings([logged, coded]).critical) == 2
    assert len(merge_findings([f"{logged}\n{logged} twice"]).critical) == 2
    failed = Trace("x", role="second", status="failed", error="Timed out.")
    assert "second did not finish. Timed out." in str(merge_findings([failed]))


def test_findings_that_differ_in_one_word_stay_apart():
    reports = [f"- [95] a.py:3 - The {name} header is not checked" for name in ("Host", "Origin")]
    assert len(merge_findings(reports).critical) == 2


def test_a_joined_finding_keeps_what_each_reviewer_said():
    reports = ["- [95] a.py:3 - The key is logged", "- [85] a.py:3 - The key and PIN are logged"]
    merged = merge_findings(reports)
    assert [finding.reviewers for finding in merged.critical] == [2]
    assert "The key is logged (also: The key and PIN are logged)" in str(merged)
