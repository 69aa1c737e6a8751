"""Applies the rules to requests, responses and text."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote_plus

import msgspec
from msgspec.structs import replace

from cassette.core.compression import decompress
from cassette.core.errors import CassetteError
from cassette.core.paths import Pattern, edit, find, format_path, parse_path
from cassette.core.streams import Framing, by_event, event_data, framing_of, with_event_data
from cassette.core.tape import REDACTED, Record, Request, Response
from cassette.core.values import UNPARSABLE, Json, is_form
from cassette.redact import names
from cassette.redact.credentials import (
    COOKIE_VALUE,
    credential_of,
    credentials_in_header,
    spellings,
)
from cassette.redact.deltas import mask_across_events
from cassette.redact.scan import find_secrets

# Short-lived tokens come and go, and each one remembered costs a scan of every body.
_MOST_REMEMBERED = 64
_MASK = REDACTED.encode()
_PARAMETER = re.compile(r"(?:^|(?<=[?&#]))([^=?&#]+)=([^&#]+)")


class Redactor:
    """`paths` name more secrets, and `keep` names that hold none.

    What a person or another tool has already masked is left as it is, except for matching.
    """

    def __init__(self, paths: Iterable[str] = (), keep: Iterable[str] = ()) -> None:
        self._keep = frozenset(map(names.folded, keep))
        self._paths: dict[object, list[Pattern]] = {"headers": [], "query": [], "body": []}
        for pattern in map(parse_path, paths):
            if len(pattern) < 2 or pattern[0] not in self._paths:
                raise CassetteError(
                    f"--redact {format_path(pattern)}: name a value in headers, query or body"
                )
            self._paths[pattern[0]].append(pattern[1:])
        self._named = {
            root: {names.folded(str(pattern[0])) for pattern in patterns}
            for root, patterns in self._paths.items()
        }
        self._seen: dict[str, set[bytes]] = {}

    def record(self, record: Record) -> Record:
        request = self.request(record.request)
        return replace(record, request=request, response=self.response(record.response))

    def request(self, request: Request) -> Request:
        request = _decompressed(request)
        self._remember(self._credentials(request))
        return self._masked(request, self._known(), placeholders=False)

    def response(self, response: Response) -> Response:
        for name, value in response.headers:
            if self._is_secret_header(name):
                self._remember(credentials_in_header(name, value))
        known = self._known()
        headers = tuple([(name, self._header(name, v, known)) for name, v in response.headers])
        whole, framing = by_event(response), framing_of(response)
        if framing is None:
            self._remember(self._top_level_secrets(whole.body))
            chunks = tuple([self._body(chunk, self._known()) for chunk in whole.chunks])
        else:
            # Joined texts go first: one piece, masked alone, would hide the key's start.
            joined = mask_across_events(
                whole.chunks, framing, lambda text: self._spans(text, known)
            )
            chunks = tuple([self._event(event, framing, known) for event in joined])
        if chunks == whole.chunks:
            return replace(response, headers=headers)
        return replace(whole, headers=headers, chunks=chunks)

    def text(self, text: str) -> str:
        return self._text(text, self._known())

    def for_matching(self, request: Request) -> Request:
        """The request with one mask for every credential, whoever masked it before."""
        request = _decompressed(request)
        self._remember(self._credentials(request))
        return self._masked(request, self._known(), placeholders=True)

    def readings(self, request: Request) -> Iterator[Request]:
        """How a tape may hold this request, given that its key need not be the recorded one."""
        yield self.for_matching(request)
        request = _decompressed(request)
        # The dummy key may also be a word of the prompt...
        unlearned = self._masked(request, [], placeholders=True)
        yield unlearned
        # ...or stand, too short to notice, where the real one was found by its value.
        if own := "|".join(map(re.escape, filter(None, self._credentials(request)))):
            word = re.compile(rf"(?<![\w-])(?:{own})(?![\w-])")
            yield replace(
                unlearned,
                path=word.sub(REDACTED, unlearned.path),
                via=word.sub(REDACTED, unlearned.via),
                query=word.sub(REDACTED, unlearned.query),
                body=re.sub(word.pattern.encode(), _MASK, unlearned.body),
            )

    def _masked(self, request: Request, known: list[bytes], *, placeholders: bool) -> Request:
        body = request.body
        if is_form(request.headers.get("content-type", ""), body):
            body = self._parameters(body.decode("latin-1"), "body", placeholders).encode("latin-1")
        return Request(
            request.method,
            self._text(request.path, known),
            self._text(self._parameters(request.query, "query", placeholders), known),
            {name: self._header(name, value, known) for name, value in request.headers.items()},
            self._body(body, known, placeholders),
            request.origin,
            self._text(request.via, known),
        )

    def _credentials(self, request: Request) -> Iterator[str]:
        """Only what authenticates the call: a secret within a conversation is masked in place."""
        for name, value in request.headers.items():
            if self._is_secret_header(name):
                yield from credentials_in_header(name, value)
        parameters = {"query": request.query}
        if is_form(request.headers.get("content-type", ""), request.body):
            parameters["body"] = request.body.decode("latin-1")
        for root, text in parameters.items():
            for name, value in _PARAMETER.findall(text):
                if self._is_secret_parameter(name, root):
                    yield unquote_plus(value)
        yield from self._top_level_secrets(request.body)

    def _top_level_secrets(self, body: bytes) -> list[str]:
        fields = {found.field for found in find_secrets(body, self._keep)} - {""}
        tree = _tree(body) if fields or self._paths["body"] else None
        patterns = [*((field,) for field in fields), *self._paths["body"]]
        return [v for pattern in patterns for _, v in find(tree, pattern) if isinstance(v, str)]

    def _remember(self, credentials: Iterable[str]) -> None:
        for credential in credentials:
            if credential in self._seen:
                self._seen[credential] = self._seen.pop(credential)
            elif names.is_distinctive(credential):
                self._seen[credential] = spellings(credential)
                if len(self._seen) > _MOST_REMEMBERED:
                    del self._seen[next(iter(self._seen))]

    def _known(self) -> list[bytes]:
        return [spelling for forms in self._seen.values() for spelling in forms]

    def _is_secret_header(self, name: str) -> bool:
        plain = names.folded(name)
        return plain in self._named["headers"] or (
            names.is_secret_header(name) and plain not in self._keep
        )

    def _is_secret_parameter(self, name: str, root: str) -> bool:
        name = unquote_plus(name)
        plain = names.folded(name)
        return plain in self._named[root] or (
            names.is_secret_parameter(name) and plain not in self._keep
        )

    def _header(self, name: str, value: str, known: list[bytes]) -> str:
        if not self._is_secret_header(name):
            if "://" in value or name == "location":
                value = self._parameters(value, "query", placeholders=False)
            return self._text(value, known)
        if names.is_placeholder(credential_of(value)):
            return value
        if name.endswith("cookie") and "=" in value:
            # A client needs the cookie's name and attributes, and sends back whatever it is given.
            return COOKIE_VALUE.sub(REDACTED, value, count=name == "set-cookie")
        return REDACTED

    def _parameters(self, text: str, root: str, placeholders: bool) -> str:
        def masked(found: re.Match[str]) -> str:
            secret = self._is_secret_parameter(found[1], root) and (
                placeholders or not names.is_placeholder(unquote_plus(found[2]))
            )
            return f"{found[1]}={REDACTED}" if secret else found[0]

        return text and _PARAMETER.sub(masked, text)

    def _body(self, body: bytes, known: list[bytes], placeholders: bool = False) -> bytes:
        if self._paths["body"] and (tree := _tree(body)) is not None:
            masked = tree
            for pattern in self._paths["body"]:
                masked = edit(masked, pattern, lambda _: REDACTED)
            if masked != tree:
                body = msgspec.json.encode(masked)
        return self._bytes(body, known, placeholders)

    def _event(self, event: bytes, framing: Framing, known: list[bytes]) -> bytes:
        """The payload is taken out only where checksums or the user's paths require it."""
        if (framing == "aws" or self._paths["body"]) and (data := event_data(event, framing)[1]):
            if (masked := self._body(data, known)) != data:
                event = with_event_data(event, framing, masked)
            if framing == "aws":
                return event
        return self._bytes(event, known)

    def _text(self, text: str, known: list[bytes]) -> str:
        # No key is this short, and most header values are.
        if len(text) < 8:
            return text
        data = text.encode(errors="surrogatepass")
        return self._bytes(data, known).decode(errors="surrogatepass")

    def _bytes(self, data: bytes, known: list[bytes], placeholders: bool = False) -> bytes:
        spans = self._spans(data, known, placeholders)
        if not spans:
            return data
        edges = [0, *(edge for span in spans for edge in span), len(data)]
        return _MASK.join([data[edges[n] : edges[n + 1]] for n in range(0, len(edges), 2)])

    def _spans(
        self, data: bytes, known: list[bytes], placeholders: bool = False
    ) -> list[tuple[int, int]]:
        """Where the secrets are, in order and without overlaps."""
        spans = [
            (start, end)
            for start, end, _ in find_secrets(data, self._keep)
            if placeholders or not names.is_placeholder(data[start:end].decode("latin-1"))
        ]
        for secret in known:
            if secret in data:
                spans += [found.span() for found in re.finditer(re.escape(secret), data)]
        merged: list[tuple[int, int]] = []
        for start, end in sorted(spans):
            if merged and start < merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            else:
                merged.append((start, end))
        return merged


def _tree(body: bytes) -> Json:
    try:
        return msgspec.json.decode(body)
    except UNPARSABLE:
        return None


def _decompressed(request: Request) -> Request:
    encoding = request.headers.get("content-encoding")
    if not encoding or (plain := decompress(request.body, encoding)) is None:
        return request
    headers = {name: v for name, v in request.headers.items() if name != "content-encoding"}
    return replace(request, headers=headers, body=plain)
