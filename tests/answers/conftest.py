import json

import pytest
from support import write, write_skill

CASES = """\
- query: What does a standard installation cost?
  answer: {contains: ["449"], not_contains: [free], matches: "£\\\\d+"}
- query: How long does a refund take?
  skills: [refunds]
  answer: {contains: [5 days]}
"""


def text_of(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def parrot(request):
    """A model that says all that it was told. As a grader, it passes an answer with the word."""
    messages = request.get("messages") or request["input"]
    texts = [
        request.get("system") or request.get("instructions") or "",
        *(each["content"] for each in messages),
    ]
    if '"criterion"' in text_of(texts[-1]):
        data = json.loads(texts[-1])
        word = data["criterion"].split()[-1]
        return json.dumps({"reason": f"I looked for {word}.", "pass": word in data["answer"]})
    return " ".join(map(text_of, texts))


@pytest.fixture
def shop(tmp_path, provider):
    """A project with two answer cases that pass, and the server of its model."""
    skills = tmp_path / "skills"
    write_skill(skills, "installation", "Price a standard installation.", "It costs £449.")
    write_skill(skills, "refunds", "Refund an order.", "A refund takes 5 days.")
    write(tmp_path / "evals/answers.yaml", CASES)
    provider.answer = provider.parrot = parrot
    return provider


@pytest.fixture
def answers(cli, shop):
    return lambda *flags: cli("eval", "--answers", "--model", "m", *flags)


@pytest.fixture
def report(answers):
    return lambda *flags: json.loads(answers("--json", *flags).out)
