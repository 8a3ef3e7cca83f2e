"""Selection on the model-labelled requests in tests/routing must not get worse.

To print every figure, and with --misses each request that went wrong:

    python tests/matching/test_routing_set.py [--semantic [MODEL]] [--misses]

A request lists the `right` skills for it, and has one of these kinds:

    plain       worded much as the skill's author would
    paraphrase  in the user's own words, some with typos
    two         two subjects, and both skills are wanted
    declined    turns down the skill in `absent`, and asks for another or for nothing
    inflected   not in English, with other forms of the skill's words
    silent      small talk, a follow-up, or something that no skill covers

The figures are percentages of the requests that they apply to, except for `picked`:

    first       a right skill ranks first
    selected    every right skill is selected
    absent      the declined skill is not selected
    silent      nothing is selected, where no skill is right
    picked      the mean number of skills selected
"""

import argparse
from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import mean

import pytest
import yaml

from promptkit import Kit, Skill

# The English floors are about five points under what was measured, and the others have no slack.
# `picked` is a ceiling. Tighten them when the matcher improves.
LIMITS = {
    "shop plain": {"first": 95, "selected": 95, "picked": 1.5},
    "shop paraphrase": {"first": 30, "selected": 21, "picked": 1.7},
    "shop two": {"first": 87, "selected": 59, "picked": 2.3},
    "shop declined": {"first": 72, "selected": 83, "absent": 95, "silent": 95, "picked": 1.3},
    "shop silent": {"silent": 84, "picked": 0.5},
    "engineering plain": {"first": 95, "selected": 95, "picked": 1.2},
    "engineering paraphrase": {"first": 25, "selected": 25, "picked": 1.5},
    "engineering two": {"first": 80, "selected": 87, "picked": 2.7},
    "engineering declined": {
        "first": 61,
        "selected": 95,
        "absent": 79,
        "silent": 70,
        "picked": 1.4,
    },
    "engineering silent": {"silent": 70, "picked": 0.8},
    "spanish inflected": {"first": 91, "selected": 83, "picked": 1.8},
    "spanish silent": {"silent": 83, "picked": 0.5},
    "german inflected": {"first": 91, "selected": 83, "picked": 2.1},
    "german silent": {"silent": 91, "picked": 0.4},
    "french inflected": {"first": 83, "selected": 83, "picked": 1.6},
    "french silent": {"silent": 83, "picked": 0.6},
    "portuguese inflected": {"first": 91, "selected": 83, "picked": 1.6},
    "portuguese silent": {"silent": 75, "picked": 0.9},
    "russian inflected": {"first": 91, "selected": 100, "picked": 1.8},
    "russian silent": {"silent": 83, "picked": 0.5},
    "japanese inflected": {"first": 91, "selected": 100, "picked": 2.0},
    "japanese silent": {"silent": 75, "picked": 0.7},
    "korean inflected": {"first": 100, "selected": 100, "picked": 2.1},
    "korean silent": {"silent": 58, "picked": 1.1},
    "thai inflected": {"first": 91, "selected": 100, "picked": 1.8},
    "thai silent": {"silent": 50, "picked": 1.5},
    "chinese inflected": {"first": 83, "selected": 100, "picked": 2.4},
    "chinese silent": {"silent": 50, "picked": 1.3},
}
FIGURES = ("first", "selected", "absent", "silent", "picked")
DATA = Path(__file__).parent.parent / "routing"


def read(name):
    text = (DATA / f"{name}.yaml").read_text(encoding="utf-8")
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


LIBRARIES = {"shop": read("shop"), "engineering": read("engineering"), **read("languages")}


@cache
def load(library, semantic):
    skills = [
        Skill(
            skill["name"],
            skill["description"],
            skill["body"],
            triggers=skill.get("triggers", ()),
            examples=skill.get("examples", ()),
        )
        for skill in LIBRARIES[library]["skills"]
    ]
    return Kit.load(skills, semantic=semantic, cache=False).skills


def requests_by_kind(library):
    groups = defaultdict(list)
    for request in LIBRARIES[library]["requests"]:
        groups[request["kind"]].append(request)
    return groups


def judge(request, ranked, selected):
    """Whether the request passes, for each percentage that applies to it."""
    verdicts = {}
    if right := set(request["right"]):
        verdicts["first"] = bool(ranked) and ranked[0] in right
        verdicts["selected"] = right <= set(selected)
    else:
        verdicts["silent"] = not selected
    if "absent" in request:
        verdicts["absent"] = request["absent"] not in selected
    return verdicts


def measure(library, kind, semantic=False):
    """The figures, and a line about each request that went wrong."""
    skills = load(library, semantic)
    values, misses = defaultdict(list), []
    for request in requests_by_kind(library)[kind]:
        text = request["text"]
        ranked = [match.name for match in skills.rank(text, 1)]
        selected = [match.name for match in skills.select(text)]
        verdicts = judge(request, ranked, selected)
        values["picked"].append(len(selected))
        for figure, passed in verdicts.items():
            values[figure].append(100 * passed)
        if failed := [figure for figure, passed in verdicts.items() if not passed]:
            misses.append(
                f"    not {', '.join(failed)}: {text!r}"
                f" wants {request['right']}, ranks {ranked}, selects {selected}"
            )
    return {figure: mean(found) for figure, found in values.items()}, misses


def test_every_group_of_requests_has_limits():
    groups = {f"{library} {kind}" for library in LIBRARIES for kind in requests_by_kind(library)}
    assert groups == set(LIMITS)


@pytest.mark.parametrize("group", LIMITS)
def test_selection_is_no_worse(group):
    figures, misses = measure(*group.split())
    limits = LIMITS[group]
    assert limits.keys() == figures.keys()
    worse = [
        f"{figure} is {figures[figure]:.2f}, and its limit is {limit}"
        for figure, limit in limits.items()
        if (figures[figure] > limit if figure == "picked" else figures[figure] < limit)
    ]
    assert not worse, "\n".join(worse + misses)


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_labels_are_sound(library):
    skills, requests = load(library, False), LIBRARIES[library]["requests"]
    assert len(skills) == len(LIBRARIES[library]["skills"])
    assert {name for request in requests for name in request["right"]} == set(skills)
    # A request that repeats an example would measure nothing.
    texts = [request["text"] for request in requests]
    texts += [example for skill in skills.values() for example in skill.examples]
    assert len({text.casefold() for text in texts}) == len(texts)
    for request in requests:
        wanted = {"two": [2], "declined": [0, 1], "silent": [0]}.get(request["kind"], [1])
        assert len(set(request["right"])) in wanted, request
        assert ("absent" in request) == (request["kind"] == "declined"), request
        if "absent" in request:
            assert request["absent"] in set(skills) - set(request["right"]), request


def main():
    parser = argparse.ArgumentParser(description="Print the figures of the routing set.")
    parser.add_argument(
        "--semantic", nargs="?", const=True, default=False, metavar="MODEL", help="use embeddings"
    )
    parser.add_argument("--misses", action="store_true", help="list the requests that went wrong")
    options = parser.parse_args()
    print(f"{'library':12}{'kind':11}", *(f"{name:>8}" for name in ("requests", *FIGURES)))
    for library in LIBRARIES:
        for kind, requests in requests_by_kind(library).items():
            figures, misses = measure(library, kind, options.semantic)
            cells = [
                f"{figures[name]:8.{2 if name == 'picked' else 1}f}"
                if name in figures
                else f"{'-':>8}"
                for name in FIGURES
            ]
            print(f"{library:12}{kind:11} {len(requests):8}", *cells)
            if options.misses and misses:
                print(*misses, sep="\n")


if __name__ == "__main__":
    main()
