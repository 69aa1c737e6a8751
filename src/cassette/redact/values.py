"""Reads the value that starts at some place: a string, a word, or an expression with strings."""

import re
from collections.abc import Iterator

from cassette.redact import looks, names, randomness, stand_ins, syntax
from cassette.redact.code import is_code
from cassette.redact.masks import MASK, Found
from cassette.redact.mentions import Link, Mention
from cassette.redact.vocabulary import rare_words
from cassette.values.regexes import lazy_regex

_LONGEST_EXPRESSION = 2048
_LONGEST_JUDGED = 128
_MOST_PIECES = 256
_MOST_BRACKETS = 3
_MOST_OPERANDS = 6
_EXPRESSION_START = lazy_regex(
    rb"(?:new |await )?[\w.:$!&*<>]{0,64}+(?:[(\[{]|(?: [!=]==? \S{1,32})? (?:\?\??|\|\||or|if) )"
)
# A string, a bracket, or what ends an expression: a separator, or the next setting's sign.
_PIECE = lazy_regex(syntax.STRING + rb"|[][(){},;\n]|=(?<![=!<>]=)(?![=>])")
_OWN_NAME = lazy_regex(rb"""(?<![\w-])([\w-]{1,48}+)["']? *+(?::|=>?) *+\Z""")
_IS_KEY = lazy_regex(rb" ?=>|:")
_FALLBACK = lazy_regex(
    rb"""(?:\|\||\?\??|\?:| :| or| else) \Z|(?:_or|[eE]lse)\(\Z"""
    rb"""|(?i:env|get|fetch|property|config|default)\w{0,16}\(\s*["'][\w.:-]+["'],\s*\Z"""
)
CONVERSION = lazy_regex(
    rb"(?i)(?:hash(?:pw|sync|_?password)?|encode|crypt|string|bytes|state|\bref|make|of|from|sensitive)\(\Z"
)
_LOOKUP = lazy_regex(
    rb"(?i)(?:get|fetch|load|read|find|lookup|retrieve|delete|revoke|query|compile|choice|element|locat)"
    rb"\w{0,24}\(\s*\Z|[\w\])]\[\Z|\$\(\Z"
)
_ITEM = lazy_regex(rb"[\[{,]\s*\Z")
_BARE_ITEM = lazy_regex(rb"[\[,] ?([\w+/=-]{16,}+)(?= ?[,\]])")
# A string that is only the pattern or the first part of a value.
_GOES_ON = lazy_regex(rb" ?[+%.] ?[A-Za-z_$(](?!o_|oChar|etBytes|ncode|nto|reeze)")
_IN_STRING = lazy_regex(rb"(?<![^\s(\[+,=])'(?![\s,)])[^'\n]*+\Z")
_AFTER_STRING = lazy_regex(rb"'[\s,.+)\]]")
# The `s/old/new/g` of `sed`, whose last signs are no part of the value.
_SUBSTITUTION = lazy_regex(rb"""(?<![^\s"'])s([/|#])""")
_REPLACEMENT_END = lazy_regex(rb"([/|#])g?\Z")
_PLAIN_SIGN = lazy_regex(rb"=|: ++| ++= ++")
_UP_TO_SEMICOLON = lazy_regex(rb"""[^\s;="']{1,32}+(?> [^\s;="']{1,32}+){1,7}+(?=;)""")
_LAST_WORDS = lazy_regex(rb"(?> [A-Za-z\d]{2,16}+){1,2}+(?=\r?\n|\Z)")
_NEXT_SETTING = lazy_regex(rb"[;,&][A-Za-z][a-z_]{2}[\w.-]*+[=:]|</")
_WHOLE_LINE = lazy_regex(rb"""[^\s"'`\\\x1b]{1,256}+(?=[ \t]*+(?:\r?\n|\Z))""")


def value_at(mention: Mention, start: int, link: Link = "stated") -> Iterator[Found]:
    """The secrets in the value that starts at `start`."""
    data = mention.data
    anchor = syntax.YAML_ANCHOR.match(data, start)
    if anchor:
        start = anchor.end()
    literal = syntax.LITERAL.match(data, start)
    if literal:
        return in_literal(mention, literal, link)
    bracketed = syntax.BRACKETED.match(data, start)
    if bracketed:
        return mention.secrets_in(*bracketed.span(1), "implied")
    secrets = list(_bare(mention, start, link))
    if not secrets and link == "stated" and _EXPRESSION_START.match(data, start):
        return in_expression(mention, start)
    return iter(secrets)


def generated_password(mention: Mention) -> Iterator[Found]:
    """A password that fills the rest of its setting's line, whatever its signs would mean."""
    sign = _PLAIN_SIGN.match(mention.data, mention.end) if mention.kind == "password" else None
    rest = _WHOLE_LINE.match(mention.data, sign.end()) if sign else None
    if rest is None or not mention.starts_line or _NEXT_SETTING.search(rest[0]):
        return
    written = rest[0].rstrip(b".,;")
    value = written.decode(errors="replace")
    if stand_ins.is_placeholder(value) or randomness.reads_as_data(value):
        return
    if randomness.is_scrambled(value):
        yield Found(rest.start(), rest.start() + len(written))


def in_literal(mention: Mention, literal: re.Match[bytes], link: Link) -> Iterator[Found]:
    if mention.sign == "equals" and b" " in (literal["ticks"] or b""):
        return iter(())  # a shell's command
    if _is_between_strings(mention, literal):
        return iter(())
    if (
        link == "stated"
        and mention.sign == "spaced"
        and _GOES_ON.match(mention.data, literal.end())
    ):
        link = "near"
    secrets = list(mention.secrets_in(*literal.span(literal.lastgroup or 0), link))
    if secrets and not secrets[0].placeholder and literal[0].startswith(b"("):
        # Python joins the strings within brackets.
        piece = syntax.NEXT_PIECE.match(mention.data, literal.end())
        while piece:
            secrets.append(Found(*piece.span(piece.lastgroup or 0)))
            piece = syntax.NEXT_PIECE.match(mention.data, piece.end())
    return iter(secrets)


def _is_between_strings(mention: Mention, literal: re.Match[bytes]) -> bool:
    """Whether the quote after the sign ends the name's own string, as in `grep 'key=' 'a.py'`."""
    if not _AFTER_STRING.match(literal[0]):
        return False
    before = mention.lead + mention.data[mention.start : literal.start()]
    return _IN_STRING.search(before) is not None


def in_expression(mention: Mention, start: int) -> Iterator[Found]:
    """The secrets among the strings of an expression, a list or a mapping."""
    data = mention.data
    item = _BARE_ITEM.match(data, start)
    while item:
        yield from mention.secrets_in(*item.span(1), "near")
        item = _BARE_ITEM.match(data, item.end())
    for literal, depth in strings_of(data, start):
        before = data[max(literal.start() - 64, start) : literal.start()]
        link = _link_within(mention, before, depth)
        if link and not _IS_KEY.match(data, literal.end()):
            yield from in_literal(mention, literal, link)


def strings_of(data: bytes, start: int) -> Iterator[tuple[re.Match[bytes], int]]:
    """The strings of the expression at `start`, each with the number of brackets around it."""
    depth = 0
    operands = 0
    end = start + _LONGEST_EXPRESSION
    for _, piece in zip(range(_MOST_PIECES), _PIECE.finditer(data, start, end), strict=False):
        if depth == 0:
            operands += 1
            if operands > _MOST_OPERANDS:
                return
        if piece.lastgroup:
            if piece.end() < end:
                yield piece, depth
        elif piece[0] in b"([{":
            depth += 1
            if depth > _MOST_BRACKETS:
                return
        elif depth == 0:
            return
        elif piece[0] in b")]}":
            depth -= 1


def _link_within(mention: Mention, before: bytes, depth: int) -> Link | None:
    """How closely a string in an expression belongs to the name, given the text before it."""
    if _FALLBACK.search(before):
        return "implied"
    own_name = _OWN_NAME.search(before)
    if own_name:
        return link_of_field(mention, own_name[1].decode()) if depth == 1 else None
    if _LOOKUP.search(before):
        return None
    if CONVERSION.search(before):
        return "implied"
    if mention.data.startswith((b"[", b"{"), mention.at):
        return "implied" if depth == 1 and _ITEM.search(before) else None
    return "near"


def link_of_field(mention: Mention, field: str) -> Link | None:
    """How closely a field of the name's mapping belongs to it: it is its value, or one of many."""
    if names.holds_value(field):
        return "stated"
    if names.is_plural(mention.name) and not names.describes(field):
        return "implied" if mention.kind == "password" else "near"
    return None


def _bare(mention: Mention, start: int, link: Link) -> Iterator[Found]:
    """A value without quotes, which may as well be code or the next word of a sentence."""
    data = mention.data
    if mention.name.lower().endswith("cookie") and syntax.COOKIES.match(data, start):
        yield from mention.cookies(start, len(data))
        return
    scheme = syntax.SCHEME.match(data, start)
    if scheme:
        start = scheme.end()
    # A word is judged by its start, or one that holds many names would be read whole for each.
    end = _end_of_word(mention, start, link, start + _LONGEST_JUDGED)
    is_cut_short = mention.kind != "password" and data.startswith(b"-...", end - 1)
    if end - start < 3 or is_cut_short:
        return
    if data[start:end] == MASK:
        # A tape on which only a password's first word is masked has to match the whole one.
        whole_end = _end_of_secret(mention, start, link)
        if whole_end > end:
            yield Found(start, whole_end)
        return
    secrets = list(mention.secrets_in(start, end, link))
    if not secrets or is_code(mention, data[start:end].decode(errors="replace"), end):
        return
    whole_end = _end_of_secret(mention, start, link)
    whole = data[start:whole_end].decode(errors="replace")
    if whole_end > end and stand_ins.is_password_word(whole):
        return
    for found in secrets:
        if not found.placeholder:
            yield Found(found.start, whole_end)


def _end_of_secret(mention: Mention, start: int, link: Link) -> int:
    """Where a bare secret ends. It may hold spaces in a connection string or a properties file."""
    if (mention.kind, mention.sign) == ("password", "equals"):
        spaced = None
        if mention.lead.endswith(b";"):
            spaced = _UP_TO_SEMICOLON.match(mention.data, start)
        elif (mention.starts_line and not mention.name.isupper()) or _is_listed_variable(mention):
            spaced = syntax.PHRASE.match(mention.data, start)
        if spaced:
            return spaced.end()
    end = _end_of_word(mention, start, link, len(mention.data))
    if mention.kind == "password" and mention.starts_line:
        more = _LAST_WORDS.match(mention.data, end)
        # Common words would be a remark, or a command that the variable is set for.
        if more and mention.name.islower() and rare_words(more[0].decode()):
            return more.end()
    return end


def _is_listed_variable(mention: Mention) -> bool:
    """Whether the name is an item of a Compose file's `environment`, and no script's command."""
    return mention.lead.endswith(b"  - ") and mention.stands_near((b"environment:",), 512)


def _end_of_word(mention: Mention, start: int, link: Link, limit: int) -> int:
    data = mention.data
    if mention.kind in ("password", "seed") and link == "stated":
        phrase = syntax.PHRASE.match(data, start)
        if phrase and looks.is_passphrase(phrase[0].decode()) and _is_setting(mention):
            return phrase.end()
        line = _WHOLE_LINE.match(data, start)
        if line and _owns_line(mention, line[0]):
            return line.end()
    has_no_signs = mention.kind == "doubtful" and names.may_hold_id(mention.name)
    word = (syntax.TOKEN if has_no_signs else syntax.WORD).match(data, start, limit)
    if word is None:
        return start
    text = _without_closing_signs(word[0], data[max(start - _LONGEST_JUDGED, 0) : start])
    replacement_end = _REPLACEMENT_END.search(text[-2:])
    if replacement_end and replacement_end[1] in _SUBSTITUTION.findall(mention.lead):
        text = text.removesuffix(replacement_end[0])
    return start + len(text)


def _is_setting(mention: Mention) -> bool:
    # Ruby writes the keys of its YAML as symbols, `:password:`.
    is_symbol = mention.sign == "colon" and mention.lead.endswith((b"  :", b"\n:"))
    return mention.starts_line or is_symbol or mention.lead.endswith(b";")


def _owns_line(mention: Mention, rest: bytes) -> bool:
    """Whether the rest of the line is the value, as in `.env` and YAML, whatever signs it has."""
    if rest.endswith((b",", b";")) or not mention.starts_line:
        return False
    if mention.sign == "equals":
        return mention.name.isupper() and "_" in mention.name
    return mention.name.islower() and not rest.endswith(b".")


def _without_closing_signs(word: bytes, before: bytes) -> bytes:
    """A word without the punctuation and the brackets that belong to the text around it."""
    word = word.rstrip(b".,;:")
    is_in_bold = before.rpartition(b"\n")[2].count(b"**") % 2 == 1
    if is_in_bold or word.startswith(b"**"):
        word = word.removesuffix(b"**")
    for opening, closing in (b"()", b"[]", b"{}", b"()"):
        if opening not in word:
            word = word.rstrip(bytes([closing]))
    return word
