"""Routing cases for your own test suite."""

from promptkit.authoring.cases import Case, read_cases
from promptkit.authoring.evaluation import Result, run_case

__all__ = ["Case", "Result", "read_cases", "run_case"]
