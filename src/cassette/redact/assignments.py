"""Secrets that a name gives away: in JSON, XML, URLs, settings, source code, commands and prose.

The sign after a name says where its value is, and how surely it is that name's.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import unquote_plus

from cassette.redact import looks, names, randomness, stand_ins, syntax
from cassette.redact.fields import in_block, in_output, in_value_field
from cassette.redact.masks import MASK, Found, with_digest
from cassette.redact.mentions import Link, Mention
from cassette.redact.shapes import follows_encoded_data, is_in_binary_data
from cassette.redact.spotting import mention_at
from cassette.redact.tables import in_column, in_sql_column, title_of_next_cell
from cassette.redact.values import (
    CONVERSION,
    generated_password,
    in_expression,
    in_literal,
    strings_of,
    value_at,
)
from cassette.redact.vocabulary import rare_words
from cassette.values.regexes import lazy_regex

_LONGEST_WORD = 256
# Outside a URL, a signature is a model's seal on its thoughts, which has to go back as it came.
# Only a storage service's, in the form of a presigned upload, opens anything.
_SEAL = lazy_regex(r"(?i)(?<!amz-)(?<!goog-)sig(?:nature)?$")
_IN_QUERY = lazy_regex(rb"(?:[?&]|&amp;)(?:\w{1,32}\[)?\Z")
# After `/secrets/` comes a stored secret's name, and then its version.
_IN_PATH = lazy_regex(
    rb"(?:://|(?:\A|\b(?:GET|POST|PUT|PATCH|DELETE) )(?=/)| (?=/(?:api|v\d)/))\S*+(?<!/secrets/)\Z"
)
_IN_RESOURCE_NAME = lazy_regex(rb"[au]rn:[\w:-]*:\Z")
_IN_SUBSTITUTION = lazy_regex(rb"\$\{[\w.]*\Z")
# In a template of Vue or Angular, such an attribute holds an expression.
_IN_BINDING = lazy_regex(rb"<\w[^<>]*\s(?:[#:@]|v-\w+:)\Z")
_OPENING_TAG = lazy_regex(
    rb"""<[\w:.]*\Z|\b(?:name|key)=["'][\w.:]*\Z"""
    # Any other element with such a name is likelier a caption or a part of a window.
    rb"""|<[\w:]*(?i:property|parameter|setting|field) [\w:]*[Nn]ame="[\w ]*\Z"""
)
_OWN_TAG = lazy_regex(rb"<[\w.]*\Z")
_QUOTED_NAME = lazy_regex(rb"""(?:(?P<callee>[\w-]*+)(?:\(\s*|(?<=\w) )|)["'][#\w.:]{0,64}\Z""")
_AFTER_USER_PAIR = lazy_regex(
    rb"""user(?:name)?["'], ?["'][^"'\n]++["'] ?[\])],\s*+[\[(] ?["']\Z"""
)
_AFTER_USER_IN_MAP = lazy_regex(rb'Map\.of\([^()]*"user(?:name)?",\s*+[^\s,]++,\s*+"\Z')
_SETS = lazy_regex(rb"(?i)env|set|put|defin|fill|type|property")
_PAIRS = lazy_regex(rb"(?i)(?:cmp|cpy|compare\w*|equals?\w*)\([\w.$>-]*\Z|[{:]\Z")
_EARLIER_TARGETS = lazy_regex(rb"(?:\A|\n)[ \t]*+((?>[\w.]++, )++)\Z")
_GETTER = lazy_regex(r"(?i)get|fetch|load|read|find|delete|revoke|prompt|ask")
_COMMAND_BEFORE = lazy_regex(
    rb"(?:(?:login|user(?:name)?) \S+\s+"
    rb"|\b(?:ENV|ARG|(?i:setenv)|setx|set(?: -\S+)*|define|enable) "
    rb'|\bconnect (?:"[^"]*+"|\S+) '
    rb"|\bset\()[\w.:/]*\Z"
)
# A question of debconf, whose type is `password` and whose answer follows.
_QUESTION_BEFORE = lazy_regex(rb"(?:\A|[\n'])[a-z][\w.-]++ [\w.-]++/[\w/-]*pass[\w-]*+ \Z")
_ANSWER = lazy_regex(rb"password [^\s']{1,256}+(?:['\r\n]|\Z)")
_DECLARATION_BEFORE = lazy_regex(
    rb"(?i)(?:[(,] ?|[:@]|\((?:def\w*|setq) |(?:with|login|encrypted) )\Z"
)
_KIND_OF_ENCODING = lazy_regex(rb"""[07] (?=\S)|(?i:by) (?=["'])""")
_ENDS_STATEMENT = lazy_regex(
    rb"""[.,;)]?[ \t]*+(?:\Z|[\r\n#|]|\xe2\x94|\\n)|[.,] | and |%s""" % syntax.CJK_STOP
)
_ABOUT_USER = lazy_regex(rb"(?i)\b(?:user|account|id|request|name|hash|file)s?:\s+\Z| to \S+ ")
_VALUE_FIRST = lazy_regex(
    rb"""["']([^\s"']{6,}+)["'](?:(?P<compared>\.(?i:equals)\(| [!=]==? )[\w.$]*"""
    rb"""|, for\w+: "|[,;]?[ \t]++(?:#|//) (?:[\w]+ ){0,2})\Z"""
)


def parameter_mask(name: str, value: str) -> bytes | None:
    """The mask for a URL's parameter whose name leaves it to the value; None if it is data."""
    if MASK.decode() in value or looks.is_coin(name, value):
        return None
    if name == "code":
        is_secret = looks.looks_generated(value) and randomness.is_random(value)
    else:
        is_secret = looks.could_be_credential(value)
    if not is_secret:
        return None
    if names.may_hold_id(name) and not stand_ins.is_dummy(value):
        return with_digest(value)
    return MASK


def named_secrets(data: bytes, name_end: int, keep: frozenset[str]) -> list[Found]:
    """The secrets under the name that ends at `name_end`."""
    mention = mention_at(data, name_end)
    if mention is None:
        return []
    if _is_seal(mention):
        return []
    secrets = list(generated_password(mention)) or list(_READERS[mention.sign](mention))
    if mention.sign == "colon":
        secrets += [*in_value_field(mention), *in_block(mention)]
    elif mention.sign not in ("equals", "spaced", "call", "prose"):
        for read in (in_value_field, in_block, in_sql_column, in_column, in_output):
            secrets += read(mention)
    if names.holds_login(mention.name):
        secrets += _in_login_pair(mention)
    if mention.is_certain:
        secrets += _before_name(mention)
    if not secrets or names.folded(mention.name) in keep:
        return []
    if follows_encoded_data(data, name_end) or is_in_binary_data(data, name_end):
        return []
    return secrets


def _is_seal(mention: Mention) -> bool:
    if mention.sign != "equals":
        return _SEAL.search(mention.name) is not None
    # Python writes one as a keyword argument.
    is_argument = mention.lead.endswith((b", ", b"  ", b"("))
    is_quoted = mention.data.startswith((b"'", b'"'), mention.at)
    return mention.name == "signature" and is_argument and is_quoted


def _assigned(mention: Mention) -> Iterable[Found]:
    data = mention.data
    if mention.sign == "equals" and _IN_QUERY.search(mention.lead[-40:]):
        return _parameter(mention)
    if _IN_SUBSTITUTION.search(mention.lead):
        default = syntax.SHELL_DEFAULT.match(data, mention.end)
        return mention.secrets_in(*default.span(1)) if default else ()
    if mention.sign == "colon" and mention.lead.endswith((b"/", b"--- ", b"<")):
        # A file's name, a test's verdict or an XML prefix, unless it is an option of Windows.
        return value_at(mention, mention.at, "implied") if mention.lead.endswith(b" /") else ()
    if data.startswith(b"://", mention.end) or _IN_RESOURCE_NAME.search(mention.lead):
        return ()
    if _IN_BINDING.search(mention.lead):
        return value_at(mention, mention.at, "near")
    literal = syntax.LITERAL.match(data, mention.at)
    if literal is None:
        return value_at(mention, mention.at)
    # In `user, password = "a", "b"` it is the second string.
    targets = _EARLIER_TARGETS.search(mention.lead)
    if targets and mention.sign == "spaced":
        for _ in range(targets[1].count(b",")):
            literal = syntax.NEXT_ITEM.match(data, literal.end()) or literal
    return in_literal(mention, literal, "stated")


def _member(mention: Mention) -> Iterable[Found]:
    """The value of a JSON member, whose mask has to leave valid JSON."""
    data = mention.data
    number = syntax.NUMBER.match(data, mention.at)
    if number and mention.kind == "password":
        return [Found(*number.span(), b'"%b"' % MASK)]
    is_yaml = mention.lead.endswith(b'  "') and data[mention.at : mention.at + 1].isalnum()
    if is_yaml:
        return value_at(mention, mention.at, "implied")
    if data.startswith((b"[", b"{"), mention.at):
        return in_expression(mention, mention.at)
    literal = syntax.LITERAL.match(data, mention.at)
    if literal:
        return in_literal(mention, literal, "stated")
    return in_expression(mention, mention.at)


def _parameter(mention: Mention) -> Iterator[Found]:
    written = syntax.PARAMETER.match(mention.data, mention.at)
    if written is None or (names.companions(mention.name) and mention.name != "code"):
        return
    text = written[0].rstrip(b".,;:)]")
    value = unquote_plus(text.decode(errors="replace"))
    mask: bytes | None = None
    if mention.kind != "doubtful" or names.is_qualified(mention.name):
        if mention.is_secret(value.replace(" ", "+"), "stated"):
            mask = MASK
    elif not stand_ins.is_example(value) and not stand_ins.is_name(value):
        mask = parameter_mask(mention.name, value.replace(" ", "+") if b"+" in text else value)
    if mask:
        yield Found(mention.at, mention.at + len(text), mask)


def _segment(mention: Mention) -> Iterator[Found]:
    """The part of a path after the name. After a plural, such as `/keys/`, that is an id."""
    segment = syntax.SEGMENT.match(mention.data, mention.at)
    if segment is None or mention.name.endswith("s") or not mention.lead.endswith(b"/"):
        return
    value = segment[0].decode()
    if mention.kind == "key":
        if looks.looks_generated(value):
            yield Found(*segment.span())
        return
    if not _IN_PATH.search(mention.lead):
        return
    if not re.search(r"(?:key|token|secret|password)$", mention.name):
        return
    is_key = mention.name == "key" or mention.is_secret(value, "near")
    if is_key and looks.is_key_and_no_id(value):
        yield Found(*segment.span(), with_digest(value))


def _element(mention: Mention) -> Iterable[Found]:
    if not _OPENING_TAG.search(mention.lead):
        return ()
    text = syntax.ELEMENT_TEXT.match(mention.data, mention.at)
    if text is None:
        return ()
    if _OWN_TAG.search(mention.lead) or b" " not in text[0]:
        return mention.secrets_in(*text.span())
    return mention.secrets_in(*text.span(), "implied")


def _part(mention: Mention) -> Iterable[Found]:
    text = syntax.PART_TEXT.match(mention.data, mention.at)
    if text is None or not mention.lead.endswith(b'name="'):
        return ()
    return mention.secrets_in(*text.span())


def _argument(mention: Mention) -> Iterable[Found]:
    """The string after a name and a comma: its value, or just the next of some names."""
    literal = syntax.LITERAL.match(mention.data, mention.at)
    if literal is None or re.match(rb":| ?=>", mention.data[literal.end() : literal.end() + 3]):
        return ()
    link = _link_of_argument(mention, literal[literal.lastgroup or 0])
    if link is None:
        return ()
    return in_literal(mention, literal, link)


def _link_of_argument(mention: Mention, value: bytes) -> Link | None:
    if value.startswith(b"-"):
        return None
    if mention.data.startswith(b",", mention.end):
        return "implied" if _PAIRS.search(mention.lead) else "near"
    if mention.name.startswith("-") or _AFTER_USER_IN_MAP.search(mention.lead):
        return "stated"
    quoted = _QUOTED_NAME.search(mention.lead)
    if quoted is None:
        return None
    if quoted["callee"] is not None:
        is_set = mention.kind == "password" and _SETS.search(quoted["callee"])
        return "stated" if is_set else "implied"
    if mention.kind == "password" and _AFTER_USER_PAIR.search(mention.lead):
        return "stated"
    # In a list of names, the next one is written in the same style.
    is_like_name = (value.isalpha() and value.islower()) or not mention.name.islower()
    return "implied" if mention.kind == "password" and not is_like_name else "near"


def _call(mention: Mention) -> Iterable[Found]:
    """The last string in a call such as `setPassword("…")`."""
    data = mention.data
    if _GETTER.match(mention.name) or names.may_hold_id(mention.name):
        return ()
    arguments = []
    for literal, depth in strings_of(data, mention.at):
        if depth == 0:
            break
        before = data[mention.at : literal.start()].rstrip()
        if (depth == 1 and before.endswith((b"(", b"{", b","))) or CONVERSION.search(before[-16:]):
            arguments.append(literal)
    if not arguments:
        return ()
    is_setter = re.match(r"(?i)set|with|password$", mention.name) is not None
    if is_setter and len(arguments) == 1 and mention.is_certain:
        return in_literal(mention, arguments[0], "stated")
    return in_literal(mention, arguments[-1], "implied")


def _after_space(mention: Mention) -> Iterable[Found]:
    """The word after the name: its value in a command or a directive, but rarely in a sentence."""
    data = mention.data
    if mention.name.startswith("-") or mention.name in ("requirepass", "masterauth"):
        return value_at(mention, mention.at)
    if b"\n" in data[mention.end : mention.at]:
        return ()
    title = title_of_next_cell(mention)
    if title == "digest":
        return ()
    if _QUESTION_BEFORE.search(mention.lead) and _ANSWER.match(data, mention.start):
        return value_at(mention, mention.at)
    start = mention.at
    encoding = _KIND_OF_ENCODING.match(data, start)
    if encoding and mention.kind == "password":
        start = encoding.end()
    elif encoding and mention.name == "secret":
        # A router calls its password so.
        password = Mention(data, mention.name, "password", mention.start, mention.end)
        return value_at(password, encoding.end(), "implied")
    value = syntax.LITERAL.match(data, start) or syntax.WORD.match(data, start)
    if value is None:
        return ()
    is_last = _ENDS_STATEMENT.match(data, value.end()) is not None
    if _COMMAND_BEFORE.search(mention.lead) and (is_last or value.lastgroup):
        return value_at(mention, start)
    if mention.kind == "doubtful":
        is_directive = mention.starts_line or mention.lead.endswith(b"> ")
        if is_last and is_directive and mention.name in ("AUTH", "secret"):
            return value_at(mention, start)
        is_key = len(value[0]) >= 16 and mention.name.lower() != "key"
        is_id = randomness.is_uuid(value[0].decode(errors="replace"))
        if not is_key or (is_id and not names.companions(mention.name)):
            return ()
        return value_at(mention, start, "near")
    if value.lastgroup:
        is_declared = mention.name.isupper() or _DECLARATION_BEFORE.search(mention.lead)
        if is_declared or (is_last and mention.starts_line):
            return value_at(mention, start)
        return value_at(mention, start, "implied")
    word = value[0].rstrip(b".,").decode(errors="replace")
    if title == "value" and is_last and word.islower() and rare_words(word):
        return value_at(mention, start)
    if mention.kind != "key" and is_last and (mention.starts_line or start > mention.at):
        return value_at(mention, start, "implied")
    if mention.kind == "password" and word.isalpha() and looks.is_joined_passphrase(word):
        return value_at(mention, start, "implied")
    return value_at(mention, start, "near")


def _in_login_pair(mention: Mention) -> Iterator[Found]:
    pair = syntax.LOGIN_PAIR.match(mention.data, mention.at)
    while pair:
        group = pair.lastindex or 0
        password = pair[group].decode(errors="replace")
        # It may also be a list of two ways to log in.
        if looks.looks_made_up(password) or looks.is_joined_passphrase(password):
            yield Found(*pair.span(group))
        pair = syntax.LOGIN_PAIR.match(mention.data, pair.end())


def _stated(mention: Mention) -> Iterable[Found]:
    return value_at(mention, mention.at)


def _typed_in(mention: Mention) -> Iterable[Found]:
    is_method = not mention.data.endswith((b",", b", "), 0, mention.at)
    if is_method or mention.lead.rstrip(b"\"'").endswith(b"="):
        return value_at(mention, mention.at)
    return ()


def _compared(mention: Mention) -> Iterable[Found]:
    is_equal = b"!" not in mention.data[mention.end : mention.at]
    literal = syntax.LITERAL.match(mention.data, mention.at)
    if is_equal and literal and len(literal[0]) >= 8:
        return in_literal(mention, literal, "stated")
    return value_at(mention, mention.at, "implied")


def _in_prose(mention: Mention) -> Iterable[Found]:
    """The value after `is`, or in a table's next cell. It is more likely one if it comes last."""
    data = mention.data
    if _ABOUT_USER.search(data, mention.end, mention.at):
        return ()
    start = mention.at
    if data.startswith(b"**", start):
        start += 2
    # Chinese has no spaces, so a whole text could be read as one word for each name in it.
    word = syntax.WORD.match(data, start, start + _LONGEST_WORD)
    value = syntax.LITERAL.match(data, start) or word
    if value is None:
        return ()
    if mention.kind in ("key", "doubtful"):
        return value_at(mention, start, "near")
    if value.lastgroup and data.endswith((b" is ", b" is: "), 0, start):
        return value_at(mention, start)
    is_last = value[0].endswith((b".", b",", b"**")) or _ENDS_STATEMENT.match(data, value.end())
    if value.lastgroup or is_last or data.startswith(b"</", value.end()):
        return value_at(mention, start, "implied")
    return value_at(mention, start, "near")


def _before_name(mention: Mention) -> Iterable[Found]:
    """A string that is compared with the name, or that a comment names."""
    if b'"' not in mention.lead and b"'" not in mention.lead:
        return ()
    start = mention.start - len(mention.lead)
    first = _VALUE_FIRST.search(mention.data, start, mention.start)
    if first is None:
        return ()
    return mention.secrets_in(*first.span(1), "implied" if first["compared"] else "near")


_READERS: dict[str | None, Callable[[Mention], Iterable[Found]]] = {
    None: lambda _: (),
    "member": _member,
    "element": _element,
    "part": _part,
    "argument": _argument,
    "typing": _typed_in,
    "compared": _compared,
    "call": _call,
    "space": _after_space,
    "slash": _segment,
    **dict.fromkeys(("declared", "default"), _stated),
    **dict.fromkeys(("equals", "spaced", "colon"), _assigned),
    **dict.fromkeys(("prose", "cell", "marked_up"), _in_prose),
}
