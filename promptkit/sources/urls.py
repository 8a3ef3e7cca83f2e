"""Recognise a source's URL, and name it without its secrets."""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from promptkit._base.disk_cache import digest
from promptkit._base.lazy import regex
from promptkit.errors import ConfigError

_START = regex(r"(?:[a-z][\w+.-]++::)*+[a-z][\w+.-]++://|git\+[^/\s]*[:@]", re.I)
# fsspec chains URLs, as in "zip://skills::s3://bucket/all.zip".
_CHAIN = regex(r"::(?=[a-z][\w+.-]*+(?:://|::))", re.I)
_PARTS = regex(r"([^:/]*+:/{1,2}|)([^/?#]*+)([^?#]*+)(?:\?([^#]*+))?(.*)", re.S)
_HOST = regex(r"\[[^\]]*+\](?::\d*+)?|[^:]*+(?::\d*+)?")
_IN_TEXT = regex(r"(?<![\w+.-])[\w+.-]++:/[^\s\"<>]*[^\s\"'<>:,.)]")
# The parameters that carry a credential, or that change whenever a URL is signed anew.
_SIGNING = regex(
    r"x-amz-.*|x-goog-.*|.*(?:token|key|keyid|secret|password|signature|credential|auth)"
    r"|expires|policy|key-pair-id|googleaccessid|sig|s[eptvr]|spr|sk\w+",
    re.I,
)
_SHORTEST_SECRET = 4


class _Url(NamedTuple):
    scheme: str
    login: str
    place: str
    query: str
    fragment: str
    is_garbled: bool = False

    @property
    def user(self) -> str:
        """Such as "git@". On the web, a token often stands where the user's name would."""
        is_plain = self.login and ":" not in self.login and "http" not in self.scheme.lower()
        return f"{self.login}@" if is_plain else ""


def _split(url: str) -> _Url:
    match = _PARTS.fullmatch(url)
    assert match
    scheme, authority, path, query, fragment = match.groups("")
    login, _, host = authority.rpartition("@")
    if "@" in path + query + fragment and not _HOST.fullmatch(host):
        # A password with a bare "/", "?" or "#" ends the host's part early.
        login, _, rest = url[len(scheme) :].rpartition("@")
        return _Url(scheme, login, rest.partition("?")[0], "", "", is_garbled=True)
    return _Url(scheme, login, host + path, query, fragment)


def _chain(url: str) -> list[_Url]:
    return [*map(_split, _CHAIN.split(url))]


def is_url(given: object) -> bool:
    return isinstance(given, str) and bool(_START.match(given))


def check_url(url: str) -> None:
    if any(part.is_garbled for part in _chain(url)):
        raise ConfigError(
            f'The URL "{shown(url)}" has a bad port, or a password with "/", "?" or "#" in it. '
            "Percent-encode the password."
        )
    if re.search(r"[\x00-\x1f\x7f]", url):
        raise ConfigError("A source's URL has a line break or a control character. Remove it.")


def shown(url: str) -> str:
    """The URL without its password, token or query."""
    return "::".join(f"{p.scheme}{p.user}{p.place}{p.fragment}" for p in _chain(url))


def stable_name(url: str) -> str:
    """Stays the same when credentials change, but tells "?tenant=a" from "?tenant=b"."""
    parts = _chain(url)
    pairs = [pair for part in parts for pair in parse_qsl(part.query, keep_blank_values=True)]
    kept = sorted(pair for pair in pairs if not _SIGNING.fullmatch(pair[0]))
    # Each user of a file server has a home of their own.
    kept += [("", p.login.partition(":")[0]) for p in parts if re.match("s?ftp|ssh", p.scheme)]
    return shown(url) + (f" {digest(ascii(kept).encode()).hex()}" if kept else "")


def redacted(text: str, url: str = "") -> str:
    """Someone else's message, without the secrets of this URL or of any that it quotes."""
    secrets = set()
    for part in _chain(url):
        user, _, password = part.login.partition(":")
        secrets |= {"" if part.user else part.login, password or ("" if part.user else user)}
        secrets |= {part.query, *(v for k, v in parse_qsl(part.query) if _SIGNING.fullmatch(k))}
    text = _IN_TEXT.sub(lambda found: shown(found[0]), text.replace(url, shown(url)))
    for secret in sorted({*secrets, *map(unquote, secrets)}, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return text
