import numpy as np
import onnxruntime  # noqa: F401 (the model needs it, so this file is heavy)
import pytest
from support import SQL, names, starter_kit, three_skills, unavailable

from promptkit import ConfigError, Kit, Skill
from promptkit.matching.onnx_model import load_model


@pytest.fixture(scope="module")
def model():
    try:
        return load_model(True)
    except ConfigError as error:
        unavailable(str(error))


class Counting:
    def __init__(self, model, cache_key):
        self.model, self.cache_key, self.texts = model, cache_key, []

    def __call__(self, texts):
        self.texts += texts
        return self.model(texts).tolist()


def test_meaning_finds_what_words_miss(model):
    skills = [*three_skills(), Skill("weather", "Weather forecasts: rain, snow and temperature.")]
    query = "will it be stormy or sunny on Sunday?"
    assert not Kit.load(skills).skills.select(query)
    kit = Kit.load(skills, semantic=True)
    [match] = kit.skills.select(query)
    assert (match.name, match.evidence[0].source) == ("weather", "meaning")
    assert not kit.skills.select("who painted the Mona Lisa?")


def test_an_english_model_has_no_vote_on_chinese(model):
    query = "帮我润色这份 API 中文技术文档"
    assert starter_kit(semantic=model).skills.rank(query) == starter_kit().skills.rank(query)


def test_an_english_model_has_no_vote_on_spanish(model):
    query = "¿por qué es tan lenta esta consulta de PostgreSQL con los índices que tengo?"
    counting = Counting(model, None)
    kit = Kit.load(three_skills(), semantic=counting)
    assert kit.skills.rank(query) == Kit.load(three_skills()).skills.rank(query) != []
    assert query not in counting.texts


def test_each_example_has_its_own_vector(model):
    examples = ["my dog keeps scratching", "the roof is leaking", "I lost my passport abroad"]
    counting = Counting(model, None)
    desk = Skill("desk", "The help desk.", examples=examples)
    kit = Kit.load([*three_skills(), desk], semantic=counting)
    assert [counting.texts.count(example) for example in examples] == [1, 1, 1]
    match = kit.skills.rank("puppy has itchy skin")[0]
    assert (match.name, match.evidence[0].source) == ("desk", "meaning")


def test_skills_and_agents_share_one_forward_pass(model):
    counting = Counting(model, model.cache_key)
    kit = starter_kit(semantic=counting)
    assert len(kit.skills) and len(kit.agents)
    kit.build("hello")
    counting.texts.clear()
    assert kit.build("why is this PostgreSQL query so slow?").skills
    assert len(counting.texts) == 1


def test_the_scale_of_a_models_cosines_does_not_matter(model):
    def squeezed(texts):
        vectors = model(texts)
        return np.c_[vectors / np.linalg.norm(vectors, axis=1)[:, None], np.full(len(texts), 2)]

    plain, other = (starter_kit(semantic=each).skills for each in (model, squeezed))
    assert other.rank(SQL)[0].score == pytest.approx(plain.rank(SQL)[0].score, rel=0.05)
    assert names(other.select("who painted the Mona Lisa?")) == []


def test_vectors_are_cached_by_content_and_model(model):
    steps = []
    skills = [Skill(f"s{number}", f"Topic {number}.") for number in range(20)]
    Kit.load(skills, semantic=Counting(model, "one"), progress=lambda *step: steps.append(step))
    assert steps[-1] == (40, 40)
    same, other, keyless = Counting(model, "one"), Counting(model, "two"), Counting(model, None)
    for function in (same, other, keyless, keyless):
        Kit.load([*skills, Skill("new", "Fresh.")], semantic=function)
    assert len(same.texts) == 2
    assert len(keyless.texts) == 2 * len(other.texts) > 80


def test_a_faulty_model_is_named(tmp_path, model):
    with pytest.raises(ConfigError, match=r"tokenizer\.json"):
        Kit.load(semantic=tmp_path)
    with pytest.raises(ConfigError, match="one vector"):
        Kit.load(semantic=lambda texts: [1.0])


def test_each_sentence_of_a_short_body_is_compared_with_the_request(model):
    rule, request = "A smell of chlorine means that everyone must leave.", "zork"

    def knows_the_rule(texts):
        return model([rule if text == request else text for text in texts])

    def meaning_with(body):
        skills = [Skill("incidents", "What to do about reports.", body), *three_skills()]
        ranked = Kit.load(skills, semantic=knows_the_rule).skills.rank(request)
        return next(match.score for match in ranked if match.name == "incidents")

    # The same words as one sentence, so that only the whole can be compared.
    body = f"Thank the customer for telling us. Write down their name and the time. {rule}"
    assert meaning_with(body) > 1.1 * meaning_with(body.replace(". ", ", "))
