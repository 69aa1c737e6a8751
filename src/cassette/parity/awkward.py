"""Texts, values and names that stores get wrong, listed by kind. `sweeps.py` writes them."""

from itertools import product
from string import ascii_lowercase, punctuation

from cassette.values.json import Json

# NUL has cases of its own, since PostgreSQL refuses it.
_CHARACTERS = "".join(map(chr, [*range(1, 0x250), *range(0x2000, 0x2070)]))
_SCRIPTS = "图书馆 مكتبة e\u0301 \ufb01 \uff21 \u212b \ufeff \ufffd \ue000 📚 👩\u200d💻 \U00020bb7"
# An escape, a comment or a placeholder starts with a sign or two, in any language.
_SIGN_PAIRS = " ".join(map("".join, product(punctuation, repeat=2)))
_ESCAPES = " ".join(map("".join, product("\\%$:", ascii_lowercase + "01")))
_MARKUP = (
    "%20 %C3%A9 =20 \\x41 \\u0041 \\u0000 &lt; &#39; &nbsp; <script>a()</script> <!-- a --> ]]> "
    "{{name}} ${HOME} %(name)s /* a */ [1,] NaN Infinity True None https://example.com/?a=1&b=2 "
    "ann@example.com +1 202 555 0100 a  b\t\tc \n\n\n---\n```json\n{}\n```\r\n\r\n"
)
# A parser, or a column's type, takes these for something other than text.
_LOOKALIKES = [
    *("null", "None", "undefined", "NULL", "\\N", "true", "False", "no", "NaN", "Infinity"),
    *("0", "12", "-3", "007", "1.50", "1e3", "0x1F", "1,000", "12:30"),
    *("[]", "{}", "[1, 2]", '{"a": 1}', "aGVsbG8=", "b'a'", "data:text/plain;base64,aGk="),
    *("2026-01-31", "2026-01-31 12:00:00", "2026-01-31T12:00:00.120Z"),
    *("9F1C2B3A-4D5E-4F60-8A7B-0C1D2E3F4A5B", "65f1c2b3a4d5e4f608a7b0c1"),
]
# What is trimmed, unquoted or taken for a marker at a text's ends.
_ENDS = [f"{sign}a{sign}" for sign in " \t\n\r\xa0\ufeff\"'`\\/=#@$;,"]

TEXTS = [_CHARACTERS, _SCRIPTS, _SIGN_PAIRS, _ESCAPES, _MARKUP, *_LOOKALIKES, *_ENDS]

# Names that are one name to a pattern, a collation, a file system, a URL or a number's column.
# Each comes before those that it would match as a pattern or a prefix. None leaves a folder.
SIMILAR_NAMES = [
    *("vis*", "vis%", "vis?t", "vis_t", "vis.t", "[v]isit", "vis", "visit", "visit2", "Visit"),
    *("vis t", "vis+t", "vis-t", "vis/t", "vis%2Ft", "vis\\t", "vis't", 'vis"t', "vis@t", "vis,t"),
    *(".visit", "_visit", "-visit", "visit.json"),
    *("v\xedsit", "vi\u0301sit", "访问", "访客", "📚", "📖", "0", "7", "07", "null"),
    "9f1c2b3a-4d5e-4f60-8a7b-0c1d2e3f4a5b",
    "9F1C2B3A-4D5E-4F60-8A7B-0C1D2E3F4A5B",
    "v" * 80 + "a",
    "v" * 80 + "b",
]
# What a store may put between the names in a key. The colon has cases of its own.
SEPARATORS = ["", *"/_-.|#@"]

# Keys that a store, a serialiser or the session itself has a use for.
_RESERVED_KEYS = [
    *("id", "_id", "type", "state", "events", "data", "value", "version", "ttl", "metadata"),
    *("app_name", "user_id", "session_id", "timestamp", "created_at", "updated_at", "content"),
    *("$ref", "$set", "__type__", "__class__", "__proto__", "items", "self", "password", "token"),
    *("app", "user", "temp", "User:a", "Temp:a", "a:b:c", "a:user:b", "a:temp:b", "a:app:b"),
    *("snake_case", "camelCase", "a[0]", "a~1b", " a", "k" * 300),
]
KEYS = [*SIMILAR_NAMES, *_RESERVED_KEYS]


def _numbers() -> list[Json]:
    numbers: list[Json] = [0, 0.5, 19.99, 1 / 3, 1e-7, 1e21, 1_767_268_800, 1_767_268_800_123]
    for bits in (15, 31, 32, 53, 63, 64):
        numbers += [2**bits + 1, -(2**bits) - 1]
    return numbers


def _nested(levels: int) -> Json:
    value: Json = "bottom"
    for _ in range(levels // 2):
        value = {"in": [value]}
    return value


_SHAPES: list[Json] = [
    *(None, True, False, "", [], {}, [[]], [{}], [None], {"a": None}, {"a": ""}, {"a": {}}),
    *(["a"], ["b", "a", "b"], [2, 1, 2], [1, "1", True, None, 1.5], [[1, 2], [3]], [["a", 1]]),
    [{"id": 2, "a": 1}, {"id": 1}, {"id": 2, "a": 1}],
    {"0": "a", "1": "b"},
    {"": 1, "temp:a": 2, "user:a": 3, "app:a": 4},
    {"type": "text", "value": 1},
    {key: key for key in KEYS},
    # Serialisers mark a type by an object's only key.
    [{key: "1"} for key in (*_RESERVED_KEYS, "$date", "$oid", "$binary", "__bytes__", "S", "N")],
    list(range(1100)),
    [number / 7 for number in range(400)],
    _nested(40),
]
VALUES: list[Json] = [*TEXTS, *_numbers(), *_SHAPES]
