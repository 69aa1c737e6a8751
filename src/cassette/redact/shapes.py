"""Secrets that need no name: keys of a well-known shape, and well-known places for one."""

import re
from collections.abc import Iterator
from functools import cache

from cassette.redact import looks, randomness, stand_ins, syntax
from cassette.redact.keys import ALNUM, BASE64, HEX, KEY_FORMATS, MARKED_KEYS
from cassette.redact.logins import CALLS, COMMANDS, Place, password_before_host, secret_argument
from cassette.redact.masks import MASK, Found, with_digest
from cassette.values.regexes import lazy_regex

# A key starts a word, though an escape such as `\n`, `%20` or a colour may end in a letter.
WORD_START = (
    rb"(?:(?<![A-Za-z0-9+_-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\\u[0-9a-f]{4})"
    rb"|(?<=\[\dm)|(?<=\[\d\dm))"
)
# In protobuf, a field's tag and its length come first, and the length may read as a letter.
_FIELD_START = rb"(?<=[\x12\x1a].)|(?<=\A\n.)|(?<=[\x00-\x08\x0e-\x1a].\n.)"
# A line that a diff adds or removes starts with a sign.
KEY_START = lazy_regex(rb"%s|(?<=\n[+-])|(?<=\\n[+-])|%s" % (WORD_START, _FIELD_START))
_ENCODED = lazy_regex(BASE64 + b"+")
_ENCODED_BEFORE = lazy_regex(rb"%s{40}(?:\r?\n)?\Z" % BASE64)
_ENCODED_AFTER = lazy_regex(rb"(?:\r?\n)?%s{40}" % BASE64)
# A line of git's base 85, after a heading or another such line.
_IN_BINARY_PATCH = lazy_regex(
    rb"(?:(?:patch|\n)\r?\n(?:literal|delta) \d++|\nz%(digit)s{65})\r?\n[A-Za-z]%(digit)s*+\Z"
    % {b"digit": rb"[\w!#$%&()*+;<=>?@^`{|}~-]"}
)

_CONTROL = lazy_regex(rb"[\x00-\x08\x0e-\x1a]")

_BEGIN = rb"-----BEGIN[A-Z0-9 ]{0,20} PRIVATE KEY(?: BLOCK)?-----"
_PRIVATE_KEY = lazy_regex(
    _BEGIN + rb"(?:(?P<whole>[^-]*+(?>-(?!----[A-Z])[^-]*+)*+)-----END[A-Z0-9 ]{1,40}-----"
    rb"|(?P<cut_off>(?>\s++\w[\w-]*: .{0,80}){0,4}+"
    rb"(?>(?>%s-?|\s|\\[nr])++[\w+/=]{16,}+)++))" % syntax.NEXT_LINE
)
# In source code and in lists of lines, a key goes on in the next string.
_KEY_OPENING = lazy_regex(rb"%s(?>\\[nr])*+((?>\\[nr]|[\w+/=])*+)" % _BEGIN)
_KEY_PIECE = lazy_regex(
    rb"""(?>\\[nr])*+["'](?>[\s+,.;&()\\]|\w{1,32}+ ?[+.(=]=?){0,128}+[bu@]?["'](?>\\[nr])*+"""
    rb"""((?>%s|=)++)(?=["'\\]|-----END)""" % BASE64
)
_KEY_LINE = lazy_regex(rb"%s{40}|%s{16}={0,2}(?:[\r\n]|\\[rn]|\Z)" % (BASE64, BASE64))


def _is_basic_login(value: str) -> bool:
    return len(value) % 4 == 0 and randomness.is_random(value)


def _around_mark(before: int, key: bytes) -> Place:
    """The place of a key that began some characters before the end of its mark."""
    return rb"(?<=%s(?=(%s)(?![\w+/~-])).{%d})" % (WORD_START, key, before), looks.could_be_key


_KEY_IN_PATH = (
    *(b"infura.io/v3/", b"alchemy.com/v2/", b"quiknode.pro/", b"exchangerate-api.com/v6/"),
    *(b"weather.net/forecast/", b"darksky.net/forecast/", b"zapier.com/api/mcp/s/"),
    *(b"hc-ping.com/", b"dl.cloudsmith.io/", b"anaconda.org/t/", b"loggly.com/inputs/"),
    *(b"pagerduty.com/integration/", b"sctapi.ftqq.com/", b"/build_hooks/", b".fury.io/"),
    *(b"sumologic.com/receiver/v1/http/", b"datadoghq.com/v1/input/", b"infura.io/ws/v3/"),
    *(b"alchemy.com/nft/v3/", b"core.chainstack.com/", b"1.make.com/", b"2.make.com/"),
)
# Such a link lets anyone in who has it, unless what follows is only an id.
_TOKEN_OR_ID_IN_PATH = (
    *(b"/hooks/", b"/webhook/", b"password/reset/", b"/password-reset/", b"/magic-link/"),
    *(b"/verify-email/", b"/confirm-email/", b"/auth/magic/"),
)
# The arguments of a browser's tool: which field it types into, and what.
_TYPED_PASSWORD = (
    rb' ?"(?:[^"\\]|\\.){0,80}?(?i:password)(?>[^"\\]|\\.){0,80}+",'
    rb'(?: ?"\w{1,16}": ?"?[\w-]{1,32}"?,){0,2} ?"(?:text|value)": ?"([^"\\]{1,256}+)"'
)
_PLACES: dict[bytes, Place] = {
    **COMMANDS,
    **{mark: _around_mark(*key) for mark, key in MARKED_KEYS.items()},
    b"bearer": (rb"""(?: +| ?["'] ?[+.,] ?["'])([\w.~+/-]{11,}[\w~+/-]=*)""", looks.is_token),
    b"basic ": (rb"(?<=Basic )(%s{12,}+={0,2})(?![\w-])" % BASE64, _is_basic_login),
    b"/bot": (rb"\d{5,}(?::|%3[Aa])([\w-]{20,})", looks.could_be_key),
    b":aa": (rb"(?<=\d{6}:AA)([\w-]{32,34})(?![\w-])", looks.is_token),
    b"/services/t": (rb"[A-Z0-9]{6,}/B[A-Z0-9]{6,}/([\w-]{16,})", looks.could_be_key),
    b"/workflows/t": (rb"[A-Z0-9]{6,}/A[A-Z0-9]{6,}/\d+/([\w-]{16,})", looks.is_token),
    **dict.fromkeys(
        (b"/triggers/", b"/commands/", b"/actions/"),
        (rb"[TE][A-Z0-9]{6,}/\d+/([\w-]{16,})", looks.is_token),
    ),
    b"/integrations/deploy/": (rb"prj_\w+/(\w{10,})", looks.could_be_key),
    b"/webhooks/": (rb"\d{15,}/([\w-]{20,})", looks.could_be_key),
    b"/incomingwebhook/": (rb"(\w{20,})", looks.is_token),
    b"/hooks/catch/": (rb"\d+/(\w{5,})", looks.could_be_password),
    b"/bot/v2/hook/": (rb"([\w-]{20,})", looks.is_token),
    b"/with/key/": (rb"([\w-]{16,})", looks.is_token),
    **dict.fromkeys(
        _TOKEN_OR_ID_IN_PATH, (rb"(?P<id>[\w-]{20,}+)(?![./]\w)", looks.is_key_and_no_id)
    ),
    **dict.fromkeys(_KEY_IN_PATH, (rb"([\w=-]{16,})", looks.is_token)),
    b"/private-": (rb"([0-9a-f]{32})/\w+\.ics", looks.is_token),  # Google Calendar
    b"rpc.ankr.com/": (rb"(?:[\w-]{1,32}/){1,3}([0-9a-f]{64})", looks.is_token),
    b".bitrix24.": (rb"[a-z.]{2,6}/rest/\d+/(\w{16,})", looks.is_token),
    **dict.fromkeys(
        (b"rtmp://", b"rtmps://"),
        (rb"\S{1,64}/(?:live2|app|rtmp)/((?=[a-z_-]*\d)[\w-]{20,})", looks.could_be_password),
    ),
    b"/lights": (rb"(?<=/api/([\w-]{40})/lights)", looks.is_key_and_no_id),  # Philips Hue
    **dict.fromkeys(
        (b"x-honeycomb-team", b"newrelic.license"),
        (rb"""["']? ?[:=] ?["']?(\w{20,})""", looks.is_token),
    ),
    b"auth.user.info": (rb" ?= ?[\w.-]{1,64}:(\S{1,256})", looks.could_be_password),  # Kafka
    b"-reference clear-text=": (rb'"([^"\n]{1,256})"', looks.could_be_password),  # WildFly
    # InfluxDB's name for a password.
    **dict.fromkeys(
        (b"/write?db=", b"/query?db="),
        (rb"""\S{1,128}?&p=([^\s&"'\\]{1,128})""", looks.could_be_password),
    ),
    b";jsessionid=": (rb"([\w.-]{16,})", looks.is_token),
    b":thin:": (rb"\w{1,64}/([^\s@]{1,128})@", looks.could_be_password),
    **dict.fromkeys(  # .pgpass
        (b":5432:", b":5433:", b":5439:", b":6432:"),
        (rb"(?m)[\w*-]{1,64}:[\w*-]{1,64}:(\S{1,128})$", looks.could_be_password),
    ),
    b"-b ": (rb"""["']?\w{0,32}(?i:session|sid|token)\w{0,32}=([\w.%-]{16,})""", looks.is_token),
    **dict.fromkeys((b'"selector":', b'"element":'), (_TYPED_PASSWORD, looks.looks_chosen)),
    # The keys of Airtable, Discord and wallets start with nothing rare enough to look for.
    b"airtable": (rb".{0,40}?\b(pat%s{14}\.[0-9a-f]{64})\b" % ALNUM, looks.is_token),
    b".run(": (rb"""["']([MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,38})["']""", looks.is_token),
    **dict.fromkeys(
        (b"wallet(", b"from_key(", b"keytoaccount("),
        (rb"""["']((?:0x)?%s{64})["']""" % HEX, looks.could_be_key),
    ),
    # LaunchDarkly's keys read like ids anywhere else.
    **dict.fromkeys(
        (b"ldclient", b"launchdarkly"),
        (rb".{0,40}?\b(sdk-[0-9a-f]{8}-[0-9a-f-]{27})\b", looks.could_be_password),
    ),
    b"eosdis.nasa.gov/api/": (rb"\w{1,32}/(?:csv|json)/([0-9a-f]{32})/", looks.is_token),
    # The names that Open Exchange Rates and OpenWeather have for their keys.
    b"openexchangerates.org/": (rb"\S{1,128}?[?&]app_id=([0-9a-f]{32})\b", looks.is_token),
    b"appid=": (rb"(?<=[?&]appid=)([0-9a-f]{32})\b", looks.is_token),
}
PRIVATE_KEY_PREFIX = b"-----BEGIN"
PREFIXES = (*KEY_FORMATS, PRIVATE_KEY_PREFIX)
LEADS = (*_PLACES, *CALLS, b"@")


def follows_encoded_data(data: bytes, start: int) -> bool:
    if _IN_BINARY_PATCH.search(data, max(start - 140, 0), start):
        return True
    before = _ENCODED_BEFORE.search(data, max(start - 42, 0), start)
    return before is not None and _is_base64(before[0])


def _is_within_line_of_base64(data: bytes, start: int, end: int) -> bool:
    around = data[max(start - 16, 0) : start] + data[end : end + 16]
    return len(around) == 32 and _ENCODED.fullmatch(around) is not None and _is_base64(around)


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
    return not run.islower() and randomness.is_random(run.decode().replace("/", ""))


def key_at(data: bytes, start: int, prefix: bytes) -> Found | None:
    """The key that starts with `prefix` at `start`."""
    if prefix not in KEY_FORMATS:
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
        if _is_within_line_of_base64(data, *key.span()):
            return None
    elif (
        randomness.reads_as_data(rest) or randomness.is_spelt_out(rest) or randomness.is_slug(rest)
    ):
        return None  # as in sk-learn-is-a-library, or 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
    if rest.endswith("EXAMPLE") or "xxxxxx" in rest.lower() or stand_ins.is_example(rest):
        return None
    return Found(*key.span())


@cache
def _shape(prefix: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"%s(?:%s)(?![\w+-])" % (re.escape(prefix), KEY_FORMATS[prefix]))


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
