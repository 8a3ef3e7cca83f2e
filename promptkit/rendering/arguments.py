"""Fill the placeholders that Claude Code defines for a skill's body."""

import re

from promptkit.assets.conditions import Context
from promptkit.assets.model import Skill
from promptkit.assets.values import canonical_key, unquote
from promptkit.markdown import lines_with_code_flag

_PLACEHOLDER = re.compile(r"\$ARGUMENTS(?:\[(\d{1,4})\]|\b)|\$(\d)(?!\w|[.,]\d)")
_ARGUMENT = re.compile(r""""[^"]*"|'[^']*'|\S+""")


def filled_instructions(skill: Skill, arguments: str | None, context: Context) -> str:
    """The body as a model gets it. Neither values nor arguments are ever read as a template."""
    if not skill.template:
        return fill_placeholders(skill, skill.instructions, arguments)
    from promptkit.assets.templates import render_body

    return render_body(skill, context, lambda text: fill_placeholders(skill, text, arguments))


def fill_placeholders(skill: Skill, text: str, arguments: str | None) -> str:
    if skill.path and "${CLAUDE_SKILL_DIR}" in text:
        text = text.replace("${CLAUDE_SKILL_DIR}", str(skill.path.parent))
    if arguments is None:
        return text
    positions = [unquote(word) for word in _ARGUMENT.findall(arguments)]
    takes_positions = any(
        canonical_key(key) in ("argumenthint", "arguments") for key in skill.extra
    )

    def fill(line: str, is_code: bool) -> str:
        def value(found: re.Match[str]) -> str:
            number = found[1] or found[2]
            if number is None:
                return arguments
            # In shell and SQL samples "$1" is code, unless the skill says that it takes arguments.
            is_literal = found[2] and not takes_positions and (is_code or "`" in line)
            return (
                found[0] if is_literal or int(number) >= len(positions) else positions[int(number)]
            )

        return _PLACEHOLDER.sub(value, line)

    return "\n".join(fill(line, is_code) for line, is_code in lines_with_code_flag(text))
