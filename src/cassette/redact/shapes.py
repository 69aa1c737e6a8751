"""Secrets that need no name: keys of a well-known shape, and well-known places for one."""

import re
from collections.abc import Iterator
from functools import cache

from cassette.redact import looks
from cassette.redact.logins import CALLS, COMMANDS, Place, password_before_host, secret_argument
from cassette.redact.masks import MASK, Found, with_digest
from cassette.values.regexes import lazy_regex

_RUN = rb"[A-Za-z0-9_-]"
_ALNUM = rb"[A-Za-z0-9]"
_BASE64 = rb"[A-Za-z0-9+/]"
# What follows each prefix.
_SHAPES = {
    b"sk-": _RUN + rb"{20,}",
    b"sk_": rb"(?:live_|test_)?%s{24,}" % _ALNUM,
    b"rk_": rb"(?:live|test)_%s{24,}" % _ALNUM,
    b"whsec_": _BASE64 + rb"{24,}={0,2}",
    b"csk-": rb"[a-z0-9]{32,}",
    b"gsk_": _ALNUM + rb"{20,}",
    b"tvly-": rb"(?:dev-|prod-)?%s{20,}" % _ALNUM,
    b"ek_": rb"[0-9a-f]{32,}",
    b"AIza": _RUN + rb"{30,45}",
    b"AQ.": rb"A%s{30,}" % _RUN,
    b"ya29.": rb"[\w.-]{19,}[\w-]",
    b"1//0": _RUN + rb"{40,}",
    b"AKIA": rb"[A-Z0-9]{16}",
    b"ASIA": rb"(?=[A-Z]{0,15}[0-9])[A-Z0-9]{16}",
    b"ABSK": rb"(?:QmVkcm9ja0FQSUtleS%s{20,}+|%s{60,200}+)={0,2}+" % (_BASE64, _BASE64),
    b"bedrock-api-key-": _BASE64 + rb"{40,}={0,2}",
    b"xox": rb"[abeprs]-[A-Za-z0-9-]{10,}",
    b"xapp-": rb"\d-[A-Za-z0-9-]{20,}",
    b"SG.": rb"%s{22}\.%s{43}" % (_RUN, _RUN),
    b"hvs.": _RUN + rb"{24,}",
    b"sbp_": rb"[0-9a-f]{40}",
    b"glsa_": _ALNUM + rb"{32}_[0-9a-f]{8}",
    b"pypi-AgE": _RUN + rb"{50,}",
    b"ATATT3x": _RUN + rb"{100,}+=[0-9A-F]{8}",
    b"tskey-": rb"[a-z]{3,8}-%s{8,}+-%s{20,}" % (_ALNUM, _ALNUM),
    b"AGE-SECRET-KEY-1": rb"[A-Z0-9]{58}",
    b"eyJ": rb"%s{8,}+\.(?:eyJ%s{4,}+|e30)\.%s*+" % (_RUN, _RUN, _RUN),
    **dict.fromkeys((b"dapi", b"fc-"), rb"[0-9a-f]{32}(?!\.\w)"),
    **dict.fromkeys((b"dp.st.", b"dp.pt."), rb"(?:[\w-]{2,35}\.)?%s{40,44}" % _ALNUM),
    **dict.fromkeys((b"glpat-", b"GOCSPX-"), _RUN + rb"{20,}"),
    **dict.fromkeys((b"nvapi-", b"tgp_v1_", b"jina_"), _RUN + rb"{32,}"),
    **dict.fromkeys((b"lsv2_", b"github_pat_", b"pcsk_", b"sb_secret_"), rb"\w{30,}"),
    **dict.fromkeys((b"ghp_", b"gho_", b"ghs_", b"ghu_", b"ghr_"), _ALNUM + rb"{30,}"),
    **dict.fromkeys((b"xai-", b"pplx-", b"hf_", b"r8_", b"npm_", b"ntn_"), _ALNUM + rb"{30,}"),
    **dict.fromkeys((b"shpat_", b"dop_v1_", b"lin_api_"), _ALNUM + rb"{32,}"),
}
# A key starts a word, though an escape such as `\n`, `%20` or a colour may end in a letter.
WORD_START = (
    rb"(?:(?<![A-Za-z0-9+_-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\\u[0-9a-f]{4})"
    rb"|(?<=\[\dm)|(?<=\[\d\dm))"
)
# In protobuf, a field's tag and its length come first, and the length may read as a letter.
_FIELD_START = rb"(?<=[\x12\x1a].)|(?<=\A\n.)|(?<=[\x00-\x08\x0e-\x1a].\n.)"
# A line that a diff adds or removes starts with a sign.
KEY_START = lazy_regex(rb"%s|(?<=\n[+-])|(?<=\\n[+-])|%s" % (WORD_START, _FIELD_START))
_ENCODED_BEFORE = lazy_regex(rb"%s{40}(?:\r?\n)?\Z" % _BASE64)
_ENCODED_AFTER = lazy_regex(rb"(?:\r?\n)?%s{40}" % _BASE64)

_CONTROL = lazy_regex(rb"[\x00-\x08\x0e-\x1a]")

_BEGIN = rb"-----BEGIN[A-Z0-9 ]{0,20} PRIVATE KEY(?: BLOCK)?-----"
_PRIVATE_KEY = lazy_regex(
    _BEGIN + rb"(?:(?P<whole>[^-]*+(?>-(?!----)[^-]*+)*+)-----END[A-Z0-9 ]{1,40}-----"
    rb"|(?P<cut_off>(?>\s++\w[\w-]*: .{0,80}){0,4}+(?>(?>\s|\\[nr])++[\w+/=]{16,}+)++))"
)
# In source code and in lists of lines, a key goes on in the next string.
_KEY_OPENING = lazy_regex(rb"%s(?>\\[nr])*+((?>\\[nr]|[\w+/=])*+)" % _BEGIN)
_KEY_PIECE = lazy_regex(
    rb"""(?>\\[nr])*+["'](?>[\s+,.;&()\\]|\w{1,32}+ ?[+.(=]=?){0,128}+[bu@]?["'](?>\\[nr])*+"""
    rb"""((?>%s|=)++)(?=["'\\]|-----END)""" % _BASE64
)
_KEY_LINE = lazy_regex(rb"%s{40}|%s{16}={0,2}(?:[\r\n]|\\[rn]|\Z)" % (_BASE64, _BASE64))


def _is_basic_login(value: str) -> bool:
    return len(value) % 4 == 0 and looks.is_random(value)


_KEY_IN_PATH = (
    *(b"infura.io/v3/", b"alchemy.com/v2/", b"quiknode.pro/", b"exchangerate-api.com/v6/"),
    *(
        b"weather.net/forecast/",
        b"darksky.net/forecast/",
        b"zapier.com/api/mcp/s/",
        b"hc-ping.com/",
    ),
)
# The arguments of a browser's tool: which field it types into, and what.
_TYPED_PASSWORD = (
    rb' ?"(?:[^"\\]|\\.){0,80}?(?i:password)(?>[^"\\]|\\.){0,80}+",'
    rb'(?: ?"\w{1,16}": ?"?[\w-]{1,32}"?,){0,2} ?"(?:text|value)": ?"([^"\\]{1,256}+)"'
)
_PLACES: dict[bytes, Place] = {
    **COMMANDS,
    b"bearer": (rb"""(?: +| ?["'] ?[+.,] ?["'])([\w.~+/-]{11,}[\w~+/-]=*)""", looks.is_token),
    b"basic ": (rb"(?<=Basic )(%s{12,}+={0,2})(?![\w-])" % _BASE64, _is_basic_login),
    b"/bot": (rb"\d{5,}(?::|%3[Aa])([\w-]{20,})", looks.could_be_key),
    b":aa": (rb"(?<=\d{6}:AA)([\w-]{32,34})(?![\w-])", looks.is_token),
    b"/services/t": (rb"[A-Z0-9]{6,}/B[A-Z0-9]{6,}/([\w-]{16,})", looks.could_be_key),
    b"/workflows/t": (rb"[A-Z0-9]{6,}/A[A-Z0-9]{6,}/\d+/([\w-]{16,})", looks.is_token),
    b"/triggers/": (rb"[TE][A-Z0-9]{6,}/\d+/([\w-]{16,})", looks.is_token),
    b"/webhooks/": (rb"\d{15,}/([\w-]{20,})", looks.could_be_key),
    b"/incomingwebhook/": (rb"(\w{20,})", looks.is_token),
    b"/hooks/catch/": (rb"\d+/(\w{5,})", looks.could_be_password),
    b"/bot/v2/hook/": (rb"([\w-]{20,})", looks.is_token),
    b"/with/key/": (rb"([\w-]{16,})", looks.is_token),
    **dict.fromkeys(
        (b"/hooks/", b"/webhook/"), (rb"(?P<id>[\w-]{20,}+)(?![./]\w)", looks.is_key_and_no_id)
    ),
    **dict.fromkeys(_KEY_IN_PATH, (rb"([\w=-]{20,})", looks.is_token)),
    b";jsessionid=": (rb"([\w.-]{16,})", looks.is_token),
    b":thin:": (rb"\w{1,64}/([^\s@]{1,128})@", looks.could_be_password),
    b":5432:": (rb"(?m)[\w*-]{1,64}:[\w*-]{1,64}:(\S{1,128})$", looks.could_be_password),  # .pgpass
    b"-b ": (rb"""["']?\w{0,32}(?i:session|sid|token)\w{0,32}=([\w.%-]{16,})""", looks.is_token),
    **dict.fromkeys((b'"selector":', b'"element":'), (_TYPED_PASSWORD, looks.looks_chosen)),
    # The keys of Airtable, Discord's bots and Resend start with nothing rare enough to look for.
    b"airtable": (rb".{0,40}?\b(pat%s{14}\.[0-9a-f]{64})\b" % _ALNUM, looks.is_token),
    b".run(": (rb"""["']([MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,38})["']""", looks.is_token),
    b"resend(": (rb"""["'](re_\w{24,})""", looks.is_token),
    # OpenWeather's name for its key.
    b"appid=": (rb"(?<=[?&]appid=)([0-9a-f]{32})\b", looks.is_token),
}
PRIVATE_KEY_PREFIX = b"-----BEGIN"
PREFIXES = (*_SHAPES, PRIVATE_KEY_PREFIX)
LEADS = (*_PLACES, *CALLS, b"@")


def follows_encoded_data(data: bytes, start: int) -> bool:
    before = _ENCODED_BEFORE.search(data, max(start - 42, 0), start)
    return before is not None and _is_base64(before[0])


def is_binary(data: bytes) -> bool:
    return _CONTROL.search(data) is not None


def is_in_binary_data(data: bytes, position: int) -> bool:
    """Whether the bytes around a position are no text. A video holds any short name by chance."""
    around = data[max(position - 64, 0) : position + 64]
    if around.isascii():
        return False
    return around.decode(errors="replace").count("\ufffd") >= 16 and bool(_CONTROL.search(around))


def _is_base64(run: bytes) -> bool:
    """Whether a run of base64's alphabet is not just a long path or a digest."""
    return not run.islower() and looks.is_random(run.decode().replace("/", ""))


def key_at(data: bytes, start: int, prefix: bytes) -> Found | None:
    """The key that starts with `prefix` at `start`."""
    if prefix not in _SHAPES:
        return _private_key_at(data, start)
    key = _shape(prefix).match(data, start)
    if key is None or not KEY_START.match(data, start):
        return None
    rest = key[0][len(prefix) :].decode()
    if prefix == b"eyJ":
        return Found(*key.span())
    if prefix.isalnum():
        # Base64 may hold such a prefix by chance, after a slash or at the start of a line.
        after = _ENCODED_AFTER.match(data, key.end())
        if follows_encoded_data(data, start) or (after and _is_base64(after[0])):
            return None
    elif looks.reads_as_data(rest):
        return None  # as in sk-learn-is-a-library
    if rest.endswith("EXAMPLE") or "xxxxxx" in rest.lower() or looks.is_example(rest):
        return None
    return Found(*key.span())


@cache
def _shape(prefix: bytes) -> re.Pattern[bytes]:
    return re.compile(re.escape(prefix) + _SHAPES[prefix] + rb"(?![\w+-])")


def _private_key_at(data: bytes, start: int) -> Found | None:
    key = _PRIVATE_KEY.match(data, start)
    if key is None:
        return None
    # Code that handles keys has both markers too, but no key right after the first.
    opening = (key["whole"] or key["cut_off"] or b"")[:256]
    if _KEY_LINE.search(opening):
        return Found(*key.span())
    return None


def private_key_pieces(data: bytes, start: int) -> Iterator[Found]:
    """The parts of the private key at `start`, if it is spread over several strings."""
    opening = _KEY_OPENING.match(data, start)
    if opening is None:
        return
    piece = _KEY_PIECE.match(data, opening.end())
    if piece is None or not _KEY_LINE.search(opening[1] + piece[1]):
        return
    if opening[1]:
        yield Found(*opening.span(1))
    while piece:
        yield Found(*piece.span(1))
        piece = _KEY_PIECE.match(data, piece.end())


def secret_after(data: bytes, end: int, lead: bytes) -> Found | None:
    """The secret in the place that `lead`, which ends at `end`, announces."""
    if lead in CALLS:
        return secret_argument(data, end, lead)
    if lead == b"@":
        return password_before_host(data, end - 1)
    place = _place(lead).match(data, end)
    if place is None or place.lastindex is None:
        return None
    value = place[place.lastindex]
    is_secret = _PLACES[lead][1]
    if value.startswith(MASK) or not is_secret(value.decode(errors="replace")):
        return None
    if place.lastgroup == "id":
        return Found(*place.span("id"), with_digest(value.decode()))
    return Found(*place.span(place.lastindex))


@cache
def _place(lead: bytes) -> re.Pattern[bytes]:
    return re.compile(_PLACES[lead][0])
