"""Content encodings, with a bound on what comes out of one."""

import zlib
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Protocol

from msgspec.structs import replace

from cassette import limits
from cassette.errors import CassetteError
from cassette.http.messages import Request
from cassette.values.regexes import lazy_regex

# zlib writes gzip's header and trailer when 16 is added to the window size.
_GZIP_WBITS = zlib.MAX_WBITS + 16
_INPUT_BYTES = 64 * 1024
# The default, 11, takes two seconds for a megabyte.
_BROTLI_QUALITY = 5
_RANGE_FROM_START = lazy_regex(r"bytes 0-(\d{1,20})/(\d{1,20})")


class Decoder:
    """Undoes a known `content-encoding` piece by piece, up to `most` bytes in all."""

    def __init__(self, encoding: str, most: int) -> None:
        self._layers = [_Layer(name, most) for name in reversed(encoding_names(encoding))]

    @property
    def finished(self) -> bool:
        return all(layer.finished for layer in self._layers)

    def feed(self, data: bytes) -> bytes:
        """Raises ValueError if the encoding does not describe the data."""
        for layer in self._layers:
            data = layer.feed(data)
        return data


def decompress(data: bytes, encoding: str) -> bytes | None:
    """Undo a `content-encoding`; None if it is unknown, or does not describe these bytes."""
    if not is_known(encoding):
        return None
    decoder = Decoder(encoding, limits.DECOMPRESSED_BYTES)
    try:
        plain = decoder.feed(data)
    except ValueError:
        return None
    return plain if decoder.finished or not data else None


def decompressed(request: Request) -> Request:
    """The request with a plain body; as it is, if its encoding cannot be undone."""
    encoding = request.headers.get("content-encoding")
    if not encoding:
        return request
    plain = decompress(request.body, encoding)
    if plain is None:
        return request
    headers = {name: v for name, v in request.headers.items() if name != "content-encoding"}
    return replace(request, headers=headers, body=plain)


def compress(data: bytes, encoding: str) -> bytes:
    """Apply a `content-encoding`."""
    for name in encoding_names(encoding):
        if name.endswith("gzip"):
            data = zlib.compress(data, wbits=_GZIP_WBITS)
        elif name == "deflate":
            data = zlib.compress(data)
        elif name == "br":
            data = import_module("brotli").compress(data, quality=_BROTLI_QUALITY)
        elif name == "zstd":
            data = _zstd_module().compress(data)
    return data


def compressed_pieces(pieces: tuple[bytes, ...], encoding: str, *, ends: bool) -> tuple[bytes, ...]:
    """Apply a `content-encoding` so that each piece can be decoded as soon as it has come."""
    for name in encoding_names(encoding):
        flushed, finish = _piecewise_compressor(name)
        *earlier, last = map(flushed, pieces)
        pieces = (*earlier, last + finish() if ends else last)
    return pieces


def _piecewise_compressor(name: str) -> tuple[Callable[[bytes], bytes], Callable[[], bytes]]:
    """What compresses one piece, and what gives the bytes that end the stream."""
    if name == "br":
        brotli = import_module("brotli").Compressor(quality=_BROTLI_QUALITY)
        return lambda piece: brotli.process(piece) + brotli.flush(), brotli.finish
    if name == "zstd":
        zstd = _zstd_module().ZstdCompressor()
        return lambda piece: zstd.compress(piece, zstd.FLUSH_BLOCK), zstd.flush
    packer = zlib.compressobj(wbits=zlib.MAX_WBITS if name == "deflate" else _GZIP_WBITS)
    return lambda piece: packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH), packer.flush


def gzip_label(data: bytes) -> bytes:
    """The file name and the comment in a gzip's header, a line each. Empty for any other data."""
    if len(data) < 10 or not data.startswith(b"\x1f\x8b"):
        return b""
    # RFC 1952: flags announce extra bytes of a stated length, and then the two texts.
    flags = data[3]
    start = 12 + int.from_bytes(data[10:12], "little") if flags & 0x04 else 10
    count = (flags & 0x18).bit_count()
    return b"\n".join(data[start:].split(b"\0", count)[:count])


def is_part(status: int, content_range: str) -> bool:
    """Whether a body is less than its whole file. A part of an encoded one cannot be decoded."""
    if status != 206:
        return False
    from_start = _RANGE_FROM_START.fullmatch(content_range)
    return from_start is None or int(from_start[1]) + 1 != int(from_start[2])


def is_known(encoding: str) -> bool:
    return all(name in _DECODERS for name in encoding_names(encoding))


def encoding_names(encoding: str) -> list[str]:
    return [name for name in encoding.lower().replace(",", " ").split() if name != "identity"]


class _Decompressor(Protocol):
    """zlib's interface, for one member of a compressed stream."""

    @property
    def eof(self) -> bool: ...

    @property
    def unused_data(self) -> bytes: ...

    def decompress(self, data: bytes, most: int, /) -> bytes: ...


class _Layer:
    """One encoding of a body, which may hold several members in a row."""

    def __init__(self, name: str, most: int) -> None:
        self.finished = False
        self._name = name
        self._most = most
        self._size = 0
        self._member: _Decompressor | None = None

    def feed(self, data: bytes) -> bytes:
        pieces = []
        # Each member's end copies the rest of its input, so that is kept short.
        for start in range(0, len(data), _INPUT_BYTES):
            rest = data[start : start + _INPUT_BYTES]
            while rest:
                piece, rest = self._decompress(rest)
                pieces.append(piece)
        return b"".join(pieces)

    def _decompress(self, data: bytes) -> tuple[bytes, bytes]:
        """What the current member gives for the data, and the data that follows that member."""
        if self.finished:
            data = data.lstrip(b"\0")  # padding
            if not data:
                return b"", b""
        if self._member is None or self.finished:
            self._member = _DECODERS[self._name](data[0])
        try:
            piece = self._member.decompress(data, self._most - self._size + 1)
        except Exception as error:  # each library has an error type of its own
            raise ValueError(f"this is no {self._name} data") from error
        self._size += len(piece)
        if self._size > self._most:
            limit = self._most // limits.MB
            raise CassetteError(f"{self._name} data expands past the limit of {limit} MB")
        self.finished = self._member.eof
        return piece, self._member.unused_data


def _gzip(first_byte: int) -> _Decompressor:
    return zlib.decompressobj(_GZIP_WBITS)


def _deflate(first_byte: int) -> _Decompressor:
    # Servers send it both with zlib's header, whose low bits are 8, and without.
    has_header = first_byte & 0x0F == 8
    return zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)


class _Brotli:
    unused_data = b""

    def __init__(self, first_byte: int) -> None:
        self._decoder = import_module("brotli").Decompressor()

    @property
    def eof(self) -> bool:
        return bool(self._decoder.is_finished())

    def decompress(self, data: bytes, most: int, /) -> bytes:
        return bytes(self._decoder.process(data, output_buffer_limit=most))


def _zstd(first_byte: int) -> _Decompressor:
    decompressor: _Decompressor = _zstd_module().ZstdDecompressor()
    return decompressor


@cache
def _zstd_module() -> ModuleType:
    return import_module("compression.zstd" if find_spec("compression") else "backports.zstd")


_DECODERS: dict[str, Callable[[int], _Decompressor]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _Brotli,
    "zstd": _zstd,
}
