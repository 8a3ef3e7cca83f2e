"""A bucket, a web address or anything else that fsspec can read, as a source."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from promptkit._base.files import FileProblem, check_size, has_litter, read_text
from promptkit.errors import ConfigError, needs_extra
from promptkit.sources.mirror import Copy, CopyWriter, safe_name
from promptkit.sources.origins import Origin
from promptkit.sources.remote import Remote
from promptkit.sources.walk import is_archive
from promptkit.syntax.parser import parse_file

_BATCH = 32
_CHUNK_BYTES = 1024 * 1024
# What each file system calls the things that change with a file.
_MARKS = {"etag", "md5hash", "content-md5", "generation", "sha", "blob_id", "oid", "crc"}
_MARKS |= {"mtime", "lastmodified", "last_modified", "last-modified", "modify", "updated"}
# These list all that is below a prefix at once, where a walk would take a request for each folder.
_FLAT = {"s3", "gs", "abfs"}


class _File(NamedTuple):
    path: str
    size: int | None
    # Empty if the file system cannot say when the file has changed.
    mark: str
    is_link: bool = False


class FileSystem(Remote):
    def check(self) -> None:
        protocols = re.findall(r"(?:^|::)([\w+.-]+)(?=:[:/])", self.url.lower())
        if {"s3", "s3a"}.intersection(protocols):
            with needs_extra("s3"):
                import s3fs  # noqa: F401
        with needs_extra("fsspec"):
            import fsspec
        for protocol in protocols:
            try:
                fsspec.get_filesystem_class(protocol)
            except ImportError as error:
                missing = getattr(error.__cause__, "name", None)
                command = f" Run: pip install {missing.partition('.')[0]}" if missing else ""
                raise ConfigError(f"{self.name}: {str(error).rstrip('.')}.{command}") from None
            except ValueError:
                raise ConfigError(
                    f'{self.name}: fsspec knows no "{protocol}". For a repository, write git+URL.'
                ) from None

    def locate(self, copy: Copy) -> tuple[Origin, Path]:
        file = copy.details["file"] or ""
        folder = self.name.rpartition("/")[0] if file else self.name.rstrip("/")
        origin = Origin(self.key, self.name, f"{folder}/", copy, is_remote=True)
        return origin, copy.root / file

    def download(self, current: Copy | None) -> Copy:
        import fsspec

        # A new one each time, since an old one remembers its listings and does not survive a fork.
        system, path = fsspec.url_to_fs(self.url, skip_instance_cache=True, **_web(self.url))
        try:
            info = system.info(path)
        except FileNotFoundError as error:
            # fsspec says this of every failure on the web.
            if error.__cause__ and not isinstance(error.__cause__, FileNotFoundError):
                raise error.__cause__ from None
            raise ConfigError(
                "nothing is there. Check the URL, and that you may read it."
            ) from None
        *_, above, name = ["", *unquote(self.name.partition("::")[0]).rstrip("/").split("/")]
        is_folder = info["type"] == "directory"
        files = _listed(system, path) if is_folder else {safe_name(name[-60:]): _file(path, info)}
        check_size(entries=len(files), size=sum(file.size or 0 for file in files.values()))
        marks = {name: file.mark for name, file in files.items()}
        if current and all(marks.values()) and current.details["marks"] == marks:
            return current

        def fill(writer: CopyWriter) -> str:
            sums = {name: "link" for name, file in files.items() if file.is_link}
            for link in sums:
                writer.link(link, b".absent")  # Where it leads is unknown, so it is reported.
            contents: Iterable[tuple[str, bytes]]
            if is_folder:
                contents = _contents(system, files, current)
            else:
                contents = [_single(system, name, file) for name, file in files.items()]
            for inner, data in contents:
                writer.add(inner, [data], is_executable=data.startswith(b"#!"))
                sums[inner] = sha256(data).hexdigest()
            writer.details = {"file": None if is_folder else next(iter(sums)), "marks": marks}
            # Named by its contents, so that every replica has the same paths in its prompts.
            return sha256(ascii(sorted(sums.items())).encode()).hexdigest()[:32]

        copy = self.mirror.make(name if is_folder else above, fill)
        if current and current.version == copy.version:
            copy = current
        if current and not is_folder and _fault(copy) and not _fault(current):
            raise ConfigError(f"it gave a file that cannot be loaded: {_fault(copy)}")
        copy.details["marks"] = marks
        return copy


def _web(url: str) -> dict[str, Any]:
    """Options for a URL's web protocols, whose client would otherwise ignore `http_proxy`."""
    import fsspec

    options = {}
    for protocol in re.findall(r"(?:^|::)(https?)://", url):
        configured = fsspec.config.conf.get(protocol, {}).get("client_kwargs", {})
        options[protocol] = {"client_kwargs": {"trust_env": True, **configured}}
    return options


def _fault(copy: Copy) -> str:
    """Why a download of one file cannot be loaded. An archive is checked when it is opened."""
    name = copy.details["file"]
    try:
        if name and not is_archive(name):
            parse_file(read_text(copy.root / name), "skill")
    except FileProblem as problem:
        return str(problem)
    return ""


def _file(path: str, info: dict[str, Any]) -> _File:
    marks = sorted(f"{key}={value}" for key, value in info.items() if key.lower() in _MARKS)
    return _File(path, info.get("size"), f"{info.get('size')} {marks}" if marks else "")


def _listed(system: Any, folder: str) -> dict[str, _File]:
    protocols = [system.protocol] if isinstance(system.protocol, str) else system.protocol
    is_flat = not _FLAT.isdisjoint(protocols)
    found = system.find(folder, detail=True) if is_flat else _walked(system, folder)
    files = {}
    for path, info in sorted(found.items()):
        name = path.lstrip("/").removeprefix(folder.strip("/")).lstrip("/")
        # Consoles and sync tools make an empty object for each folder.
        if name and info["type"] != "directory" and not name.endswith("/") and not has_litter(name):
            is_plain = info["type"] == "file"
            files[name] = _file(path, info) if is_plain else _File(path, 0, "link", is_link=True)
    folders = {posixpath.dirname(name) for name in files}
    return {name: file for name, file in files.items() if file.size or name not in folders}


def _walked(system: Any, top: str) -> dict[str, Any]:
    """fsspec's own walk leaves out a folder that it cannot list, and never stops early."""
    found: dict[str, Any] = {}
    folders = [top]
    while folders:
        for info in system.ls(folder := folders.pop(), detail=True):
            path = info["name"].rstrip("/")
            is_new = path not in found and path.strip("/") != folder.strip("/")
            if is_new and not has_litter(posixpath.basename(path)):
                found[path] = info | ({"type": "link"} if info.get("islink") else {})
                if found[path]["type"] == "directory":
                    folders.append(path)
        check_size(entries=len(found))
    return found


def _contents(
    system: Any, files: dict[str, _File], current: Copy | None
) -> Iterator[tuple[str, bytes]]:
    changed = []
    for name, file in files.items():
        if file.is_link:
            continue
        is_same = current and file.mark and current.details["marks"].get(name) == file.mark
        if current and is_same and name in current.sizes:
            yield name, (current.root / name).read_bytes()
        elif file.size is None:
            yield name, _read(system, file.path)
        else:
            changed.append(name)
    for start in range(0, len(changed), _BATCH):
        names = changed[start : start + _BATCH]
        # Unlike `cat`, this takes no name for a pattern. Object stores run a batch at once.
        ends = [None] * len(names)
        results = system.cat_ranges([files[name].path for name in names], ends, ends)
        for name, data in zip(names, results, strict=True):
            if isinstance(data, BaseException):
                raise data
            yield name, data


def _single(system: Any, name: str, file: _File) -> tuple[str, bytes]:
    data = _read(system, file.path)
    if re.match(rb"\s*<(?:!doctype html|html)", data[:1000], re.I):
        raise ConfigError(
            "it is a web page. Name a zip or a raw SKILL.md, or write git+URL for a repository."
        )
    is_unnamed_zip = data.startswith(b"PK\x03\x04") and not is_archive(name)
    return f"{name}.zip" if is_unnamed_zip else name, data


def _read(system: Any, path: str) -> bytes:
    data = bytearray()
    # A web server need not serve ranges, so its file is read as one stream.
    options = {"block_size": 0} if path.startswith(("http://", "https://")) else {}
    with system.open(path, "rb", **options) as file:
        while chunk := file.read(_CHUNK_BYTES):
            data += chunk
            check_size(size=len(data))
    return bytes(data)
