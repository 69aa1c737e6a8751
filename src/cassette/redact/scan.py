"""Finds secrets in any bytes, without parsing them, so that masking changes nothing else.

One pass finds the short literals that every secret comes with; patterns run only at those places.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick

from cassette.redact import names

_RUN = rb"[A-Za-z0-9_-]"
_SHAPES = {
    # A digit, a capital or a long unbroken run tells a key from "sk-learn-is-a-library".
    b"sk-": rb"(?=%s*(?:[0-9A-Z]|[a-z]{16}))%s{20,}" % (_RUN, _RUN),
    b"sk_": rb"(?:live_|test_)?[A-Za-z0-9]{24,}",
    b"csk-": rb"[a-z0-9]{32,}",
    b"gsk_": rb"[A-Za-z0-9]{20,}",
    b"xai-": rb"[A-Za-z0-9]{32,}",
    b"pplx-": rb"[A-Za-z0-9]{32,}",
    b"tvly-": rb"(?:dev-|prod-)?[A-Za-z0-9]{20,}",
    b"nvapi-": _RUN + rb"{32,}",
    b"hf_": rb"[A-Za-z0-9]{30,}",
    b"r8_": rb"[A-Za-z0-9]{32,}",
    b"ek_": rb"[0-9a-f]{32,}",
    b"lsv2_": rb"\w{32,}",
    b"AIza": _RUN + rb"{30,}",
    b"ya29.": rb"[A-Za-z0-9_.-]{20,}",
    b"AKIA": rb"[A-Z0-9]{16}(?![A-Za-z0-9+])",
    b"ASIA": rb"(?=[A-Z]*[0-9])[A-Z0-9]{16}(?![A-Za-z0-9+])",
    b"ABSK": rb"[A-Za-z0-9+/]{60,}={0,2}",
    **dict.fromkeys((b"ghp_", b"gho_", b"ghs_", b"ghu_", b"ghr_"), rb"[A-Za-z0-9]{30,}"),
    b"github_pat_": rb"\w{30,}",
    b"glpat-": _RUN + rb"{20,}",
    b"xox": rb"[abprs]-[A-Za-z0-9-]{10,}",
    b"eyJ": rb"%s{8,4096}\.eyJ%s{8,}\.%s*" % (_RUN, _RUN, _RUN),
    b"-----BEGIN": rb"[A-Z ]{0,20} PRIVATE KEY-----[\w+/=\s\\:,]{16,}(?:-----END[A-Z ]+-----)?",
}
# A key starts a word, though an escape such as `\n` or `%20` may end in a letter.
_WORD_START = rb"(?:(?<![A-Za-z0-9+_-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\\u[0-9a-f]{4}))"
_NAME_ENDINGS: tuple[bytes, ...] = (
    b"key",
    b"token",
    b"secret",
    b"password",
    b"passwd",
    b"pwd",
    b"cookie",
)
_NAME_ENDINGS += (b"auth", b"authorization", b"assertion")

_NAME_BEFORE = re.compile(rb"[\w.-]*")
# A member of JSON, even one that is cut off; a part of a multipart body; an element of XML.
_FIELD_VALUE = re.compile(
    rb'"\s*:\s*"([^"\\]*+(?:\\.[^"\\]*+)*+)(?:"|\Z)'
    rb'|"(?:\r\n[^\r]+){0,3}\r\n\r\n([^\r]+)\r\n--'
    rb"|>([^<\s]+)</"
)
_QUOTED_JSON_VALUE = re.compile(rb'\\+"\s*:\s*\\+"([^"\\\s]+)\\+"')
_ASSIGNED_VALUE = re.compile(rb"=([\w%+/.~-]+={0,2})(?![\w(\[])")
# What stands shortly before a bare `key` or `token` says what kind it is.
_ABOUT_LOGIN = re.compile(rb'(?i)auth[^}]*$|"api_key"[^}]*$')
_ABOUT_PAGES = re.compile(rb"(?i)(?:pag(?:e|ing|ination)|cursor|next|logprob)[^}]*$")
_BEARER_VALUE = re.compile(rb"([A-Za-z0-9_.~+/-]{20,}=*)")
_URL_PASSWORD = re.compile(rb"[\w.%-]{0,128}:([^\s/@\"\\]{1,256})@")


class Found(NamedTuple):
    """`field` is the name that gave the secret away, if it was a field's."""

    start: int
    end: int
    field: str = ""


_TRIGGERS = [
    *_SHAPES,
    *(ending + after for ending in _NAME_ENDINGS for after in (b'"', b"\\", b"=", b">")),
    b"signature=",
    b"credential=",
    b"bearer ",
    b"://",
]
_find_triggers = BytesAhoCorasick([t.lower() for t in _TRIGGERS]).find_matches_as_indexes


@cache
def _shape(prefix: bytes) -> re.Pattern[bytes]:
    return re.compile(_WORD_START + re.escape(prefix) + _SHAPES[prefix])


def find_secrets(data: bytes, keep: frozenset[str] = frozenset()) -> Iterator[Found]:
    """Spans may overlap. `keep` holds folded names that are no secrets."""
    for number, start, end in _find_triggers(data.lower(), overlapping=True):
        trigger = _TRIGGERS[number]
        if trigger in _SHAPES:
            if key := _shape(trigger).match(data, start):
                yield Found(*key.span())
        elif trigger in (b"bearer ", b"://"):
            pattern = _URL_PASSWORD if trigger == b"://" else _BEARER_VALUE
            if (value := pattern.match(data, end)) and _is_credential_in_prose(value[1]):
                yield Found(*value.span(1))
        elif found := _named_value(data, end - 1, keep):
            yield found


def _named_value(data: bytes, name_end: int, keep: frozenset[str]) -> Found | None:
    value = (
        _FIELD_VALUE.match(data, name_end)
        or _QUOTED_JSON_VALUE.match(data, name_end)
        or _ASSIGNED_VALUE.match(data, name_end)
    )
    if value is None:
        return None
    before = _NAME_BEFORE.match(data[max(name_end - 64, 0) : name_end][::-1])
    name = before[0][::-1].decode() if before else ""
    start, end = value.span(value.lastindex or 1)
    if start == end or names.folded(name) in keep:
        return None
    verdict = names.verdict_on(name)
    if value.re is not _FIELD_VALUE:
        secret = verdict == "certain" and _is_credential_in_prose(data[start:end])
        return Found(start, end) if secret else None
    if verdict == "doubtful":
        lead = data[max(name_end - 80, 0) : name_end]
        secret = _is_doubtful_secret(name.lower(), data[start:end].decode("latin-1"), lead)
        return Found(start, end, name) if secret else None
    return Found(start, end, name) if verdict == "certain" else None


def _is_doubtful_secret(name: str, value: str, lead: bytes) -> bool:
    """In a body these names are everyday words, so the value has to speak for itself."""
    if name.endswith("key"):
        return names.looks_generated(value) and _ABOUT_LOGIN.search(lead) is not None
    if name == "token":
        return names.looks_generated(value) and not _ABOUT_PAGES.search(lead)
    return names.could_be_credential(value) and not names.reads_as_data(value)


def _is_credential_in_prose(value: bytes) -> bool:
    """Prompts and replies are full of code samples, which must stay as they are."""
    text = value.decode("latin-1")
    return names.is_distinctive(text) and any(character.isdigit() for character in text)
