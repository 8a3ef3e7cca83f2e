"""`promptkit split`."""

import re
import shlex
from pathlib import Path

import click

from promptkit._base.files import FileProblem, read_text
from promptkit.authoring.split import Part, split_prompt
from promptkit.authoring.split_files import Plan, add_settings, plan_files, write_skills
from promptkit.cli.terminal import print_table, say, text_argument
from promptkit.errors import ConfigError, short_path
from promptkit.rendering.budget import estimate_tokens
from promptkit.trust import Boundary, Trust

_PLACEHOLDER = re.compile(r"\{\{? ?([^\W\d]\w*+) ?\}")
_NEXT_STEPS = """
Next{where}:
  1. Read each description, and put it in your users' words. Then: promptkit lint
  2. Turn on embeddings: install the extra "semantic", and set semantic = true.
  3. Label real requests: promptkit teach requests.txt --judge MODEL
  4. Test routing and answers: promptkit eval
     promptkit eval --answers --model MODEL --against {prompt}
  5. See whether the bill falls: promptkit cost"""


@click.command("split")
@click.argument("prompt", type=click.Path(dir_okay=False, allow_dash=True))
@click.argument("project", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--always", multiple=True, metavar="TITLE", help="Send this section every time.")
@click.option("--topic", multiple=True, metavar="TITLE", help="Make this section a skill.")
@click.option("--dry-run", is_flag=True, help="Show the skills, and write nothing.")
def split_command(
    prompt: str, project: Path, always: tuple[str, ...], topic: tuple[str, ...], dry_run: bool
) -> None:
    """Turn the sections of PROMPT into skills in PROJECT. Nothing is overwritten."""
    try:
        text = text_argument(prompt) if prompt == "-" else read_text(prompt)
    except FileProblem as problem:
        raise ConfigError(f"{prompt}: {problem}") from problem
    general, topics = split_prompt(text, always, topic)
    # Checking the setting "semantic" would need that extra.
    trust = Trust(Boundary.around(project), replaced=("semantic",))
    plan = plan_files(general, topics, project, trust)
    if dry_run:
        _print_plan(plan, general, text)
        return
    # All is written before anything is printed, since a pipe's reader may end the command early.
    write_skills(plan)
    has_set = bool(plan.settings) and add_settings(project, plan.settings)
    _print_plan(plan, general, text)
    say(f"\nWrote {len(plan.skills)} skills to {short_path(plan.folder)}.")
    if has_set:
        say(f"Set {' and '.join(plan.settings)} in {project / 'pyproject.toml'}.")
    elif plan.settings:
        say(f"Put {' and '.join(plan.settings)} under [tool.promptkit] in your pyproject.toml.")
    if plan.tokens > plan.budget:
        say(f"The library is over the budget of {plan.budget:,} tokens, so no fallback was set.")
    is_here = project.resolve() == Path.cwd().resolve()
    original = prompt if is_here else str(Path(prompt).absolute())
    original = "PROMPT.md" if prompt == "-" else shlex.quote(original)
    say(_NEXT_STEPS.format(where="" if is_here else f", in {project}", prompt=original))


def _print_plan(plan: Plan, general: Part, text: str) -> None:
    always_sent = f"Always sent: {', '.join(['the opening', *general.headings])}"
    rows = [
        (s.name, f"{estimate_tokens(s.instructions):,}", always_sent if s.always else s.description)
        for s in plan.skills
    ]
    print_table(["Skill", "Tokens", "Description"], rows)
    say()
    if not general.headings:
        say("No section on role, tone or safety was found. Only English titles are recognised.")
        say("So only the opening is always sent." if general.text else "So nothing is always sent.")
    say('If another section must reach every request, give its skill "always: true".')
    if any("…" in skill.description for skill in plan.skills):
        say('Descriptions have "…" for figures, which could go stale. The bodies are complete.')
    if names := [*dict.fromkeys(_PLACEHOLDER.findall(text))]:
        say(
            f"These look like placeholders, and stay as text: {', '.join(names[:10])}. To fill one "
            'in from the context, write {{ name }} and give its skill "template: true".'
        )
