"""Warnings about values that load as written, but that other hosts may refuse."""

import re
from collections.abc import Iterator, Mapping
from unicodedata import normalize

from promptkit.assets.entries import Note
from promptkit.assets.model import Agent, Skill
from promptkit.errors import suggest

MODEL_ALIASES = ("sonnet", "opus", "haiku", "fable", "inherit")
PERMISSION_MODES = (
    "default", "manual", "acceptEdits", "auto", "dontAsk", "bypassPermissions", "plan",
)  # fmt: skip
_KEBAB_CASE = re.compile(r"[^\W_]++(?:-[^\W_]++)*+")
_MODEL_ID = re.compile(r"(?=.*[\d/])[\w.:/@\[\]-]+")


def is_kebab_case(name: str) -> bool:
    return bool(_KEBAB_CASE.fullmatch(name)) and name == name.lower()


def kebab_case(name: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", name.lower())) or "my-name"


def check_asset(asset: Skill | Agent, lines: Mapping[str, int]) -> Iterator[Note]:
    if not is_kebab_case(asset.name):
        message = f'the name "{asset.name}" is not kebab-case. Write "{kebab_case(asset.name)}".'
        yield Note("name-style", lines.get("name", 1), message)
    if isinstance(asset, Agent):
        yield from _check_agent(asset, lines)
    elif asset.path and "name" in lines and not _matches_folder(asset.name, asset.path.parts[-2]):
        message = f'the name "{asset.name}" differs from its folder. Rename one of them.'
        yield Note("name-folder", lines["name"], message)


def _matches_folder(name: str, folder: str) -> bool:
    return name == normalize("NFC", folder)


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
