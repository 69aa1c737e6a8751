"""The canonical request: what a request means, without how it happened to be spelled."""

from collections.abc import Iterable
from urllib.parse import parse_qsl

from cassette.http.messages import REDACTED, Request
from cassette.http.streams import media_type
from cassette.values.json import UNPARSABLE, Json, is_form, parse_leniently

_REDACTED_MEMBER = f'"{REDACTED}"'.encode()
_DEEPEST_MULTIPART = 4


def request_tree(request: Request, path: str, headers: Iterable[str] = ()) -> dict[str, Json]:
    """The request under the roots of the path syntax, but for `host`, which the index compares.

    Masked credentials are left out, so that neither their value nor their presence counts.
    """
    kept = {}
    for name in headers:
        if request.headers.get(name, REDACTED) != REDACTED:
            kept[name] = request.headers[name]
    query = {}
    if request.query:
        query = _parameters(request.query)
    tree = {"method": request.method, "path": path, "query": query, "headers": kept}
    body = request.body
    if not body:
        return tree
    try:
        value = parse_leniently(body)
    except UNPARSABLE:
        value, kind = _not_json(body, request.headers.get("content-type", ""))
    else:
        kind = "application/json" if type(value) is str else ""
        if body.find(_REDACTED_MEMBER) >= 0:
            value = _without_credentials(value)
        # OpenAI's Agents SDK makes this up for each run, and it changes no answer.
        has_cache_key = type(value) is dict and "prompt_cache_key" in value
        if has_cache_key and str(value["prompt_cache_key"]).startswith("agents-sdk:run:"):
            value = {key: item for key, item in value.items() if key != "prompt_cache_key"}
    # A form is not the JSON object with the same fields, nor is text a JSON string.
    if kind:
        kept["content-type"] = kind
    if value is not None:
        tree["body"] = value
    return tree


def _parameters(text: str) -> dict[str, Json]:
    # Latin-1 keeps apart the escapes that are no UTF-8.
    pairs = parse_qsl(text, keep_blank_values=True, encoding="latin-1")
    return _grouped([(_as_text(name), _as_text(value)) for name, value in pairs])


def _as_text(latin: str) -> str:
    """The UTF-8 text that a string read as Latin-1 spells."""
    if latin.isascii():
        return latin
    try:
        return latin.encode("latin-1").decode(errors="backslashreplace")
    except UnicodeEncodeError:
        return latin


def _grouped(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    """A repeated name keeps its values in order."""
    groups: dict[str, list[Json]] = {}
    for name, value in pairs:
        if value != REDACTED:
            groups.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in groups.items()}


def _without_credentials(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _without_credentials(v) for key, v in value.items() if v != REDACTED}
    if isinstance(value, list):
        return [_without_credentials(item) for item in value]
    return value


def _not_json(body: bytes, content_type: str) -> tuple[Json, str]:
    """The value of a body that is no JSON, and its media type if it is a form."""
    if is_form(content_type, body):
        return _parameters(body.decode("latin-1")), "application/x-www-form-urlencoded"
    if "multipart/" in content_type.lower():
        fields = _multipart(body)
        if fields is not None:
            return _grouped(fields), "multipart/form-data"
    return _content(body), ""


def _content(data: bytes) -> str:
    """Text as itself, and binary data as its size and digest."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        from hashlib import sha256

        return f"<{len(data)} bytes, sha256 {sha256(data).hexdigest()}>"


def _multipart(body: bytes, depth: int = 1) -> list[tuple[str, Json]] | None:
    """The fields of a multipart body by name; None if the body is not whole."""
    from cassette.http.multipart import parse_multipart

    parts = parse_multipart(body)
    if parts is None:
        return None
    fields = []
    for part in parts:
        kind = part.content_type
        inner = None
        if kind and kind.lower().startswith("multipart/") and depth < _DEEPEST_MULTIPART:
            inner = _multipart(part.content, depth + 1)
        value: Json
        if inner is None:
            value = _content(part.content)
        else:
            value = _grouped(inner)
            kind = media_type(kind)
        if part.filename is not None:
            value = {"filename": _as_text(part.filename), "type": kind, "content": value}
        fields.append((_as_text(part.name or "part"), value))
    return fields
