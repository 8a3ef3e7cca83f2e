"""Load what `eval --answers --against` names: a prompt's file, a folder, or a git ref."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from attrs import evolve

from promptkit._base.files import FileProblem, read_text
from promptkit.answers.arms import Arm, plain_prompt, selected
from promptkit.cli.flags import Flags
from promptkit.cli.loading import load_kit
from promptkit.cli.terminal import note
from promptkit.discovery import discover_arguments
from promptkit.errors import ConfigError
from promptkit.kit import Kit, engine_of
from promptkit.trust import Boundary, Trust

_SIGNS_OF_A_PROJECT = ("pyproject.toml", "skills", ".claude", ".agents")


@contextmanager
def arm_against(other: str, flags: Flags, kit: Kit, system: str) -> Iterator[Arm]:
    """A path wins over a ref of the same name. A ref's files last as long as the block."""
    path = Path(other).expanduser()
    if path.is_file():
        try:
            prompt = read_text(path)
        except FileProblem as problem:
            raise ConfigError(f"{other}: {problem}") from problem
        yield plain_prompt(prompt.strip(), system)
    # An empty name, as from a variable that is not set, would be this very folder.
    elif other and path.is_dir():
        yield selected(_with_skills(_of_folder(path, flags, kit), other), system)
    else:
        with TemporaryDirectory(prefix="promptkit-") as scratch:
            yield selected(_with_skills(_of_ref(other, flags, Path(scratch)), other), system)


def _with_skills(kit: Kit, other: str) -> Kit:
    if not (kit.skills or kit.agents):
        raise ConfigError(f"{other} has no skills. To compare with a prompt, name its file.")
    return kit


def _of_folder(folder: Path, flags: Flags, kit: Kit) -> Kit:
    """A project has its own settings. A folder of skills gets those of this project."""
    if not any((folder / name).exists() for name in _SIGNS_OF_A_PROJECT):
        return load_kit(evolve(flags, skills=[str(folder)]), starter=False)
    allowed = flags.settings.get("allow_sources", ())
    trust = Trust(Boundary.around(folder, allowed), allowed, list(flags.settings))
    # Without a search upwards, which would add the skills of the repository around it.
    found = discover_arguments(folder, enable_user=flags.user, trust=trust)
    for message in trust.skipped:
        note(message)
    found["judge"] = engine_of(kit).settings.judge
    return Kit.load(**found | flags.settings)


def _of_ref(ref: str, flags: Flags, scratch: Path) -> Kit:
    """The repository as it was, with its settings. Its index and its files are not touched."""
    try:
        top = Path(_git("rev-parse", "--show-toplevel"))
        tree = _git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{tree}}")
    except ConfigError as error:
        message = f'--against takes a file, a folder or a git ref, and "{ref}" is none. {error}'
        raise ConfigError(message) from error
    copy, index = scratch / "files", str(scratch / "index")
    with chdir(top):
        _git("read-tree", "--no-sparse-checkout", tree, GIT_INDEX_FILE=index)
        _git("checkout-index", "--all", f"--prefix={copy.as_posix()}/", GIT_INDEX_FILE=index)
    here = copy / Path.cwd().resolve().relative_to(top)
    # The mark ends the search for the project's files where the repository's own would.
    for folder in (copy / ".git", here):
        folder.mkdir(parents=True, exist_ok=True)
    skills = [_moved(source, top, copy) for source in flags.skills]
    agents = [_moved(source, top, copy) for source in flags.agents]
    with chdir(here):
        return load_kit(evolve(flags, skills=skills, agents=agents), starter=False)


def _moved(source: str, top: Path, copy: Path) -> str:
    """A path into the repository, as the same path into its copy. A URL stays as it is."""
    path = Path(source).expanduser().resolve()
    if not path.exists():
        return source
    if path.is_relative_to(top):
        return str(copy / path.relative_to(top))
    note(f"{source} is outside the repository, so both sides have it as it is now.")
    return str(path)


def _git(*arguments: str, **variables: str) -> str:
    # Large files are not fetched, and the repository's hooks do not run.
    environment = os.environ | variables | {"GIT_LFS_SKIP_SMUDGE": "1"}
    git = ["git", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}"]
    try:
        ran = subprocess.run([*git, *arguments], capture_output=True, env=environment, check=False)
    except FileNotFoundError as error:
        raise ConfigError("git is not installed.") from error
    if ran.returncode:
        raise ConfigError(f"git says: {ran.stderr.decode(errors='replace').strip()[:200]}")
    return os.fsdecode(ran.stdout).strip()
