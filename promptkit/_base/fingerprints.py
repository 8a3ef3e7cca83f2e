"""Tell one version of the code from another, so that no cache entry outlives what shaped it.

Every start pays for this, so it imports neither the packages nor `importlib.metadata`.
"""

import os
import sys
import unicodedata
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from importlib.util import find_spec

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
# A distribution's name, where it is not its module's.
_DISTRIBUTIONS = {"Stemmer": "pystemmer", "yaml": "pyyaml"}


@cache
def own_code(*places: str) -> str:
    """Of these files of promptkit's, and of the files directly in these folders."""
    total = sha256()
    for place in places:
        for path in _files(os.path.join(_PACKAGE, place)):
            with open(path, "rb", buffering=0) as file:
                total.update(file.read())
    return total.hexdigest()[:32]


@cache
def installed(*modules: str) -> str:
    """Of Python with its Unicode tables, and of the version and the build of each module."""
    python = sys.version, sys.byteorder, unicodedata.unidata_version
    return sha256(ascii([python, *map(_build_of, modules)]).encode()).hexdigest()[:32]


def _build_of(module: str) -> list[object]:
    try:
        spec = find_spec(module)
    except (ImportError, ValueError):
        spec = None
    if not (spec and spec.origin):
        return []
    place = os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin
    prefix = _DISTRIBUTIONS.get(module, module)
    versions = [name for name in _distributions(os.path.dirname(place)) if name.startswith(prefix)]
    # In whole seconds, which is all that a container's layer keeps.
    builds = [(each.st_size, int(each.st_mtime)) for each in map(os.stat, _files(place))]
    return [spec.origin, *versions, *builds]


@cache
def _distributions(folder: str) -> list[str]:
    """The names of their records, which hold their versions."""
    try:
        return sorted(name.lower() for name in os.listdir(folder) if name.endswith("-info"))
    except OSError:
        return []


def _files(place: str) -> Iterator[str]:
    if os.path.isdir(place):
        with os.scandir(place) as entries:
            yield from sorted(entry.path for entry in entries if entry.is_file())
    elif os.path.isfile(place):
        yield place
