"""Routing cases for your own test suite."""

from promptkit.authoring.cases import read_cases
from promptkit.authoring.evaluation import Result, run_case
from promptkit.cases import Case

__all__ = ["Case", "Result", "read_cases", "run_case"]
