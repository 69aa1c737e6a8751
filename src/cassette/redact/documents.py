"""Documents whose kind says which of their values are secrets, whatever those are called."""

from collections.abc import Callable, Iterator
from itertools import islice

from cassette.redact import looks, syntax
from cassette.redact.masks import Found
from cassette.values.regexes import lazy_regex

_LONGEST_MANIFEST = 65536
_MOST_BLOCKS = 4
_BORDERS = (b"kind:", b'kind"', b"apiVersion")
_VALUES = lazy_regex(rb'\b(?:data|stringData)"?: ?\{?')
_ENTRY = lazy_regex(
    rb""",?(?:%s)?"?(?P<name>[\w.-]{1,253}+)"?: ?["']?(?P<value>[^\s"']++)["']?"""
    % syntax.NEXT_LINE
)
_PUBLIC_FILES = (b".crt", b".pub")
_LONGEST_WEB_KEY = 4096
_PRIVATE_MEMBER = lazy_regex(rb'"(?:[kdpq]|d[pq]|qi)": ?"([\w-]{20,}+)"')


def _in_manifest(data: bytes, start: int, end: int) -> Iterator[Found]:
    """The encoded or generated values of a Kubernetes Secret."""
    if not data.endswith(b"Secret", 0, end) or data[end : end + 1].isalpha():
        return
    # `kubectl` sorts the fields, so the values may come before the kind.
    first = max(start - _LONGEST_MANIFEST, 0)
    last = end + _LONGEST_MANIFEST
    for border in _BORDERS:
        first = max(first, data.rfind(border, first, start))
        following = data.find(border, end, last)
        if following >= 0:
            last = following
    for values in islice(_VALUES.finditer(data, first, last), _MOST_BLOCKS):
        entry = _ENTRY.match(data, values.end(), last)
        while entry:
            is_public = entry["name"].endswith(_PUBLIC_FILES)
            if not is_public and looks.is_key_and_no_id(entry["value"].decode(errors="replace")):
                yield Found(*entry.span("value"))
            entry = _ENTRY.match(data, entry.end(), last)


def _in_web_key(data: bytes, start: int, end: int) -> Iterator[Found]:
    """The private members of a JSON Web Key."""
    first = data.rfind(b"{", max(start - _LONGEST_WEB_KEY, 0), start)
    last = data.find(b"}", end, start + _LONGEST_WEB_KEY)
    if first >= 0 and last >= 0:
        for member in _PRIVATE_MEMBER.finditer(data, first, last):
            yield Found(*member.span(1))


# By the literal that marks a kind of document: its secrets, given where that literal stands.
DOCUMENTS: dict[bytes, Callable[[bytes, int, int], Iterator[Found]]] = {
    **dict.fromkeys((b"kind: secret", b'"kind": "secret', b'"kind":"secret'), _in_manifest),
    b'"kty': _in_web_key,
}
