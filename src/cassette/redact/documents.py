"""Documents that say which of their values are secrets, whatever those are called."""

from collections.abc import Callable, Iterator
from itertools import islice

from cassette.redact import looks, names, stand_ins, syntax
from cassette.redact.masks import MASK, Found
from cassette.redact.mentions import Mention
from cassette.values.regexes import lazy_regex

# A secret, and the name that it has in its document.
Named = tuple[bytes, Found]

_LONGEST_MANIFEST = 65536
_MOST_BLOCKS = 4
_BORDERS = (b"kind:", b'kind"', b"apiVersion")
# A mapping in braces, or the indented lines of one, with the blank ones and comments among them.
_VALUES = lazy_regex(
    rb'\b(?:data|stringData)"?: *+(?:\{[^{}]*+|(?:#[^\r\n]*+)?(?>\r?\n(?>%s)'
    rb"(?:[ \t]{2,}+(?!metadata:)[^\r\n]*+|(?<=#)[^\r\n]*+|[ \t]*+(?=\r?\n)))++)" % syntax.GUTTER
)
_ENTRY = lazy_regex(
    rb"""(?<![\w.-])(?P<name>[\w.-]{1,253}+)"?: ?["']?(?P<value>[^\s"',]++)(?! [^\s#])"""
)
_PUBLIC_FILES = (b".crt", b".pub")
_LONGEST_WEB_KEY = 4096
_PRIVATE_MEMBER = lazy_regex(rb'"([kdpq]|d[pq]|qi)": ?"([\w-]{20,}+)"')
_LONGEST_OPERATION = 4096
_MOST_ARGUMENTS = 64
_WHOLE_VARIABLE = lazy_regex(rb"""[\s,]*+["']([A-Z][A-Z\d_]*+)=([^"'\\\n]*+)["']""")
_USER_LINE = lazy_regex(rb'\S{0,8}+%s"([a-z\d_.-]{1,64}+)" ++"([^"\n]{1,256}+)"' % syntax.NEXT_LINE)
_VARIABLES = lazy_regex(rb'": ?\{')
_PASSED_VARIABLE = lazy_regex(rb"(?:\\[nt]|\b)(\w{1,64}+): ?\$(\w{1,64}+)")
_VARIABLE = lazy_regex(rb'"(\w{1,64}+)": ?"([^"\\]*+(?>\\.[^"\\]*+)*+)"')


def _in_manifest(data: bytes, start: int, end: int) -> Iterator[Named]:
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
        for entry in _ENTRY.finditer(data, *values.span()):
            is_public = entry["name"].endswith(_PUBLIC_FILES)
            if not is_public and looks.is_key_and_no_id(entry["value"].decode(errors="replace")):
                yield entry["name"], Found(*entry.span("value"))


def _in_web_key(data: bytes, start: int, end: int) -> Iterator[Named]:
    """The private members of a JSON Web Key."""
    first = data.rfind(b"{", max(start - _LONGEST_WEB_KEY, 0), start)
    last = data.find(b"}", end, start + _LONGEST_WEB_KEY)
    if first >= 0 and last >= 0:
        for member in _PRIVATE_MEMBER.finditer(data, first, last):
            yield member[1], Found(*member.span(2))


def _in_operation(data: bytes, start: int, end: int) -> Iterator[Named]:
    """The variables that a GraphQL operation passes as secrets, as in `login(password: $p)`."""
    if not _VARIABLES.match(data, end):
        return
    last = end + _LONGEST_OPERATION
    passed = _PASSED_VARIABLE.finditer(data, max(start - _LONGEST_OPERATION, 0), last)
    arguments = {each[2]: each[1] for each in islice(passed, _MOST_ARGUMENTS)}
    if not arguments:
        return
    for variable in islice(_VARIABLE.finditer(data, end + 1, last), _MOST_ARGUMENTS):
        argument = arguments.get(variable[1], b"")
        kind = names.kind_of(argument.decode())
        # A variable that has its argument's name is found by that name.
        if kind and argument != variable[1]:
            mention = Mention(data, argument.decode(), kind, *variable.span(1))
            if mention.is_secret(variable[2].decode(errors="replace"), "stated"):
                yield variable[1], Found(*variable.span(2))


def _in_environment(data: bytes, start: int, end: int) -> Iterator[Named]:
    """The variables of a service or a container, whose values go on to their strings' ends."""
    variable = _WHOLE_VARIABLE.match(data, end)
    while variable:
        value = variable[2].decode(errors="replace")
        # A value of one word is found by its name.
        is_password = names.kind_of(variable[1].decode()) in ("password", "likely password")
        is_masked_in_part = variable[2].startswith(MASK)
        if is_password and " " in value and (is_masked_in_part or not stand_ins.is_example(value)):
            yield variable[1], Found(*variable.span(2))
        variable = _WHOLE_VARIABLE.match(data, variable.end())


def _in_user_list(data: bytes, start: int, end: int) -> Iterator[Named]:
    """The passwords of PgBouncer's file of users, below a line that names it."""
    line = _USER_LINE.match(data, end)
    while line:
        if looks.could_be_password(line[2].decode(errors="replace")):
            yield line[1], Found(*line.span(2))
        line = _USER_LINE.match(data, line.end())


# By the literal that marks a kind of document: its secrets, given where that literal stands.
DOCUMENTS: dict[bytes, Callable[[bytes, int, int], Iterator[Named]]] = {
    **dict.fromkeys((b"kind: secret", b'"kind": "secret', b'"kind":"secret'), _in_manifest),
    **dict.fromkeys((b"environment=", b'"env": [', b" -e ", b" --env "), _in_environment),
    b"userlist.txt": _in_user_list,
    b'"kty': _in_web_key,
    b'"variables': _in_operation,
}
