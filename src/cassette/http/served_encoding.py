"""Which content encoding a client gets a body in, given that a `Response` holds it plain."""

import re

from msgspec.structs import replace

from cassette.http.compression import (
    compress,
    compressed_pieces,
    decompress,
    encoding_names,
    is_known,
)
from cassette.http.messages import HeaderPairs, Packed, Request, Response
from cassette.values.regexes import lazy_regex

# On a tape, the encoding that a body is served in, although it is plain in a `Response`.
SERVED_AS = "x-cassette-encoding"
# It follows the encoding there if the client had offered that.
_ASKED = "; asked"
# These hand a body on as it comes, whatever they were told to offer.
_BARE_CLIENTS = lazy_regex(r"(?:curl|wget|python-urllib)/", re.I)
# Go's and OkHttp's own offer is gzip alone, and the SDKs on top of them name their language.
_GZIP_ONLY_LIBRARIES = lazy_regex(r"\bgo\b|okhttp|\w/java\b", re.I)


def with_noted_encoding(head: Response, encoding: str, request: Request) -> Response:
    """The head of a body whose `encoding` is undone, with a note of that if the program needs it.

    An encoding that was not offered belongs to a file that is fetched, as from S3.
    """
    if not _offers(request, encoding):
        note = encoding if request.method == "GET" else ""
    else:
        note = "" if _decodes_by_header(request) else encoding + _ASKED
    return replace(head, headers=(*head.headers, (SERVED_AS, note))) if note else head


def is_unasked(head: Response) -> bool:
    """Whether the head notes an encoding that its client had not offered."""
    note = head.header(SERVED_AS)
    return bool(note) and not note.endswith(_ASKED)


def _offers(request: Request, encoding: str) -> bool:
    offered = set(re.findall(r"[\w*-]+", request.headers.get("accept-encoding", "").lower()))
    return "*" in offered or offered.issuperset(encoding_names(encoding))


def _decodes_by_header(request: Request) -> bool:
    """Whether the offer is an HTTP library's own, whose program sees only the decoded body.

    Such a client is spared the compression. To take one for any other costs only time.
    """
    headers = request.headers
    agent = headers.get("user-agent", "")
    if not agent or _BARE_CLIENTS.match(agent):
        return False
    if "," in headers.get("accept-encoding", ""):
        return "accept" in headers
    return _GZIP_ONLY_LIBRARIES.search(agent) is not None


def packed_form(response: Response) -> Packed | None:
    """The file as the server sent it, unless the body has been masked or changed since."""
    packed = response.packed
    if packed and decompress(packed.body, response.header(SERVED_AS)) == response.body:
        return packed
    return None


def as_stored(response: Response) -> Response:
    """The response with the server's own bytes and their headers, if it has them."""
    packed = packed_form(response)
    if packed is None:
        return response
    headers = (*response.headers, ("content-encoding", response.header(SERVED_AS)))
    return replace(response, headers=headers + packed.checksums, chunks=(packed.body,), packed=None)


def served_headers(head: Response, checksums: HeaderPairs = ()) -> HeaderPairs:
    """The headers for a body in the encoding that its head notes."""
    return (*_without_note(head), ("content-encoding", _noted_encoding(head)), *checksums)


def as_served(response: Response, request: Request | None = None) -> Response:
    """The response in the encoding that `with_noted_encoding` has noted, if any.

    One that was asked for is left out for a `request` that has no need of it.
    """
    encoding = _noted_encoding(response)
    if not (encoding and is_known(encoding)):
        return response
    is_optional = not is_unasked(response)
    if is_optional and request and (_decodes_by_header(request) or not _offers(request, encoding)):
        return replace(response, headers=_without_note(response))
    packed = packed_form(response)
    chunks = (packed.body,) if packed else _compressed_chunks(response, encoding)
    headers = served_headers(response, packed.checksums if packed else ())
    if response.status == 206:
        # `scrub` changes the size of a stored file too.
        size = sum(map(len, chunks))
        headers = tuple([pair for pair in headers if pair[0] != "content-range"])
        headers += (("content-range", f"bytes 0-{size - 1}/{size}"),)
    return replace(response, headers=headers, chunks=chunks)


def as_read(response: Response) -> Response:
    """A served response with the body that its program reads."""
    encoding = response.header("content-encoding")
    plain = decompress(response.body, encoding) if encoding else None
    return response if plain is None else replace(response, chunks=(plain,))


def _compressed_chunks(response: Response, encoding: str) -> tuple[bytes, ...]:
    # An empty file that has no `packed` form had no bytes at all.
    if not response.chunks and is_unasked(response):
        return ()
    chunks = response.chunks or (b"",)
    ends = not (response.cut_off or response.left_open)
    if len(chunks) == 1 and ends:
        return (compress(chunks[0], encoding),)
    return compressed_pieces(chunks, encoding, ends=ends)


def _noted_encoding(head: Response) -> str:
    return head.header(SERVED_AS).removesuffix(_ASKED)


def _without_note(head: Response) -> HeaderPairs:
    return tuple([pair for pair in head.headers if pair[0] != SERVED_AS])
