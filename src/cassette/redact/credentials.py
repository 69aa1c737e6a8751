"""The credentials that a call carries, and where they stand."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, starmap
from urllib.parse import unquote, unquote_plus

import msgspec

from cassette.errors import CassetteError
from cassette.http.messages import Request
from cassette.redact import looks, names
from cassette.redact.assignments import parameter_mask
from cassette.redact.masks import MASK, with_digest
from cassette.redact.randomness import is_uuid
from cassette.redact.scan import Finder
from cassette.values.json import UNPARSABLE, Json, is_form, parse_leniently
from cassette.values.paths import ANY_DEPTH, Pattern, find, format_path, parse_path
from cassette.values.regexes import lazy_regex

PARAMETER = lazy_regex(r"(?:^|(?<=[?&#]))([^=?&#]+)=([^&#<>\s]+)")
COOKIE = lazy_regex(r"(?:^|(?<=;))([^=;]*)=([^;]+)")
# In Google's APIs, `key` is the API key however short a dummy stands in it.
_GOOGLE = lazy_regex(r"\.googleapis\.com/|/v1beta|/models/[^/]+:\w+$")
_SCHEME = lazy_regex(r"[A-Za-z][\w-]* +(?=\S+$)")
_AWS_KEY_ID = lazy_regex(r"AWS4-\S+ Credential=([^/]+)")
_CONVERSATION = (
    "messages",
    "message",
    "contents",
    "content",
    "input",
    "output",
    "choices",
    "candidates",
)

# A credential, and the mask for it.
Credential = tuple[str, bytes]


class Places:
    """Finds the credentials in a call by the names that they stand under.

    `paths` name more secrets, and `keep` names that hold none.
    """

    def __init__(self, paths: Iterable[str], keep: Iterable[str]) -> None:
        self.keep = frozenset(map(names.folded, keep))
        self.finder = Finder(self.keep)
        by_root: dict[object, list[Pattern]] = {"headers": [], "query": [], "body": [], "path": []}
        for pattern in map(parse_path, paths):
            if pattern[0] == ANY_DEPTH:
                pattern = ("body", *pattern)
            if len(pattern) < 2 or pattern[0] not in by_root:
                raise CassetteError(
                    f"--redact {format_path(pattern)}: name a value in headers, query or body, "
                    "or a part of the path, as path[2] or path.hooks for what follows /hooks/"
                )
            by_root[pattern[0]].append(pattern[1:])
        self.body_paths = by_root["body"]
        self._path_parts = by_root.pop("path")
        self._named: dict[object, set[str]] = {}
        for root, patterns in by_root.items():
            self._named[root] = {names.folded(str(pattern[0])) for pattern in patterns}
        # Call after call has the same headers and URL.
        self.verdict = lru_cache(maxsize=256)(self._verdict)
        self._in_header = lru_cache(maxsize=256)(self._find_in_header)
        self.in_url = lru_cache(maxsize=64)(self._find_in_url)

    def is_named(self, name: str, root: str) -> bool:
        return names.folded(name) in self._named[root]

    def _verdict(self, name: str, root: str) -> names.Verdict:
        plain = names.folded(name)
        if self.is_named(name, root):
            return "certain"
        if plain in self.keep:
            return "harmless"
        if root == "headers" and plain.endswith("cookie"):
            return "certain"
        return names.verdict_on(name)

    def is_secret_header(self, name: str, credential: str) -> bool:
        verdict = self.verdict(name, "headers")
        if verdict == "doubtful":
            return looks.could_be_credential(credential)
        return verdict == "certain"

    def parameter_mask(self, name: str, value: str, root: str, sure: str = "") -> bytes | None:
        """The mask for an unescaped parameter, or None. `sure` is from `sure_parameter`."""
        verdict = self.verdict(name, root)
        if verdict == "certain" or (name == sure and name not in self.keep):
            return MASK
        if verdict == "doubtful":
            return parameter_mask(name, value)
        return None

    def in_path(self, path: str) -> list[str]:
        """The segments of a path that the user has named: by position, or by those before."""
        segments = path.split("/")[1:]
        named = []
        for pattern in self._path_parts:
            if isinstance(pattern[0], int):
                named += segments[pattern[0] : pattern[0] + 1]
                continue
            for at in range(len(pattern), len(segments)):
                before = zip(pattern, segments[at - len(pattern) : at], strict=True)
                if all(step in (None, segment) for step, segment in before):
                    named.append(segments[at])
        return [segment for segment in named if segment]

    def in_request(self, request: Request, *, with_body: bool) -> Iterator[Credential]:
        """The credentials that authenticate the call. A conversation's are only masked in place."""
        yield from self.in_headers(request.headers.items())
        yield from self.in_url(request.origin + request.path, request.query)
        if with_body:
            yield from self.in_request_body(request.body, request.headers.get("content-type", ""))

    def _find_in_url(self, address: str, query: str) -> tuple[Credential, ...]:
        credentials = []
        if self._path_parts:
            for segment in self.in_path(path_of(address)):
                credentials.append((unquote(segment), MASK))
        data = address.encode(errors="replace")
        for found in self.finder.find(data):
            credentials.append((data[found.start : found.end].decode(errors="replace"), found.mask))
        if query:
            credentials += self.in_parameters(query, "query", address)
        return tuple(credentials)

    def in_request_body(self, body: bytes, content_type: str) -> Iterator[Credential]:
        if is_form(content_type, body):
            yield from self.in_parameters(body.decode("latin-1"), "body")
            return
        for _, value in self._fields(body):
            yield value, MASK

    def in_response_body(self, body: bytes) -> Iterator[Credential]:
        """The tokens that a response hands out. Anything else in it is only a guess."""
        for name, value in self._fields(body):
            if not name or (looks.looks_generated(value) and not names.is_password(name)):
                yield value, MASK

    def in_login_answer(self, request: Request, body: bytes) -> Iterator[Credential]:
        """The id of a session that a password has opened. Any other may be a conversation's.

        A UUID stays, since a client may parse it.
        """
        if b"ession" not in body or not self._has_password(request):
            return
        for name, value in _outside_conversation(tree_of(body)):
            is_session = names.folded(name) == "sessionid" and "sessionid" not in self.keep
            if is_session and looks.looks_generated(value) and not is_uuid(value):
                yield value, with_digest(value)

    def _has_password(self, request: Request) -> bool:
        if is_form(request.headers.get("content-type", ""), request.body):
            fields = PARAMETER.findall(request.body.decode("latin-1"))
        else:
            fields = list(_outside_conversation(tree_of(request.body)))
        return any(names.is_password(name) for name, _ in fields)

    def in_headers(self, headers: Iterable[tuple[str, str]]) -> Iterator[Credential]:
        return chain.from_iterable(starmap(self._in_header, headers))

    def _find_in_header(self, name: str, value: str) -> tuple[Credential, ...]:
        verdict = self.verdict(name, "headers")
        if verdict == "harmless":
            return tuple(self.in_parameters(value, "query")) if holds_url(name, value) else ()
        values = credentials_in_header(name, value)
        if verdict == "doubtful":
            values = filter(looks.could_be_credential, values)
        return tuple((credential, MASK) for credential in values)

    def in_parameters(
        self, text: str, root: str, address: str = "", *, refused: bool = False
    ) -> Iterator[Credential]:
        """The credentials among parameters. What looks like an id is one only if `refused`."""
        sure = sure_parameter(address, text)
        for written_name, written in PARAMETER.findall(text):
            value = unquote_plus(written)
            mask = self.parameter_mask(unquote_plus(written_name), value, root, sure)
            if mask == MASK or (mask and (refused or not looks.looks_like_id(value))):
                yield value, mask or MASK

    def _fields(self, body: bytes) -> list[tuple[str, str]]:
        """The secret fields of a body with their names. Those that the user named have none."""
        fields = [found for found in self.finder.find(body) if found.field]
        if not fields and not self.body_paths:
            return []
        tree = tree_of(body)
        if tree is None:
            return [(f.field, body[f.start : f.end].decode("latin-1")) for f in fields]
        # The finder gives each value as JSON spells it, escapes and all.
        secrets = {(f.field, tree_of(b'"%b"' % body[f.start : f.end])) for f in fields}
        named = []
        for name, value in _outside_conversation(tree):
            if (name, credential_of(value)) in secrets:
                named.append((name, credential_of(value)))
        for pattern in self.body_paths:
            named += [("", value) for _, value in find(tree, pattern) if isinstance(value, str)]
        return named


def sure_parameter(address: str, parameters: str) -> str:
    """The name of a parameter that is a credential here, though elsewhere it may be data."""
    if "grant_type=" in parameters:
        return "code"
    if _GOOGLE.search(address):
        return "key"
    return ""


def path_of(address: str) -> str:
    return re.sub(r"^\w+://[^/]*", "", address)


def holds_url(name: str, value: str) -> bool:
    return "://" in value or name == "location"


def _outside_conversation(value: Json) -> Iterator[tuple[str, str]]:
    """The names and strings of a body, but for those of its conversation.

    An earlier turn may hold a conversation's secret unmasked, and must match as it is.
    """
    if not isinstance(value, dict):
        return
    for name, member in value.items():
        if isinstance(member, str):
            yield name, member
        elif name in _CONVERSATION:
            continue
        elif isinstance(member, list):
            for item in member:
                yield from _outside_conversation(item)
        else:
            yield from _outside_conversation(member)


def tree_of(body: bytes) -> Json:
    """The body's JSON value; None if it is no JSON."""
    try:
        return parse_leniently(body, msgspec.json.decode)
    except UNPARSABLE:
        return None


def credential_of(value: str) -> str:
    """A header's value without its scheme; of an AWS signature, the key's id."""
    key_id = _AWS_KEY_ID.match(value)
    if key_id:
        return key_id[1]
    scheme = _SCHEME.match(value)
    if scheme:
        return value[scheme.end() :]
    return value


def credentials_in_header(name: str, value: str) -> Iterator[str]:
    if name.endswith("cookie"):
        cookies = COOKIE.findall(value)
        if name == "set-cookie":
            del cookies[1:]  # the cookie's attributes
        for cookie, content in cookies:
            if looks.looks_generated(content) and not names.is_harmless_cookie(cookie):
                yield content
        return
    yield credential_of(value)
    scheme, _, login = value.partition(" ")
    if scheme.lower() == "basic" and login:
        with suppress(ValueError):
            user, _, password = b64decode(login).decode().partition(":")
            # Some APIs take the key as the user, with a filler for the password.
            yield password if len(password) > 1 else user
