from itertools import product

import stopwordsiso
from rapidfuzz.distance import OSA

from promptkit.matching import wordlists
from promptkit.matching.text import Speller


def test_corrections_are_the_words_one_slip_away():
    known = sorted("".join(word) for size in range(4, 8) for word in product("abé", repeat=size))
    speller = Speller(" ".join(known))
    for word in [each for each in known if len(each) in (5, 6)][::7]:
        near = {each for each in known if each[0] == word[0] and OSA.distance(word, each) == 1}
        assert set(speller.corrections(word)) == near


def test_stop_words_come_from_the_package_wherever_it_keeps_them(monkeypatch):
    assert wordlists.listed_words("es") == stopwordsiso.stopwords("es") != set()
    monkeypatch.setattr(wordlists, "find_spec", lambda name: None)
    monkeypatch.setattr(wordlists, "_stop_word_file", wordlists._stop_word_file.__wrapped__)
    assert wordlists.listed_words("es") == stopwordsiso.stopwords("es")
