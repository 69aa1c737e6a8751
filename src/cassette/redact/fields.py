"""Values that stand apart from their name: in a field beside it, or in the lines below it.

Kubernetes, Terraform, .NET, HAR and HTML forms all write a setting as a `name` and a `value`.
"""

from collections.abc import Iterator

from cassette.redact import names, syntax
from cassette.redact.masks import Found
from cassette.redact.mentions import Link, Mention
from cassette.redact.values import link_of_field, value_at
from cassette.values.regexes import lazy_regex

_MOST_LINES = 64
_SCALAR = rb"""(?:"[^"\n]{0,256}+"|'[^'\n]{0,256}+'|[^\s"'<>{}\[\],;]{1,256}+)"""
_LIST = rb"\[[^\[\]{}]{0,256}+\]"
_FIELD = (
    rb"""(?:["']?[\w.:-]{1,32}["']?[ \t]*+(?:=>?|:)[ \t]*+(?:%s|%s)"""
    rb"""|--[\w-]{1,32}+(?:[ =](?!-)%s)?"""
    rb"""|<[\w-]{1,32}+(?: name="[\w.]{1,48}+")?>[^<]{0,256}+</[\w-]{1,32}+>"""
    rb"""|required|readonly|disabled)""" % (_SCALAR, _LIST, _SCALAR)
)
_BETWEEN = rb"(?:[,;]|>(?=\s{0,64}+<))?(?>\s{0,64}+# [^\n]{0,128}+){0,2}+%s" % syntax.BLANK
_VALUE_FIELD = (
    rb"""(?:["']?[\w:.-]{0,16}?(?i:value|default)["']?[ \t]*+(?:=>?|:)[ \t]*+|content=(?=["'])"""
    rb"""|--?(?i:value|body|secret-string|string-value) )"""
)
_VALUE_AFTER = lazy_regex(
    rb"""["']?(?:</[\w:-]{1,32}>| \{)?(?P<others>(?>%(between)s%(field)s){0,5}?)"""
    rb"""(?:%(between)s%(value)s|>?%(blank)s(?P<tag><[\w:-]{0,16}?(?i:value|string|item)>"""
    rb"""|<\w{1,16}+ name="\w{1,32}+\.value">))"""
    % {b"between": _BETWEEN, b"field": _FIELD, b"value": _VALUE_FIELD, b"blank": syntax.BLANK}
)
_NAME_FIELD = (
    rb"""(?:["'<]?[\w:-]{0,16}?(?i:name|key|id|type|label)["']?[ \t]*+(?:=>?|[:>])[ \t]*+"""
    rb"""|--(?:name|secret-id) |variable |output )["']?[\w./:-]{0,64}\Z"""
)
_IS_FIELDS_VALUE = lazy_regex(
    rb"""(?:(?i:name|key|id|type|label)(?:["']?[ \t]*+[:=>]>?| )|variable|output)[ \t]*+["']?"""
    rb"""[\w./:-]{0,64}\Z"""
)
_VALUE_BEFORE = lazy_regex(
    rb"""[vV]alue["']?[ \t]*+[:=][ \t]*+(%s)(?>%s%s){0,2}?%s%s"""
    % (_SCALAR, _BETWEEN, _FIELD, _BETWEEN, _NAME_FIELD)
)
_BLOCK_START = lazy_regex(rb"""["']?(?::|(?P<section>\]))[ \t]*+(?=\r?\n)""")
_LINE = lazy_regex(
    rb"""%s(?P<content>(?P<dash>- ++)?(?:["']?(?P<field>[\w.@-]{1,64}+)["']?(?::(?!\S)| ?=) *+)?)"""
    rb"""(?P<rest>[^\r\n]{0,1024}+)""" % syntax.NEXT_LINE
)

_PRINTS = lazy_regex(rb"[$#%] (?:cat|echo|printenv) \S*\Z")
_OUTPUT = lazy_regex(rb'"?\r?\n(\S{1,4096}+)(?=\r?\n|\Z)')


def in_value_field(mention: Mention) -> Iterator[Found]:
    """The secret in the `value` of the setting whose `name` is the mention."""
    data = mention.data
    after = _VALUE_AFTER.match(data, mention.end)
    if after is None:
        yield from _in_earlier_field(mention)
        return
    is_sure = not after["others"] and data[mention.end] not in b",\n"
    if not is_sure and not _IS_FIELDS_VALUE.search(mention.lead):
        return
    if after["tag"] is None:
        yield from value_at(mention, after.end())
        return
    text = syntax.ELEMENT_TEXT.match(data, after.end())
    if text:
        yield from mention.secrets_in(*text.span())


def _in_earlier_field(mention: Mention) -> Iterator[Found]:
    if b"alue" not in mention.lead:
        return
    lead_start = mention.start - len(mention.lead)
    before = _VALUE_BEFORE.search(mention.data, max(lead_start - 1, 0), mention.start)
    if before:
        yield from value_at(mention, before.start(1))


def in_block(mention: Mention) -> Iterator[Found]:
    """The secrets in the lines that YAML indents under a name, or in an INI file's section."""
    data = mention.data
    opening = _BLOCK_START.match(data, mention.end)
    if opening is None or (opening["section"] and not names.is_plural(mention.name)):
        return
    own_column = len(mention.lead) - mention.lead.rfind(b"\n") - 1
    if opening["section"]:
        own_column = -1
    block_column = None
    at = opening.end()
    for _ in range(_MOST_LINES):
        line = _LINE.match(data, at)
        if line is None:
            return
        at = line.end()
        column = line.start("content") - data.index(b"\n", line.start()) - 1
        if column < own_column or (column == own_column and not line["dash"]):
            return
        if opening["section"] and not line["field"]:
            if line[0].lstrip().startswith((b"#", b";")):
                continue
            return
        if block_column is None:
            block_column = column
        link = _link_of_line(mention, line["dash"], line["field"], line["rest"])
        if link and column == block_column:
            yield from value_at(mention, line.start("rest"), link)


def _link_of_line(mention: Mention, dash: bytes, field: bytes, rest: bytes) -> Link | None:
    if field:
        return None if dash else link_of_field(mention, field.decode())
    if b" " in rest.partition(b" #")[0].rstrip() and not rest.startswith((b'"', b"'")):
        return None  # a description
    return "implied"


def in_output(mention: Mention) -> Iterator[Found]:
    """The secret that a shell printed, below a command such as `$ echo $API_KEY`."""
    output = _OUTPUT.match(mention.data, mention.end)
    if output and _PRINTS.search(mention.lead):
        yield from mention.secrets_in(*output.span(1), "implied")
