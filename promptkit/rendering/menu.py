"""One line for each skill that was not injected, so that a model can fetch what matching missed."""

from collections.abc import Callable, Container, Sequence

from promptkit._base.delimiters import enclose
from promptkit.matching.replies import is_small_talk
from promptkit.model import Skill
from promptkit.rendering.budget import summary_of
from promptkit.selection.scope import Scope, Tools
from promptkit.selection.select import plain_search

# A library whose lines fit in this share of the budget is listed whole.
MENU_SHARE = 0.25
NEAREST_MISSES = 5


def menu_text(skills: Sequence[Skill], tools: Tools) -> str:
    if not skills:
        return ""
    if tools.load_tool:
        how = f" If one fits the request, call {tools.load_tool} with its name."
    elif tools.has_any and any(skill.path for skill in skills):
        how = " If one fits the request, read its file."
    else:
        how = ""
    lines = "\n".join(_line(skill, tools) for skill in skills)
    return f"## Other skills\nThese are not loaded.{how}\n{lines}"


def choose_menu(
    scope: Scope, query: str, known: Container[str], room: int, count: Callable[[str], int]
) -> list[Skill]:
    """The skills to list, of which none is `known`. The injected skills keep half of the room."""
    if not scope.options.menu:
        return []
    share, tools = int(MENU_SHARE * scope.options.budget), scope.tools
    if (whole := _whole_library(scope, share, count)) is not None:
        wanted = [skill for skill in whole if skill.name not in known]
        if share <= room // 2:
            return wanted
    elif is_small_talk(query):
        return []
    else:
        # Those that the conversation has are near too, and must not be made up for by far ones.
        near = plain_search(scope, query).nearest(NEAREST_MISSES + scope.top_k)
        wanted = [match.asset for match in near if match.name not in known][:NEAREST_MISSES]
    left = min(share, room // 2) - count(enclose(menu_text(wanted[:1], tools)))
    if left < 0:
        return []
    listed = wanted[:1]
    for skill in wanted[1:]:
        if (left := left - count(_line(skill, tools)) - 1) < 0:
            break
        listed.append(skill)
    return listed


def _whole_library(scope: Scope, share: int, count: Callable[[str], int]) -> list[Skill] | None:
    """In order of name, or None when the lines take more than their share."""
    listed = []
    for name in filter(scope.skills.may_fetch, scope.skills):
        listed.append(skill := scope.skills[name])
        if (share := share - count(_line(skill, scope.tools)) - 1) < 0:
            return None
    return sorted(listed, key=lambda skill: skill.name)


def _line(skill: Skill, tools: Tools) -> str:
    place = f" ({skill.path})" if skill.path and tools.has_any and not tools.load_tool else ""
    return f"- {skill.name}: {summary_of(skill)}{place}"
