"""Routing cases and answer cases for your own test suite."""

from promptkit.answers.cases import read_answer_cases
from promptkit.answers.running import AnswerResult, run_answer_case
from promptkit.authoring.cases import read_cases
from promptkit.authoring.evaluation import Result, run_case
from promptkit.cases import Case
from promptkit.syntax.expected_answer import Answer

__all__ = [
    "Answer",
    "AnswerResult",
    "Case",
    "Result",
    "read_answer_cases",
    "read_cases",
    "run_answer_case",
    "run_case",
]
