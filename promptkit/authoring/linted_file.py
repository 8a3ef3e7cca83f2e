"""A skill or an agent with the text of its file, for lint rules that point at a line."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Generic

from promptkit._base.files import FileProblem, read_text
from promptkit._base.markdown import lines_with_code_flag
from promptkit.catalog.loader import Loaded
from promptkit.errors import Diagnostic, Severity
from promptkit.model import Asset

_COMMENT = re.compile(r"<!--(?:(?!<!--|-->|```).)*+-->", re.S)


class LintedFile(Generic[Asset]):
    def __init__(self, loaded: Loaded[Asset]) -> None:
        self.loaded: Loaded[Asset] = loaded
        self.asset: Asset = loaded.asset

    @cached_property
    def text(self) -> str:
        try:
            return read_text(self.asset.path) if self.asset.path else ""
        except FileProblem:
            return ""

    @property
    def header(self) -> str:
        return self.text[: self.loaded.parsed.body_start] if self.loaded.parsed else ""

    @property
    def ignored(self) -> set[str]:
        """The codes after "# promptkit: ignore" in the frontmatter."""
        comments = re.findall(r"#\s*promptkit:\s*ignore\b(.*)", self.header)
        return set(re.findall(r"[\w-]+", " ".join(comments)))

    def body_lines(self) -> Iterator[tuple[int, str, bool]]:
        """Each line's number, its text less HTML comments, and whether it is fenced code."""
        body = self.text[len(self.header) :]
        lines = lines_with_code_flag(_COMMENT.sub(lambda found: "\n" * found[0].count("\n"), body))
        for number, (line, is_code) in enumerate(lines, self.header.count("\n") + 1):
            yield number, line, is_code

    def report(
        self, code: str, at: str | int, message: str, severity: Severity = "warning"
    ) -> Diagnostic:
        """`at` is a line, or a frontmatter key."""
        line = at if isinstance(at, int) else self.loaded.line_of(at)
        return Diagnostic(code, severity, self.asset.path, line, message)
