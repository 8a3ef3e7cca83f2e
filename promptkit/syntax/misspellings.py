"""Tell which key an unknown one was meant to be, and whether a limit is lost by the slip."""

from collections.abc import Mapping
from functools import lru_cache

from promptkit.errors import nearest
from promptkit.syntax.condition_keys import is_prose
from promptkit.syntax.values import Entry, as_flag, as_text, canonical_key

# These resemble keys of ours, and are right where they come from.
_NO_MISSPELLINGS = {"mode", "modes", "models", "authors", "versions", "templates", "then"}
_NO_MISSPELLINGS |= {"disallowedtools", "toolset", "toolsets", "pools", "maths"}
# The keys that restrict, as a message spells them.
_LIMITS = (
    "when", "paths", "globs", "applyTo", "fileMatchPattern", "inclusion", "template", "tools",
    "allowedTools", "disallowedTools", "permission", "permissions", "disable-model-invocation",
    "user-invocable",
)  # fmt: skip
_SPELLINGS = {canonical_key(key): key for key in _LIMITS}
_WEIGHTY_KEYS = (*_SPELLINGS, "always", "alwaysapply", "metadata")


@lru_cache(maxsize=1024)
def meant_key(name: str, known: frozenset[str]) -> str | None:
    """The known key that a canonical one looks like a misspelling of."""
    from rapidfuzz.distance import OSA

    if name in known or name in _NO_MISSPELLINGS:
        return None
    # One slip is too large a share of a short key for it to count as near.
    for key in _WEIGHTY_KEYS:
        if key in known and OSA.distance(name, key, score_cutoff=1) == 1:
            return key
    # Another opening makes another word, as in "is-template" and "enable-model-invocation".
    alike = [key for key in sorted(known) if key not in _WEIGHTY_KEYS or key[0] == name[:1]]
    return nearest(name, alike, cutoff=0.85)


def lost_limit(entry: Entry, known: frozenset[str]) -> str | None:
    """The key that the entry misspells, if its value would restrict something under that key."""
    name, value = canonical_key(entry.key), entry.value
    meant = "template" if name == "templates" else meant_key(name, known)
    if meant == "metadata" and isinstance(value, Mapping):
        inner = known.intersection(map(canonical_key, value))
        return meant if inner & _SPELLINGS.keys() else None
    if meant not in _SPELLINGS:
        return None
    if meant == "when":
        restricts = not is_prose(value)
    elif meant == "template":
        restricts = as_flag(value) is True
    elif meant == "disablemodelinvocation":
        restricts = as_flag(value) is not False
    elif meant == "userinvocable":
        restricts = as_flag(value) is not True
    elif meant == "allowedtools":
        # On a skill, which has no `tools`, it only approves tools in advance.
        restricts = "tools" in known
    elif name == "path":
        # Many files say with this key where they lie.
        restricts = "*" in as_text(value)
    else:
        restricts = True
    return _SPELLINGS[meant] if restricts else None
