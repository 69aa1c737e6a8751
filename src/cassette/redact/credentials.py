"""The credentials that a call carries, and the spellings in which they may turn up again."""

import json
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote

from cassette.redact.names import looks_generated

COOKIE_VALUE = re.compile(r"(?<==)[^;]+")
_SCHEME = re.compile(r"[A-Za-z][\w-]* +(?=\S+$)")
_AWS_KEY_ID = re.compile(r"AWS4-\S+ Credential=([^/]+)")


def credential_of(value: str) -> str:
    """A header's value without its scheme; of an AWS signature, the key's id."""
    if key_id := _AWS_KEY_ID.match(value):
        return key_id[1]
    scheme = _SCHEME.match(value)
    return value[scheme.end() :] if scheme else value


def credentials_in_header(name: str, value: str) -> Iterator[str]:
    if name.endswith("cookie"):
        values = COOKIE_VALUE.findall(value)
        yield from filter(looks_generated, values[:1] if name == "set-cookie" else values)
    else:
        yield credential_of(value)
        if value[:6].lower() == "basic ":
            with suppress(ValueError):
                user, _, password = b64decode(value[6:]).decode().partition(":")
                # Some APIs take the key as the user, with a filler for the password.
                yield password if len(password) > 1 else user


def spellings(secret: str) -> set[bytes]:
    """As it is, in a URL, and in JSON."""
    in_json = json.dumps(secret)[1:-1]
    # Go's encoder and Gson escape what is special in HTML.
    html_safe = (re.sub(signs, _unicode_escape, in_json) for signs in ("[&<>]", "[&<>=']"))
    in_php = in_json.replace("/", "\\/")
    forms = (secret, quote(secret, safe=""), quote(secret), in_json, in_php, *html_safe)
    return {form.encode() for form in forms}


def _unicode_escape(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"
