"""Tell the files that no model may read: keys, credentials, and what is kept out of git."""

import os
import re
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from promptkit._base.files import FileProblem, read_bytes, read_text
from promptkit._base.lazy import regex

# In lower case, since many file systems open ".ENV" as ".env".
_SECRET_NAMES = GitIgnoreSpec.from_lines([
    ".env", ".env[._-]*", "*.env", ".envrc", ".dev.vars", "*.tfvars", "*.tfstate*",
    "*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx",
    "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "[._]netrc", ".npmrc", ".pypirc", ".pgpass",
    ".my.cnf", ".htpasswd", ".git-credentials", ".git", ".ssh", ".gnupg", ".aws", ".azure",
    ".kube", "**/.docker/config.json", "client_secret*.json",
    "!*.example", "!*.sample", "!*.template", "!example.env", "!sample.env",
])  # fmt: skip
# Code and prose that are about secrets have other endings.
_SECRET_DATA = regex(
    r"(?:^|/)\.?(?:secrets?|credentials)(?:/[^/.]+)?"
    r"(?:\.(?:json|ya?ml|toml|ini|cfg|conf|properties|txt|csv))?$"
)
# A page about keys has the opening line too, but no whole line of a key after it.
_PRIVATE_KEY = regex(
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn])++"
    r"(?:Proc-Type:|Version:|Comment:|[\w+/=-]{12,}+[\s\\])"
)
# Git ignores these because they can be made again, and not because they are private.
_BUILT_FOLDERS = {"build", "dist", "out", "target", "vendor", "node_modules", "venv", ".venv"}


class Secrets:
    """The secrets below one folder. It reads each `.gitignore` once, so make one for each use."""

    def __init__(self, root: Path, skill_file: str = "") -> None:
        self._root = root
        self._own = root / skill_file
        self._specs: dict[Path, GitIgnoreSpec] = {}
        # The project's .gitignore may lie above the folder, but not above its repository.
        self._above = []
        for folder in (root, *root.parents):
            if folder != root and str(folder) == os.path.expanduser("~"):
                break
            self._above.append(folder)
            if os.path.lexists(folder / ".git"):
                break

    def read(self, file: Path) -> str:
        """The text of a file below the folder. Raises FileProblem, as for any that is secret."""
        if self.is_secret(file) or _PRIVATE_KEY.search(text := read_text(file)):
            message = "not shown, since it looks like a secret or a .gitignore lists it."
            raise FileProblem("secret", message)
        return text

    def is_secret(self, file: Path) -> bool:
        """By its own name, and by that of the file that it leads to."""
        for path in {file, Path(os.path.realpath(file))}:
            if not path.is_relative_to(self._root):
                return True
            inner = path.relative_to(self._root)
            if has_secret_name(inner.as_posix()):
                return True
            if _BUILT_FOLDERS.isdisjoint(inner.parts[:-1]) and self.is_ignored(path):
                return True
        return False

    def is_ignored(self, path: Path) -> bool:
        """The nearest `.gitignore` that speaks of the path decides, as in git."""
        ending = "/" if os.path.isdir(path) else ""
        for folder in path.parents:
            if folder.is_relative_to(self._root) or folder in self._above:
                name = path.relative_to(folder).as_posix() + ending
                if (verdict := self._spec(folder).check_file(name).include) is not None:
                    return verdict
        return False

    def _spec(self, folder: Path) -> GitIgnoreSpec:
        if folder not in self._specs:
            spec = _read_gitignore(folder)
            # What ignores the whole folder, such as ".claude/", says nothing of any one file.
            if folder in self._own.parents:
                own = self._own.relative_to(folder).as_posix()
                if spec.match_file(f"{own}/" if self._own == self._root else own):
                    spec = GitIgnoreSpec([])
            self._specs[folder] = spec
        return self._specs[folder]


def has_secret_name(path: str) -> bool:
    return _SECRET_NAMES.match_file(path.lower()) or bool(_SECRET_DATA.search(path.lower()))


def _read_gitignore(folder: Path) -> GitIgnoreSpec:
    try:
        text = read_bytes(folder / ".gitignore").decode("utf-8-sig", "replace")
    except FileProblem:
        return GitIgnoreSpec([])
    spec = GitIgnoreSpec([])
    for line in text.splitlines():
        # One invalid pattern must not switch the others off.
        with suppress(ValueError, re.error):
            spec += GitIgnoreSpec.from_lines([line])
    return spec
