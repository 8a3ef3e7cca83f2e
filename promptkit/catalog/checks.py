"""Warn of names and values that load as written, but that other hosts may refuse."""

from collections.abc import Iterator, Mapping
from unicodedata import normalize

from promptkit._base.files import Note
from promptkit._base.layouts import HOST_FOLDERS
from promptkit._base.lazy import regex
from promptkit.errors import suggest
from promptkit.model import Agent, Skill
from promptkit.syntax.values import canonical_key, is_kebab_case, kebab_case

MODEL_ALIASES = ("sonnet", "opus", "haiku", "fable", "inherit")
PERMISSION_MODES = (
    "default", "manual", "acceptEdits", "auto", "dontAsk", "bypassPermissions", "plan",
)  # fmt: skip
# An ID, or a name as an editor shows it, such as "Large 2.5 (preview)".
_MODEL_ID = regex(r"(?=.*[\d/])[\w.:/@\[\]() -]+")
_OTHER_HOSTS_AGENT_KEYS = {"mode", "permission", "handoffs", "target", "infer", "temperature"}


def check_asset(asset: Skill | Agent, lines: Mapping[str, int]) -> Iterator[Note]:
    """`lines` has the line of each frontmatter key."""
    if isinstance(asset, Agent) and is_another_hosts(asset):
        return
    if not all(map(is_kebab_case, asset.name.split(":"))):
        message = f'the name "{asset.name}" is not kebab-case. Write "{kebab_case(asset.name)}".'
        yield Note("name-style", lines.get("name", 1), message)
    if isinstance(asset, Agent):
        yield from _check_agent(asset, lines)
    elif asset.path and "name" in lines and not _matches_folder(asset.name, asset.path.parts[-2]):
        message = f'the name "{asset.name}" differs from its folder. Rename one of them.'
        yield Note("name-folder", lines["name"], message)


def _matches_folder(name: str, folder: str) -> bool:
    return normalize("NFC", folder) in (name, name.rpartition(":")[2], name.replace(":", "-"))


def is_another_hosts(agent: Agent) -> bool:
    """Whether it was written for a host with its own kinds of name, model, colour and tool."""
    if not _OTHER_HOSTS_AGENT_KEYS.isdisjoint(map(canonical_key, agent.extra)):
        return True
    if agent.path is None:
        return False
    hosts = HOST_FOLDERS.intersection(agent.path.parts[-4:]) - {".claude", ".agents"}
    return bool(hosts) or agent.path.name.lower().endswith((".agent.md", ".chatmode.md"))


def _check_agent(agent: Agent, lines: Mapping[str, int]) -> Iterator[Note]:
    if agent.model and agent.model not in MODEL_ALIASES and not _MODEL_ID.fullmatch(agent.model):
        message = (
            f'the model "{agent.model}" is neither a model ID nor one of '
            f"{', '.join(MODEL_ALIASES)}.{suggest(agent.model, MODEL_ALIASES)}"
        )
        yield Note("unknown-model", lines.get("model", 1), message)
    if agent.permission_mode and agent.permission_mode not in PERMISSION_MODES:
        message = (
            f'the permission mode "{agent.permission_mode}" is not one of '
            f"{', '.join(PERMISSION_MODES)}.{suggest(agent.permission_mode, PERMISSION_MODES)}"
        )
        yield Note("unknown-permission-mode", lines.get("permissionmode", 1), message)
