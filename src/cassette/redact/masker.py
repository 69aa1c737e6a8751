"""Masks the parts of a call, given the places of credentials and the values known so far."""

import re
from functools import lru_cache, partial
from itertools import starmap
from urllib.parse import quote_plus, unquote_plus

from msgspec.structs import replace

from cassette.http.checksums import for_changed_body, with_renewed_crcs
from cassette.http.messages import REDACTED, HeaderPairs, Request, Response
from cassette.http.streams import (
    Framing,
    by_event,
    event_data,
    framing_of,
    split_events,
    with_event_data,
)
from cassette.redact import stand_ins
from cassette.redact.credentials import (
    COOKIE,
    PARAMETER,
    Places,
    credential_of,
    holds_url,
    sure_parameter,
    tree_of,
)
from cassette.redact.deltas import mask_events, with_inner_event
from cassette.redact.known import Known
from cassette.redact.logprobs import mask_tokens, may_have_tokens
from cassette.redact.masks import ANY_MASK, MASK, Found, as_long, hollow, masked, merged
from cassette.redact.names import folded, is_harmless_cookie
from cassette.redact.shapes import is_binary
from cassette.values.json import Json, encode_like, is_form
from cassette.values.paths import edit

_MOST_ROUNDS = 8


class Masker:
    """Masks the parts of a call. It learns nothing: `Redactor` adds to `known`.

    A JWT keeps its form wherever a client may read it. In a request it gets the plain mask, so
    that its times do not count in a match. With `placeholders`, what a person or another tool
    has already masked gets our mask too.
    """

    def __init__(self, places: Places, known: Known) -> None:
        self._places = places
        self._known = known
        # Call after call has the same headers and path.
        self._sent_header = lru_cache(maxsize=256)(self._header)
        self._received_header = lru_cache(maxsize=256)(self._readable_header)
        self.path = lru_cache(maxsize=64)(self._path)

    def start_afresh(self) -> None:
        """Drop the results that a new credential has outdated."""
        for cached in (self._sent_header, self._received_header, self.path):
            cached.cache_clear()

    def request(self, request: Request, *, placeholders: bool) -> Request:
        content_type = request.headers.get("content-type", "")
        return Request(
            request.method,
            self.path(request.origin, request.path, request.path),
            self.query(request.query, request.origin + request.path, placeholders),
            dict(starmap(self._sent_header, request.headers.items())),
            self.request_body(request.body, content_type, placeholders),
            request.origin,
            self.path(request.origin, request.via, request.path),
            request.session,
        )

    def _path(self, origin: str, path: str, upstream_path: str) -> str:
        named = self._places.in_path(upstream_path)
        if named:
            parts = path.split("/")
            path = "/".join([self._named_mask(part) if part in named else part for part in parts])
        if not path:
            return path
        # Some services' paths are known for a secret only with their host.
        address = self.text(origin + path, readable=False)
        if address.startswith(origin):
            return address.removeprefix(origin)
        return self.text(path, readable=False)

    def query(self, query: str, address: str = "", placeholders: bool = False) -> str:
        if not query:
            return query
        return self._parameters(query, "query", address, placeholders)

    def request_body(self, body: bytes, content_type: str, placeholders: bool = False) -> bytes:
        if is_form(content_type, body):
            form = body.decode(errors="surrogateescape")
            return self._parameters(form, "body", "", placeholders).encode(errors="surrogateescape")
        # A client may send a reply back whole.
        body = self._with_masked_tokens(self._without_named(body))
        return self._bytes(body, False, placeholders)

    def response(self, response: Response) -> Response:
        headers = tuple(starmap(self._received_header, response.headers))
        body = response.body
        framing = framing_of(response)
        if framing:
            chunks = self.events(tuple(split_events(body, framing)), framing)
        else:
            chunks = (self.body(body),)
        masked_body = b"".join(chunks)
        if masked_body == body:
            return replace(response, headers=headers)
        headers = for_changed_body(headers, body, masked_body)
        return replace(by_event(response), headers=headers, chunks=chunks)

    def events(self, events: tuple[bytes, ...], framing: Framing) -> tuple[bytes, ...]:
        mask_event = None
        if framing == "aws" or self._places.body_paths or self.secrets(b"".join(events)):
            mask_event = partial(self._event, framing=framing)
        return mask_events(events, framing, self.secrets, mask_event)

    def body(self, body: bytes) -> bytes:
        body = self._with_masked_tokens(self._without_named(body))
        secrets = self.secrets(body)
        if not secrets:
            return body
        if is_binary(body):
            return self.binary(body, secrets)
        return self._bytes(masked(body, secrets))

    def binary(self, body: bytes, secrets: list[Found]) -> bytes:
        return with_renewed_crcs(body, masked(body, list(map(as_long, secrets))))

    def text(self, text: str, readable: bool = True) -> str:
        if not text:
            return text
        data = text.encode(errors="surrogatepass")
        return self._bytes(data, readable).decode(errors="surrogatepass")

    def stored_headers(self, headers: HeaderPairs) -> HeaderPairs:
        return tuple(starmap(self._stored_header, headers))

    def _stored_header(self, name: str, value: str) -> tuple[str, str]:
        if name.endswith("cookie") and "=" in value and name not in self._places.keep:
            return name, self._cookies(name, value, readable=True, every=False)
        if _is_plain_dummy(credential_of(value)):
            return name, self.text(value)
        return self._received_header(name, value)

    def _readable_header(self, name: str, value: str) -> tuple[str, str]:
        return self._header(name, value, readable=True)

    def _header(self, name: str, value: str, *, readable: bool = False) -> tuple[str, str]:
        credential = credential_of(value)
        if not self._places.is_secret_header(name, credential):
            if folded(name) in self._places.keep and value.lower().startswith("bearer "):
                # Alone, since the scheme would give the value away once more.
                return name, value.replace(credential, self.text(credential, readable))
            if holds_url(name, value):
                address, mark, query = value.partition("?")
                value = address + mark + self._by_name(query, "query", address, False)
            return name, self.text(value, readable)
        if stand_ins.is_placeholder(credential):
            return name, value
        if name.endswith("cookie") and "=" in value:
            return name, self._cookies(name, value, readable=readable, every=True)
        return name, self._secret_header(name, value, readable)

    def _secret_header(self, name: str, value: str, readable: bool) -> str:
        credential = credential_of(value)
        mask = _mask_of(credential, readable)
        if mask == REDACTED:
            return mask
        return value.replace(credential, mask)

    def _cookies(self, header: str, value: str, *, readable: bool, every: bool) -> str:
        """A client needs a cookie's name and attributes, and sends back whatever it is given."""

        def masked_cookie(cookie: re.Match[str]) -> str:
            name, content = cookie.groups()
            if not every and (is_harmless_cookie(name) or _is_plain_dummy(content)):
                return cookie[0]
            return f"{name}={_mask_of(content, readable)}"

        return COOKIE.sub(masked_cookie, value, count=1 if header == "set-cookie" else 0)

    def _parameters(self, text: str, root: str, address: str, placeholders: bool) -> str:
        by_name = self._by_name(text, root, address, placeholders)
        return self.text(f"?{by_name}", readable=False).removeprefix("?")

    def _by_name(self, text: str, root: str, address: str, placeholders: bool) -> str:
        sure = sure_parameter(address, text)

        def masked_parameter(found: re.Match[str]) -> str:
            name = unquote_plus(found[1])
            value = unquote_plus(found[2])
            if ANY_MASK.fullmatch(value):
                return found[0]
            if stand_ins.is_placeholder(value) or (
                stand_ins.is_name(value) and _is_plain_dummy(value)
            ):
                counts = self._places.verdict(name, root) == "harmless"
                return found[0] if counts or not placeholders else f"{found[1]}={REDACTED}"
            if self._places.is_named(name, root):
                return f"{found[1]}={self._named_mask(value)}"
            mask = self._places.parameter_mask(name, value, root, sure)
            if mask == MASK:
                return f"{found[1]}={REDACTED}"
            # A known credential or a key's shape says more than a doubtful name.
            inside = self.text(value, readable=False)
            if inside != value:
                return f"{found[1]}={quote_plus(inside, errors='replace')}"
            return f"{found[1]}={mask.decode()}" if mask else found[0]

        return PARAMETER.sub(masked_parameter, text)

    def _without_named(self, body: bytes) -> bytes:
        """The body with the user's own paths masked. It is encoded anew only if it has one."""
        if not self._places.body_paths:
            return body
        tree = tree_of(body)
        edited = self.at_body_paths(tree)
        if edited == tree:
            return body
        return encode_like(edited, body)

    def _with_masked_tokens(self, body: bytes) -> bytes:
        """The body with its log probabilities masked. It is encoded anew only if they change."""
        if not may_have_tokens(body):
            return body
        tree = tree_of(body)
        return encode_like(tree, body) if mask_tokens([tree], self.secrets) else body

    def at_body_paths(self, tree: Json) -> Json:
        for pattern in self._places.body_paths:
            tree = edit(tree, pattern, self._named_mask)
        return tree

    def _event(self, event: bytes, framing: Framing) -> bytes:
        """One masked event. Its payload is taken out only for checksums or the user's paths."""
        if framing != "aws" and not self._places.body_paths:
            return self._bytes(event)
        _, data = event_data(event, framing)
        if not data:
            return self._bytes(event)
        payload = self.body(with_inner_event(data, self.body))
        if payload != data:
            event = with_event_data(event, framing, payload)
        if framing == "aws":
            return event
        return self._bytes(event)

    def _bytes(self, data: bytes, readable: bool = True, placeholders: bool = False) -> bytes:
        """The data masked until nothing more is found: a mask changes how the text around reads."""
        for _ in range(_MOST_ROUNDS):
            before = data
            data = masked(data, self.secrets(data, readable, placeholders))
            if data == before:
                break
        return data

    def secrets(
        self, data: bytes, readable: bool = True, placeholders: bool = False
    ) -> list[Found]:
        """Where the secrets are, in order and without overlaps."""
        secrets = self._places.finder.find(data) + self._known.find(data)
        if not secrets:
            return secrets
        spans = merged(found for found in secrets if placeholders or not found.placeholder)
        if readable:
            for at, found in enumerate(spans):
                if data.startswith(b"eyJ", found.start):
                    spans[at] = found._replace(mask=hollow(data[found.start : found.end]))
        return spans

    def _named_mask(self, value: Json) -> str:
        """The mask for a value that the user has named."""
        return REDACTED


def _is_plain_dummy(value: str) -> bool:
    """Whether what authenticated a call is surely no secret, as `mock-api-key` is."""
    return stand_ins.is_example(value) and not any(map(str.isdigit, value))


def _mask_of(secret: str, readable: bool) -> str:
    if not readable:
        return REDACTED
    return hollow(secret.encode(errors="replace")).decode()
