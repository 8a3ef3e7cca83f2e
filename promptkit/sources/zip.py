"""Read a zip file, as any system saves it, into a copy."""

import io
import stat
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from promptkit._base.disk_cache import digest
from promptkit._base.files import (
    MAX_FILE_BYTES,
    MAX_SOURCE_ENTRIES,
    FileProblem,
    check_size,
    decode,
    has_litter,
)
from promptkit.sources.mirror import MAX_LINK_BYTES, Copy, CopyWriter, Mirror
from promptkit.syntax.parser import parse_file
from promptkit.syntax.values import is_kebab_case

MAX_LISTING_BYTES = 8 * 1024 * 1024
_CHUNK_BYTES = 1024 * 1024
_ENCRYPTED, _UTF_8 = 0x1, 0x800
_OTHER_FORMATS = {
    b"\x1f\x8b": "a gzip file",
    b"Rar!": "a RAR file",
    b"7z\xbc\xaf": "a 7-Zip file",
    b"---": "plain text, which belongs in a SKILL.md",
    b"<": "a web page, so its download has failed",
    b"version https://git-lfs": "a Git LFS pointer",
    b"PK": "cut short or damaged",
}

Entries = list[tuple[str, zipfile.ZipInfo]]


class _BoundedReader(io.BufferedReader):
    """zipfile reads the list of entries in one call, and parses it all before it can be counted."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > MAX_LISTING_BYTES:
            check_size(entries=MAX_SOURCE_ENTRIES + 1)
        return super().read(size)


def unpack(path: str, mirror: Mirror, is_of_use: Callable[[str], bool] | None) -> Copy | None:
    """The archive's copy, or None if no entry `is_of_use`. Raises only FileProblem."""
    try:
        with _BoundedReader(io.FileIO(path)) as file, _opened(file) as archive:
            listed = [(_name(each), each) for each in archive.infolist()]
            listed = [(n, each) for n, each in listed if not has_litter(n) and not n.endswith("/")]
            if is_of_use and not any(is_of_use(name) for name, _ in listed):
                return None
            check_size(entries=len(listed), size=sum(each.file_size for _, each in listed))
            sums = [(name, each.CRC, each.file_size, _mode(each)) for name, each in listed]
            version = digest(ascii(sums).encode()).hex()
            if copy := mirror.open(version):
                return copy
            for name, entry in listed:
                _check_readable(name, entry)
            root = _skill_name(archive, listed) or Path(path).stem
            return mirror.make(root, partial(_fill, archive, listed, version))
    except FileProblem:
        raise
    except OSError as error:
        message = f"cannot be unpacked ({error.strerror or error}). Check the file and the disk."
        raise FileProblem("unreadable", message) from error
    except Exception as error:  # Damage surfaces as a dozen unrelated exception types.
        message = f"the archive is damaged ({str(error)[:200]}). Make or download it again."
        raise FileProblem("bad-archive", message) from error


def _opened(file: _BoundedReader) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(file)
    except zipfile.BadZipFile as error:
        file.seek(0)
        start = file.read(64).removeprefix(b"\xef\xbb\xbf").lstrip()
        known = (what for magic, what in _OTHER_FORMATS.items() if start.startswith(magic))
        what = next(known, "in an unknown format" if start else "empty")
        message = f"not a zip archive: it is {what}. Zip the folder again."
        raise FileProblem("bad-archive", message) from error


def _name(entry: zipfile.ZipInfo) -> str:
    # Finder stores accents apart from their letters, and PowerShell 5 writes backslashes.
    return unicodedata.normalize("NFC", _decoded(entry) or entry.filename).replace("\\", "/")


def _decoded(entry: zipfile.ZipInfo) -> str | None:
    """None for a name in the code page of the system that wrote it, which is not recorded."""
    if entry.flag_bits & _UTF_8 or entry.filename.isascii():
        return entry.filename
    extra = entry.extra
    try:
        while len(extra) >= 4:
            end = 4 + int.from_bytes(extra[2:4], "little")
            if extra.startswith(b"up"):  # Info-ZIP's Unicode path, after a version and a checksum
                return extra[9:end].decode()
            extra = extra[end:]
        # Finder writes UTF-8 without saying so.
        return entry.filename.encode("cp437").decode()
    except UnicodeError:
        return None


def _mode(entry: zipfile.ZipInfo) -> int:
    return entry.external_attr >> 16


def _check_readable(name: str, entry: zipfile.ZipInfo) -> None:
    if entry.flag_bits & _ENCRYPTED:
        raise FileProblem("bad-archive", "the archive has a password. Zip it again without one.")
    # zipfile sets no bound on the memory that the other methods take.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        method = zipfile.compressor_names.get(entry.compress_type, "an unknown method")  # type: ignore[attr-defined]
        message = f'"{name[:100]}" is compressed with {method}. Zip it again with Deflate.'
        raise FileProblem("bad-archive", message)


def _skill_name(archive: zipfile.ZipFile, listed: Entries) -> str | None:
    """A skill that was zipped without its folder gets one of its own name."""
    for name, entry in dict(listed).items():
        if name.lower().removeprefix("./") == "skill.md" and entry.file_size <= MAX_FILE_BYTES:
            try:
                text = decode(b"".join(_chunks(archive, entry)))
                given: str = parse_file(text, "skill").fields.get("name", "")
            except FileProblem:
                return None
            return given if is_kebab_case(given) else None
    return None


def _fill(archive: zipfile.ZipFile, listed: Entries, version: str, writer: CopyWriter) -> str:
    latest = dict(listed)
    for name, entry in listed:
        if latest[name] is not entry:
            writer.note(name, "the archive has this file twice, and the later one is used.")
        elif stat.S_ISLNK(_mode(entry)):
            with archive.open(entry) as link:
                writer.link(name, link.read(MAX_LINK_BYTES))
        elif not stat.S_ISDIR(_mode(entry)):
            if _decoded(entry) is None:
                writer.note(name, "its name is not UTF-8, and may be misread. Zip it as UTF-8.")
            writer.add(
                name, _chunks(archive, entry), is_executable=bool(_mode(entry) & stat.S_IXUSR)
            )
    return version


def _chunks(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    with archive.open(entry) as file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
