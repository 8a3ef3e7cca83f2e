from collections import Counter

from support import SQL, three_skills

from promptkit import Kit
from promptkit.authoring.comparison import compare_settings
from promptkit.testing import Case


def test_a_comparison_embeds_each_text_once():
    embedded = Counter()

    def embed(texts):
        embedded.update(texts)
        return [[text.count(letter) + 0.1 for letter in "aeiost"] for text in texts]

    # More than a kit remembers while it serves, and the first comes again at the end.
    queries = [f"{SQL} {number}" for number in (*range(260), 0)]
    cases = [Case((("user", query),), skills=("sql",)) for query in queries]
    compare_settings(Kit.load(three_skills(), semantic=embed), cases, "never")
    assert len(embedded) > 260
    assert set(embedded.values()) == {1}
