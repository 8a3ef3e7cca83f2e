import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import names

from promptkit import Kit, Skill
from promptkit.matching.languages import LATIN, detect, language, terms
from promptkit.matching.text import fold, words

# A description, a request with other forms of its words, and small talk that shares its grammar.
LANGUAGES = {
    "es": (
        "Ayuda con la configuración de las impresoras y de los escáneres de la oficina.",
        "quiero configurar la impresora",
        "gracias por la ayuda de hoy",
    ),
    "de": (
        "Hilft bei der Einrichtung von Druckern und Scannern für die Abteilungen.",
        "der Drucker meiner Abteilung",
        "danke für die Hilfe, das ist von mir",
    ),
    "fr": (
        "Aide à la configuration des imprimantes et des scanners dans le bureau.",
        "je dois configurer une imprimante",
        "merci pour votre aide dans tout cela",
    ),
    "pt": (
        "Ajuda com as configurações das impressoras e dos scanners do escritório.",
        "preciso configurar uma impressora",
        "obrigado pela ajuda com isso",
    ),
    "ru": (
        "Помощь с настройкой принтеров и сканеров для всех отделов.",
        "нужна настройка принтера",
        "спасибо за помощь для всех",
    ),
    "ja": (
        "プリンターの設定をお手伝いします。印刷できないときに使ってください。",
        "プリンターで印刷したいです",
        "ありがとうございます。そうしてください",
    ),
    "ko": (
        "프린터 설정을 안내합니다. 인쇄가 안 될 때 사용합니다.",
        "프린터를 설정하려면 어떻게 해요",
        "감사합니다. 알겠습니다",
    ),
    "th": (
        "ช่วยตั้งค่าเครื่องพิมพ์และเครื่องสแกนของสำนักงานครับ",
        "อยากตั้งค่าเครื่องพิมพ์",
        "ขอบคุณครับที่ช่วย",
    ),
}
ENGLISH = Skill("car", "Compare car insurance for a son who has just passed the test.", "Ask.")


def library(*codes):
    skills = [Skill(f"skill-{code}", LANGUAGES[code][0], LANGUAGES[code][0]) for code in codes]
    return Kit.load([*skills, ENGLISH], cache=False).skills


@pytest.mark.parametrize("code", LANGUAGES)
def test_other_forms_of_a_word_match_and_small_talk_does_not(code):
    _, request, small_talk = LANGUAGES[code]
    for skills in library(code), library(*LANGUAGES):
        assert names(skills.select(request))[:1] == [f"skill-{code}"]
        assert skills.select(small_talk) == []


def test_an_english_subject_is_not_taken_for_another_languages_stop_word():
    others = [Skill(f"s{n}", f"Sort the widgets of type{n} for the shop.", "Do.") for n in range(5)]
    french = Skill("imprimantes", LANGUAGES["fr"][0], "Aide.")
    skills = Kit.load([*others, french, ENGLISH], cache=False).skills
    assert [part.text for part in skills.rank("car")[0].evidence] == ["car"]


def test_a_term_is_found_in_skills_of_each_language():
    spanish = Skill("es", "Revisa los containers de la nube y el registro.", "Hazlo.")
    english = Skill("en", "Look at the containers of the cluster.", "Do it.")
    skills = Kit.load([spanish, english], cache=False).skills
    assert set(names(skills.rank("what is wrong with the containers"))) == {"es", "en"}


def test_a_mixed_library_is_the_same_from_the_cache(tmp_path):
    for code, (description, _, _) in LANGUAGES.items():
        (folder := tmp_path / "skills" / code).mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\ndescription: {description}\n---\n.", "utf-8")
    cold, warm = (Kit.load(tmp_path / "skills", cache=tmp_path / "cache").skills for _ in "12")
    for _, request, _ in LANGUAGES.values():
        assert warm.rank(request) == cold.rank(request) != []


@pytest.mark.parametrize("code", ["es", "de", "fr", "pt"])
def test_a_description_shows_its_language(code):
    assert detect(LANGUAGES[code][0]).code == code


@pytest.mark.parametrize(
    "text", ["AI, CI, OS, ES", "Record machine skill: state sync", "Data quality, data lineage"]
)
def test_terse_english_is_not_another_language(text):
    assert detect(text).code == "en"


@pytest.mark.parametrize("code", LATIN)
def test_every_language_has_a_stemmer_and_a_word_list(code):
    assert language(code).markers
    assert language(code)["kubernetes"]


@given(st.text() | st.text("のはです設定プリー회의을습니다ช่วยเก้า aé"))
def test_any_text_gives_whole_words_and_no_stop_terms(text):
    assert all(word and " " not in word for word in words(fold(text)))
    assert all(0 < term < 2**64 for term in terms(text, detect(text)))
