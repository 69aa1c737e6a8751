"""A body's checksums. Clients verify them, so one that no longer fits is renewed or has to go."""

import hashlib
import re
import struct
from base64 import b64encode
from collections.abc import Iterable
from io import BytesIO
from zlib import crc32

from cassette.http.messages import REDACTED, HeaderPairs
from cassette.values.regexes import lazy_regex

_ALGORITHMS = ("crc32", "crc32c", "crc64nvme", "md5", "sha1", "sha256", "sha512")
CHECKSUM_HEADERS = frozenset(
    {
        "content-digest",
        "content-md5",
        "digest",
        "docker-content-digest",
        "repr-digest",
        "x-amz-crc32",
        "x-goog-hash",
        "x-ms-blob-content-md5",
        "x-ms-content-crc64",
        *(f"x-amz-checksum-{algorithm}" for algorithm in _ALGORITHMS),
        *(f"x-checksum-{algorithm}" for algorithm in _ALGORITHMS),
    }
)
# Those that the standard library can work out, as a header's name or value spells them.
_COMPUTABLE = re.compile(r"\b(crc32|md5|sha-?(?:1|256|512))\b", re.I)
_ZIP_START = b"PK\x03\x04"
# A member's CRC: in its own header, in the archive's directory, and after its data.
_ZIP_CRC = lazy_regex(rb"(PK\x03\x04.{10}|PK\x01\x02.{12}|PK\x07\x08)(.{4})", re.DOTALL)
_ZIP_HEADER = struct.Struct("<26xHH")


def without_checksums(headers: HeaderPairs) -> HeaderPairs:
    """The headers for a body that we have changed."""
    return tuple([pair for pair in headers if pair[0] not in CHECKSUM_HEADERS])


def checksums_in(headers: Iterable[tuple[str, str]]) -> HeaderPairs:
    return tuple([pair for pair in headers if pair[0] in CHECKSUM_HEADERS])


def renewed_etag(etag: str, old: bytes, new: bytes) -> str:
    """An ETag for a changed body. S3's is the body's MD5, which some clients check and all need."""
    was, now = (hashlib.md5(body, usedforsecurity=False).hexdigest() for body in (old, new))
    return etag.replace(was, now)


def for_changed_body(headers: HeaderPairs, old: bytes, new: bytes) -> HeaderPairs:
    renewed = []
    for name, value in without_checksums(headers):
        if name == "etag":
            value = renewed_etag(value, old, new)
        renewed.append((name, value))
    return tuple(renewed)


def with_renewed_crcs(old: bytes, new: bytes) -> bytes:
    """A body that was changed in place. If it is a zip, its uncompressed members open again."""
    if not old.startswith(_ZIP_START):
        return new
    import zipfile

    renewed = {}
    end = 0
    try:
        members = zipfile.ZipFile(BytesIO(old)).infolist()
        for member in sorted(members, key=lambda member: member.header_offset):
            # Members that overlap would have the same bytes read again and again.
            if member.compress_type != zipfile.ZIP_STORED or member.header_offset < end:
                continue
            name_and_extra = _ZIP_HEADER.unpack_from(old, member.header_offset)
            start = member.header_offset + _ZIP_HEADER.size + sum(name_and_extra)
            end = start + member.compress_size
            if new[start:end] != old[start:end]:
                renewed[struct.pack("<I", member.CRC)] = struct.pack("<I", crc32(new[start:end]))
    except (zipfile.BadZipFile, NotImplementedError, OverflowError, ValueError, struct.error):
        return new
    return _ZIP_CRC.sub(lambda found: found[1] + renewed.get(found[2], found[2]), new)


def without_wrong_checksums(headers: HeaderPairs, body: bytes) -> HeaderPairs:
    """The headers for a stored body, which `scrub`, a person or another tool may have changed."""
    return tuple([pair for pair in headers if not _is_wrong(*pair, body)])


def _is_wrong(name: str, value: str, body: bytes) -> bool:
    if name not in CHECKSUM_HEADERS:
        return False
    if value == REDACTED:
        return True
    named = _COMPUTABLE.search(f"{name} {value}")
    if named is None:
        return False
    algorithm = named[1].lower().replace("-", "")
    if algorithm == "crc32":
        digest = crc32(body).to_bytes(4)
    else:
        digest = hashlib.new(algorithm, body, usedforsecurity=False).digest()
    in_base64 = b64encode(digest).decode().rstrip("=") in value
    return not (in_base64 or digest.hex() in value.lower() or value == str(int.from_bytes(digest)))
