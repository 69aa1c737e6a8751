"""vcrpy's `filter_*` options, which take values out of a call or replace them."""

import json
import re
from collections.abc import Iterable, MutableMapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

from cassette.vcrpy.messages import Interaction, VcrRequest, media_type

_FIELD_NAME = re.compile(rb';\s*name="([^"]*)"')


class Replacements:
    """One filter option. Each item is a name to remove, or a name and what replaces its value.

    That may be a function of `key`, `value` and `request`. None removes the value.
    """

    def __init__(self, items: Iterable[Any]) -> None:
        self.by_name: dict[str, Any] = {}
        for item in items or ():
            if isinstance(item, str):
                self.by_name[item] = None
            else:
                self.by_name[item[0]] = item[1]

    def of(self, name: str, value: Any, request: VcrRequest) -> Any:
        replacement = self.by_name.get(name, value)
        if callable(replacement):
            return replacement(key=name, value=value, request=request)
        return replacement

    def apply(self, values: MutableMapping[str, Any], request: VcrRequest) -> None:
        for name in self.by_name:
            if name in values:
                replacement = self.of(name, values.pop(name), request)
                if replacement is not None:
                    values[name] = replacement


def filter_query(request: VcrRequest, replacements: Replacements) -> None:
    if not replacements.by_name:
        return
    parts = urlsplit(request.uri)
    kept = []
    # In sorted order, as vcrpy stores it: a suite may match on the whole URI.
    for name, value in sorted(parse_qsl(parts.query, keep_blank_values=True)):
        replacement = replacements.of(name, value, request)
        if replacement is not None:
            kept.append((name, replacement))
    request.uri = parts._replace(query=urlencode(kept)).geturl()


def filter_body(request: VcrRequest, replacements: Replacements, *, nested: bool) -> None:
    """Filter the members of a JSON object, or the fields of a form."""
    if not (replacements.by_name and request.body):
        return
    if request.has_parsed_body:
        _filter_json(request.body, request, replacements, nested)
        return
    # A body that is not what its type says has no fields.
    with suppress(json.JSONDecodeError, UnicodeDecodeError):
        if media_type(request) == "application/json":
            value = json.loads(request.body)
            _filter_json(value, request, replacements, nested)
            request.body = json.dumps(value)
        elif media_type(request) == "multipart/form-data":
            request.body = _filtered_parts(request, replacements)
        else:
            request.body = _filtered_form(request, replacements)


def _filter_json(value: Any, request: VcrRequest, replacements: Replacements, nested: bool) -> None:
    if isinstance(value, dict):
        replacements.apply(value, request)
        value = list(value.values())
    if nested and isinstance(value, list):
        for item in value:
            _filter_json(item, request, replacements, nested)


def _filtered_form(request: VcrRequest, replacements: Replacements) -> str:
    kept = []
    for field in request.body.decode().split("&"):
        name, has_value, value = field.partition("=")
        if not has_value or unquote_plus(name) not in replacements.by_name:
            kept.append(field)
            continue
        replacement = replacements.of(unquote_plus(name), value, request)
        if replacement is not None:
            kept.append(f"{name}={replacement}")
    return "&".join(kept)


def _filtered_parts(request: VcrRequest, replacements: Replacements) -> bytes:
    delimiter: bytes = request.body.partition(b"\r\n")[0]
    kept = []
    for part in request.body.split(delimiter or b"--"):
        head, gap, content = part.partition(b"\r\n\r\n")
        found = _FIELD_NAME.search(head)
        if not found or found[1].decode() not in replacements.by_name:
            kept.append(part)
            continue
        value = content.removesuffix(b"\r\n").decode(errors="replace")
        replacement = replacements.of(found[1].decode(), value, request)
        if isinstance(replacement, str):
            replacement = replacement.encode()
        if replacement is not None:
            kept.append(head + gap + replacement + b"\r\n")
    return (delimiter or b"--").join(kept)


def swap_sensitive_data(call: Interaction, option: Any, *, hide: bool) -> Interaction:
    """Put the placeholders of `filter_sensitive_data` for their values, or the values back."""
    for placeholder, value in dict(option or ()).items():
        if callable(value):
            value = value(*call)
        if value is None or value == "":
            continue
        old = str(value) if hide else str(placeholder)
        new = str(placeholder) if hide else str(value)
        request = VcrRequest(**_swapped(call.request._to_dict(), old, new))
        call = Interaction(request, _swapped(call.response, old, new))
    return call


def _swapped(value: Any, old: str, new: str) -> Any:
    if isinstance(value, str):
        return value.replace(old, new)
    if isinstance(value, bytes):
        return value.replace(old.encode(), new.encode())
    if isinstance(value, list):
        return [_swapped(item, old, new) for item in value]
    if isinstance(value, dict):
        return {key: _swapped(item, old, new) for key, item in value.items()}
    return value
