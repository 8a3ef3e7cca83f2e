import random

import pytest

from promptkit._base import markdown
from promptkit.authoring.starter import starter_folder

STARTS = [""] * 12 + [" ", "  ", "  ", "   ", "    ", "      ", "\t", " \t"]
STARTS += ["- ", "- ", "1. ", "10) ", "> ", ">", "  - ", "* ", "-\t"]
ENDS = ["", "", "", "text", "text", "text", "# A", "## B #", "#", "#x", "####### C", "#\tD"]
ENDS += ["```", "```", "```", "```sh", "````", "``` `x`", "``` ", "~~~", "~~~ `x`", "~~~~"]
ENDS += ["---", "===", "-", "***", "- - -", "[a]: b", '[a]: b "c', 'd"', "[a", "]:", "<b>", "\x0c"]


@pytest.mark.parametrize("nested", [True, False])
def test_what_is_evident_is_what_the_parser_finds(nested):
    rng, compared = random.Random(0), 0
    for _ in range(15_000):
        text = "\n".join(rng.choice(STARTS) + rng.choice(ENDS) for _ in range(rng.randrange(9)))
        if (blocks := markdown._evident_blocks(text)) is not None:
            assert blocks == list(markdown._parsed_blocks(text, nested)), text
            compared += bool(blocks)
    assert compared > 1000


def test_ordinary_skills_need_no_parser():
    texts = [path.read_text() for path in starter_folder().glob("skills/*/SKILL.md")]
    bodies = [text.split("\n---\n", 1)[1] for text in texts]
    assert bodies and all(markdown._evident_blocks(body) for body in bodies)
