"""The masked credentials that a recording has replayed, and where the program sends them back.

A tape that starts by fetching a token hands the program a mask, which no upstream accepts.
"""

import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from urllib.parse import parse_qsl, quote, unquote_plus

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from cassette.dialects.registry import dialect_for
from cassette.http.messages import REDACTED, Request, Response
from cassette.values.json import UNPARSABLE, Json, is_form

# Where a value stands in a response. The last step is its name.
_Path = tuple[str, ...]
# A header's, a cookie's or a parameter's name in a request, and its value. A path's part has none.
_Field = tuple[str, str]

_MASK_BYTES = REDACTED.encode()
_PARAMETER = re.compile(r"([^&=]+)=([^&]*)")
# A path's part has no name to go by, so only a mask with a digest says what belongs there.
_SEGMENT = re.compile(rf"(?<=/){REDACTED}-[0-9a-f]{{6}}(?![^/])")
_COOKIE = re.compile(r"([^;= ]+)=([^;]*)")
# Of several tokens in one answer, this is the one for an `Authorization` header.
_FOR_ACCESS = re.compile(r"access|bearer|^(?:auth)?token$|^jwt$")
_SIGNS_IN = re.compile(r"auth|access|bearer|apikey$|apitoken$|^x?token$|^jwt$")


class Issuer:
    """A replayed call whose answer held masks. `real_answer` is set once it is made for real."""

    def __init__(self, request: Request, masks: dict[_Path, str]) -> None:
        self.request = request
        self.masks = masks
        self.real_answer: Awaitable[Response] | None = None


class Mask(Struct, frozen=True):
    """One masked value in an issuer's answer."""

    issuer: Issuer
    path: _Path
    text: str


class MaskedCredentials:
    """The issuers of one run, in the order of their calls.

    A mask that is also among the program's `own_values`, such as a dummy key in its environment,
    is never replaced: the program may send that to any host.
    """

    def __init__(self, own_values: Iterable[str]) -> None:
        self._own_values = frozenset(own_values)
        self._issuers: list[Issuer] = []

    def note(self, request: Request, response: Response) -> None:
        """Remember a replayed call, as the program made it, if its answer holds a mask."""
        in_headers = any(REDACTED in value for _, value in response.headers)
        if not (in_headers or _MASK_BYTES in response.body) or dialect_for(request.path):
            return
        masks = {}
        for path, value in _values_of(response):
            if REDACTED in value and value not in self._own_values:
                masks[path] = value
        self._issuers.append(Issuer(request, masks))

    def masks_in(self, request: Request, before: Issuer | None = None) -> dict[_Field, Mask]:
        """The mask that each field of the request holds, where its origin is beyond doubt."""
        issuers = self._issuers
        if before:
            issuers = issuers[: issuers.index(before)]
        masks = {}

        def look_up(name: str, value: str) -> str:
            mask = _origin_of(name, value, issuers)
            if mask:
                masks[name, value] = mask
            return value

        _with_masked_fields(request, look_up)
        return masks


def unmasked(
    request: Request, masks: dict[_Field, Mask], answers: dict[Issuer, Response]
) -> Request:
    """The request with each of `masks` replaced by the value in its issuer's real answer."""

    def real(name: str, value: str) -> str:
        mask = masks.get((name, value))
        if mask is None:
            return value
        real_values = dict(_values_of(answers[mask.issuer]))
        return value.replace(mask.text, real_values.get(mask.path, mask.text))

    return _with_masked_fields(request, real)


def sends_a_mask(request: Request) -> bool:
    if REDACTED in request.query or REDACTED in "".join(request.headers.values()):
        return True
    if _SEGMENT.search(request.path):
        return True
    return _MASK_BYTES in request.body and _has_form(request)


def _has_form(request: Request) -> bool:
    return is_form(request.headers.get("content-type", ""), request.body)


def _origin_of(name: str, value: str, issuers: list[Issuer]) -> Mask | None:
    """The mask that a field most likely holds.

    None if different calls could have issued it: a guess could send a credential to a stranger.
    """
    ranked: dict[tuple[bool, int, bool], list[Mask]] = {}
    for issuer in issuers:
        for path, text in issuer.masks.items():
            given = _plain(path[-1])
            same_name = bool(given) and _plain(name).endswith(given)
            fits = _holds(value, text) if name else text == value
            # A cookie comes back under its own name, and a token under any.
            if fits and (same_name or path[0] != "cookies"):
                for_access = _FOR_ACCESS.search(given) and _SIGNS_IN.search(_plain(name))
                rank = (same_name, len(text), bool(for_access))
                ranked.setdefault(rank, []).append(Mask(issuer, path, text))
    if not ranked:
        return None
    best = ranked[max(ranked)]
    origins = {(mask.issuer.request.url, mask.issuer.request.body, mask.path) for mask in best}
    return best[-1] if len(origins) == 1 else None


def _holds(value: str, mask: str) -> bool:
    """Whether a value has the mask as a word of its own, unlike `REDACTED_report.pdf`."""
    return re.search(rf"(?<!\w){re.escape(mask)}(?!\w)", value) is not None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _with_masked_fields(request: Request, change: Callable[[str, str], str]) -> Request:
    """The request with `change(name, value)` for each field that holds a mask."""

    def cookie(found: re.Match[str]) -> str:
        name, value = found.groups()
        return f"{name}={change(name, value)}" if REDACTED in value else found[0]

    def parameter(found: re.Match[str]) -> str:
        name, value = found.groups()
        if REDACTED not in value:
            return found[0]
        return f"{name}={quote(change(name, unquote_plus(value)), safe='')}"

    headers = dict(request.headers)
    for name, value in request.headers.items():
        if name == "cookie":
            headers[name] = _COOKIE.sub(cookie, value)
        elif REDACTED in value:
            headers[name] = change(name, value)
    body = request.body
    if _has_form(request):
        body = _PARAMETER.sub(parameter, body.decode("latin-1")).encode("latin-1")
    query = _PARAMETER.sub(parameter, request.query)
    path = _SEGMENT.sub(lambda found: quote(change("", found[0]), safe=""), request.path)
    return replace(request, path=path, headers=headers, query=query, body=body)


def _values_of(response: Response) -> Iterator[tuple[_Path, str]]:
    """The texts in a response that could be credentials."""
    for name, value in response.headers:
        cookie = _COOKIE.match(value) if name == "set-cookie" else None
        if cookie:
            yield ("cookies", cookie[1]), cookie[2]
        else:
            yield ("headers", name), value
    try:
        tree = msgspec.json.decode(response.body)
    except UNPARSABLE:
        text = response.body.decode("latin-1").strip()
        tree = dict(parse_qsl(text)) if "=" in text.rstrip("=") else text
    yield from _texts_in(tree, ("body",))


def _texts_in(tree: Json, path: _Path) -> Iterator[tuple[_Path, str]]:
    if isinstance(tree, str):
        yield path, tree
    elif isinstance(tree, dict):
        for key, value in tree.items():
            yield from _texts_in(value, (*path, key))
    elif isinstance(tree, list):
        for position, value in enumerate(tree):
            yield from _texts_in(value, (*path, str(position)))
