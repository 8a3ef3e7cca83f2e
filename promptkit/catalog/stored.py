"""Keep the slow steps of loading on disk, each under the content that it was made from."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from promptkit.assets.entries import Note
from promptkit.assets.parsing import ParsedFile
from promptkit.cache import DiskCache, code_digest
from promptkit.matching.profile import Profile
from promptkit.matching.tables import Tables


class Stored:
    """Three entries for one set of roots, so that an unchanged library skips the largest step."""

    def __init__(self, cache: DiskCache, owner: str) -> None:
        self._cache, self._key = cache, f"{owner} {code_digest()}"

    def read_parses(self) -> dict[str, ParsedFile]:
        arrays = self._cache.read(f"parses {self._key}")
        parses = _from_json(arrays["json"]) if arrays else {}
        return {
            content: ParsedFile(fields, body_start, key_lines, [Note(*note) for note in notes])
            for content, (fields, body_start, key_lines, notes) in parses.items()
        }

    def write_parses(self, parses: Mapping[str, ParsedFile]) -> None:
        self._cache.write(f"parses {self._key}", {"json": _to_json(parses)})

    def read_tables(self, made_from: list[str]) -> Tables | None:
        arrays = dict(self._cache.read(f"tables {self._key}") or {})
        is_current = arrays and _from_json(arrays.pop("json")) == made_from
        return Tables(**arrays) if is_current else None

    def write_tables(self, made_from: list[str], tables: Tables) -> None:
        self._cache.write(f"tables {self._key}", {"json": _to_json(made_from), **tables._asdict()})

    def read_profiles(self) -> dict[str, Profile]:
        arrays = self._cache.read(f"profiles {self._key}")
        if not arrays:
            return {}
        profiles, term_at, pair_at = {}, 0, 0
        for key, term_count, pair_count, spellings in _from_json(arrays["json"]):
            terms, pairs = (
                slice(term_at, term_at + term_count),
                slice(pair_at, pair_at + pair_count),
            )
            parts = arrays["terms"][terms], arrays["counts"][terms], arrays["pairs"][pairs]
            profiles[key] = Profile(*parts, spellings)
            term_at, pair_at = terms.stop, pairs.stop
        return profiles

    def write_profiles(self, profiles: Mapping[str, Profile]) -> None:
        sizes = [(key, len(p.terms), len(p.pairs), p.spellings) for key, p in profiles.items()]
        arrays = {
            part: np.concatenate([getattr(profile, part) for profile in profiles.values()])
            for part in ("terms", "counts", "pairs")
        }
        self._cache.write(f"profiles {self._key}", {"json": _to_json(sizes), **arrays})


def _to_json(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _from_json(array: NDArray[np.uint8]) -> Any:
    return json.loads(array.tobytes())
