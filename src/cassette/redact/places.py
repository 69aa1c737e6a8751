"""Where credentials stand, by the built-in names and the user's own."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import unquote_plus

import msgspec

from cassette.core.errors import CassetteError
from cassette.core.paths import Pattern, find, format_path, parse_path
from cassette.core.tape import Request
from cassette.core.values import UNPARSABLE, Json, is_form
from cassette.redact import names
from cassette.redact.credentials import credentials_in_header
from cassette.redact.scan import find_secrets

PARAMETER = re.compile(r"(?:^|(?<=[?&#]))([^=?&#]+)=([^&#]+)")


class Places:
    """`paths` name more secrets, and `keep` names that hold none."""

    def __init__(self, paths: Iterable[str], keep: Iterable[str]) -> None:
        self.keep = frozenset(map(names.folded, keep))
        by_root: dict[object, list[Pattern]] = {"headers": [], "query": [], "body": []}
        for pattern in map(parse_path, paths):
            if len(pattern) < 2 or pattern[0] not in by_root:
                raise CassetteError(
                    f"--redact {format_path(pattern)}: name a value in headers, query or body"
                )
            by_root[pattern[0]].append(pattern[1:])
        self.body_paths = by_root["body"]
        self._named = {
            root: {names.folded(str(pattern[0])) for pattern in patterns}
            for root, patterns in by_root.items()
        }
        self.is_secret_header = lru_cache(maxsize=256)(self._is_secret_header)

    def _is_secret_header(self, name: str) -> bool:
        plain = names.folded(name)
        return plain in self._named["headers"] or (
            names.is_secret_header(name) and plain not in self.keep
        )

    def is_secret_parameter(self, name: str, root: str) -> bool:
        name = unquote_plus(name)
        plain = names.folded(name)
        return plain in self._named[root] or (
            names.is_secret_parameter(name) and plain not in self.keep
        )

    def in_request(self, request: Request, *, with_body: bool) -> Iterator[str]:
        """Only what authenticates the call: a secret within a conversation is masked in place."""
        yield from self.in_headers(request.headers.items())
        if request.query:
            yield from self._in_parameters(request.query, "query")
        if with_body and is_form(request.headers.get("content-type", ""), request.body):
            yield from self._in_parameters(request.body.decode("latin-1"), "body")
        elif with_body:
            yield from self.at_top_of(request.body)

    def _in_parameters(self, text: str, root: str) -> list[str]:
        pairs = PARAMETER.findall(text)
        return [
            unquote_plus(value) for name, value in pairs if self.is_secret_parameter(name, root)
        ]

    def in_headers(self, headers: Iterable[tuple[str, str]]) -> Iterator[str]:
        for name, value in headers:
            if self.is_secret_header(name):
                yield from credentials_in_header(name, value)

    def at_top_of(self, body: bytes) -> list[str]:
        fields = {found.field for found in find_secrets(body, self.keep)} - {""}
        tree = tree_of(body) if fields or self.body_paths else None
        patterns = [*((field,) for field in fields), *self.body_paths]
        return [v for pattern in patterns for _, v in find(tree, pattern) if isinstance(v, str)]


def tree_of(body: bytes) -> Json:
    try:
        return msgspec.json.decode(body)
    except UNPARSABLE:
        return None
