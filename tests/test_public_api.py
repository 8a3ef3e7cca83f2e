"""What users may rely on: the names in the manual, with the signatures in public_api.txt.

After a deliberate change, run `python tests/test_public_api.py > tests/public_api.txt`.
"""

import importlib
import importlib.metadata
import inspect
import re
import types
import typing
from pathlib import Path

import attrs
import click
import langchain  # noqa: F401 (the adapters need the frameworks, so this file is heavy)
from support import REPOSITORY

import promptkit
from promptkit.cli.commands import cli
from promptkit.options import RequestOptions
from promptkit.settings import SettingKeywords as Options
from promptkit.subagents import Event
from promptkit.subagents.delegation import Delegation, ToolConfig

MODULES = ("promptkit", "promptkit.subagents", "promptkit.testing")
ADAPTERS = {
    "promptkit.integrations.langchain": ["SkillsMiddleware"],
    "promptkit.integrations.litellm": ["SkillsCallback"],
    "promptkit.integrations.openai_agents": ["with_skills"],
    "promptkit.integrations.pydantic_ai": ["SkillsCapability"],
}
BUILT_BY_USERS = {"Skill", "Agent", "SkillTools", "UsageLog", "Runtime", "Limits", "Finding"}
BUILT_BY_USERS |= {"Case", "OpenAIModel", "AnthropicModel", "ScriptedModel", "Message"}
REFERENCE = (REPOSITORY / "docs" / "api.md").read_text()
# Their methods are a framework's own, which documents them.
OVERRIDING = {"SkillsMiddleware", "SkillsCapability", "SkillsCallback"}
MEMBER_TYPES = (types.FunctionType, property, classmethod)


def exported():
    modules = {name: importlib.import_module(name).__all__ for name in MODULES} | ADAPTERS
    for module, names in modules.items():
        for name in names:
            yield module, name, getattr(importlib.import_module(module), name)


def signature(function):
    parameters = [
        parameter.replace(annotation=parameter.empty, default=parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self" and not name.startswith("_")
    ]
    return str(inspect.Signature(parameters))


def methods(label, cls):
    for name in sorted(vars(cls)):
        if not name.startswith("_") and inspect.isroutine(method := getattr(cls, name)):
            yield f"{label}.{name}{signature(method)}"


def surface():
    for module, name, value in exported():
        is_called = inspect.isfunction(value) or name in BUILT_BY_USERS or module in ADAPTERS
        yield f"{module}.{name}{signature(value) if is_called else ''}"
        if inspect.isclass(value) and module not in ADAPTERS:
            yield from methods(f"{module}.{name}", value)
    yield f"settings: {' '.join(Options.__annotations__)}"
    yield f"request options: {' '.join(RequestOptions.__annotations__)}"
    yield f"subagent_run: {' '.join([*Delegation.model_fields, *ToolConfig.model_fields])}"
    yield f"usage: {' '.join(attrs.fields_dict(promptkit.Usage))}"
    for event in map(attrs.fields_dict, typing.get_args(Event)):
        yield f"{event.pop('type').default}: {' '.join(event)}"
    context = click.Context(cli)
    for name in cli.list_commands(context):
        parameters = cli.get_command(context, name).params
        flags = [flag for each in parameters for flag in each.opts + each.secondary_opts]
        yield f"promptkit {name}: {' '.join(flags)}"


def test_the_public_surface_is_the_pinned_one():
    assert list(surface()) == Path(__file__).with_name("public_api.txt").read_text().splitlines()


def test_the_reference_has_every_exported_name():
    assert [name for _, name, _ in exported() if f"`{name}" not in REFERENCE] == []


def test_every_field_in_the_reference_exists():
    classes = {name: value for _, name, value in exported()}
    rows = re.findall(r"^\| `(\w+)` \|(.*)", REFERENCE.partition("## Fields")[2], re.M)
    fields = [(name, field) for name, text in rows for field in re.findall(r"`(\w+)`", text)]
    assert fields
    assert [(name, field) for name, field in fields if not hasattr(classes[name], field)] == []


def test_every_public_name_and_member_has_a_docstring_of_its_own():
    lacking = []
    for _, name, value in exported():
        if inspect.isclass(value) or inspect.isfunction(value):
            own = vars(value) if inspect.isclass(value) and name not in OVERRIDING else {}
            documented = {name: value} | {
                f"{name}.{key}": getattr(value, key)
                for key, member in own.items()
                if not key.startswith("_") and isinstance(member, MEMBER_TYPES)
            }
            lacking += [label for label, each in documented.items() if not each.__doc__]
    assert lacking == []


def test_the_version_is_the_installed_one(cli):
    assert promptkit.__version__ in cli("--version").out
    assert promptkit.__version__ == importlib.metadata.version("promptkit-skills")


if __name__ == "__main__":
    print(*surface(), sep="\n")
