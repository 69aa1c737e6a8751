"""Tells a value without quotes from code: a variable, an expression, a type or an option's help."""

import re

from cassette.redact import looks, randomness, stand_ins, syntax
from cassette.redact.mentions import Mention
from cassette.redact.vocabulary import PIECE, rare_words
from cassette.values.regexes import lazy_regex

_IDENTIFIER = lazy_regex(r"[A-Za-z_]\w*")
_EXPRESSION = lazy_regex(
    r"[&*!@:$]?([A-Za-z_]\w*+)(?:\$\d)?(?>(?:(?:\?|!!?)?\.#?|::|->)[A-Za-z_]\w*+)++[!?]?"
    r"(?:$|[(\[<=){};]|\|\||&&|\?\?)"
    r"|[&*!@$]?([A-Za-z_]\w*+)(?:\$\d|!|\?\.|->)?[(\[<][\w.:$*&+-]*+(?:$|[\"'()\[\]{<,>=])"
    r"|\$(\w+)->\{|([a-z_]+)\)\.\w+\("
    r"|[&*!@:$]([A-Za-z_]+)$|[(\[{<]\w*(?:$|[,:.()\]}\"'])|\$[{(]|\{\{|[-=|>/#]+(?:BEGIN)?$"
    # Go's channels, types in Go, Zig and Ruby, a template's end, a pattern, a call in Erlang.
    r"|<-[a-z]++$|\*u?int\d\d?$|\??\[\]|::[A-Z]|[%}]\}|/\^|([a-z_]++):[a-z_]++\("
    r"|\(?(?:Get|Read|New|Import|Invoke|Convert\w*+)-[A-Z][A-Za-z]++$"  # PowerShell
    # Minified code, and the next branch of a pattern.
    r"|![01](?:[),;}]|$)|[a-z]++(?:\|\||&&)[a-z]++$|\|[a-z_]++(?:[=:|]|$)"
    r"|([A-Za-z]+)(?:\?|\[\])$|(\w+)=[\"']"
    r"|&?(?:[a-z]\w*+\.)?([A-Z][A-Za-z]{3,}+)\{(?:\}|[A-Z][a-z]\w*+)?$"  # a struct in Go
)
# No language goes on with a word right after a closing bracket.
_NO_EXPRESSION = lazy_regex(r"[^\"'$]*(?:(?<!\[)\]|(?<!-)>|[)}])[A-Za-z\d][^\"'(]*$")
_CODE_BEFORE = lazy_regex(
    rb"(?:[({,] ?|\b(?:self|this|cls)\.|->|\$|\b(?:const|let|var|val|final|String|string|SET) )\Z"
)
_CODE_BEFORE_ATTRIBUTE = lazy_regex(rb"(?:[({] ?|, |  |\t|->|\$|\b(?:self|this|[a-z])\.)\Z")
_NOUNS = lazy_regex(r"[A-Z][a-z\d]++(?:\.[A-Z][a-z\d]++)++")
_IN_SCHEMA = lazy_regex(rb"\b(?:type|input|interface) [A-Z]\w*+[^{}]*+\{[^}]*+\Z")
_SCHEMA_TYPE = lazy_regex(r"\[?(?:[A-Z][a-z]+)+(?:V\d)?!?\]?!?")
_CODE_AFTER = lazy_regex(rb" (?:if|or|and|as|\|\|?|\?\??|\+|=) ")
# Programmers number their variables with one digit, and start them with a small letter.
_NO_VARIABLE = lazy_regex(
    r"(?:[A-Za-z]{4,}|[A-Z][a-z]+_)\d{2,}[A-Za-z]*|(?:[A-Z][a-z]{2,}){2,}\d*|[a-z]{11,}"
    r"|[A-Z][a-z]{2,}(?:\d[A-Z]?[a-z]*|_[A-Z][a-z]+\d+)"
)
_NAMES = lazy_regex(r"[A-Za-z][A-Za-z\d.]{7,}|(?=.*[A-Z])(?=.*\d)[A-Za-z]\w{7,}")
_LEET = lazy_regex(r"[A-Z][a-z]*+(?>[01345][a-z]{2,}+)++")
_DECLARATION_BEFORE = lazy_regex(rb"\b(?:const|let|var|val) \Z")
_TWO_WORDS = lazy_regex(r"(?:[A-Z][a-z]+){2}")
_MACRO = lazy_regex(rb"# *define[ \t]+\Z")
_NUMBER = lazy_regex(r"\d{1,3}|0x[\da-fA-F]{1,8}|1<<\d+")
_TYPE_NAME = lazy_regex(r"(?:[A-Z][a-z]+){2,}\$?")
_NEXT_WORD = lazy_regex(rb",? (?![\w-]+ ?[:=])[A-Za-z]")
_AFTER_USER = lazy_regex(rb" (?:-u|--user(?:name)?)[ =](?!with|-)\S+ \Z")
_SEARCHED_WORDS = lazy_regex(r"(?>\+[a-z]++){2,}+")
_WORD_AND_NUMBER = lazy_regex(r"[A-Z][a-z]{3,}+\(\d++\)\W?")
_PLAIN_WORD = lazy_regex(r"[^\W\d]+(-\w+)?|\d{1,2}[-+]\d{0,3}")


def is_code(mention: Mention, value: str, end: int) -> bool:
    """Whether a bare value is an expression, a variable, or a word of a sentence."""
    is_pattern = "\\" in value and mention.kind != "password"
    if is_pattern or mention.data.startswith((b"(", b"["), end):
        return True
    if _is_constant(mention, value, end) or mention.lead.endswith(b"set /p "):  # a prompt follows
        return True
    if mention.data.endswith(b":", 0, mention.at) and _SEARCHED_WORDS.fullmatch(value):
        return True  # in a URL
    if _SCHEMA_TYPE.fullmatch(value) and _IN_SCHEMA.search(mention.lead):
        return True
    is_declared = mention.sign == "colon" and _DECLARATION_BEFORE.search(mention.lead)
    if is_declared and randomness.is_made_of_terms(value) and not rare_words(value):
        return True  # a type
    if mention.kind == "password" and _is_odd_name(value):
        return False
    is_variable = mention.sign == "equals" and mention.name.isupper()
    if is_variable and _WORD_AND_NUMBER.fullmatch(value) and rare_words(value):
        return False  # no call, in a file of variables
    expression = _EXPRESSION.match(value)
    if expression and not (_NO_EXPRESSION.match(value) or _is_dotted_secret(mention, value, end)):
        return not _has_random_part(expression)
    if mention.name.startswith("-") or mention.sign == "space":
        return value.startswith("-") or _is_help_text(mention, value, end)
    if randomness.is_random(value) or randomness.is_made_of_scraps(value):
        return False
    if mention.sign == "colon" and mention.lead.endswith(b"$"):
        return True  # the type of a GraphQL variable
    if _IDENTIFIER.fullmatch(value) and _is_variable(mention, value, end):
        return True
    if mention.sign in ("colon", "spaced") and _PLAIN_WORD.fullmatch(value):
        if syntax.LINE_END.match(mention.data, end):
            return False
        return _NEXT_WORD.match(mention.data, end) is not None or not looks.looks_chosen(value)
    return False


def _has_random_part(expression: re.Match[str]) -> bool:
    """Whether the first or the last name of a seeming expression is one that nobody would give."""
    first = expression[expression.lastindex or 0]
    last = expression.string.rpartition(".")[2]
    if randomness.is_random(first) or looks.is_unreadable(last):
        return True
    if _LEET.fullmatch(first) and rare_words(first):
        return True
    return randomness.is_made_of_scraps(last.replace("_", ""))


def _is_dotted_secret(mention: Mention, value: str, end: int) -> bool:
    """Whether `W3b.Garden` stands in an option or a setting, and names nothing in a program."""
    if mention.sign == "equals":
        is_setting = not _CODE_BEFORE_ATTRIBUTE.search(mention.lead)
    elif syntax.LINE_END.match(mention.data, end):
        is_variable = mention.sign == "colon" and mention.name.isupper()
        is_phrase = mention.sign == "colon" and looks.is_passphrase(value.replace(".", " "))
        is_setting = is_variable or is_phrase or _NOUNS.fullmatch(value) is not None
    else:
        is_setting = bool(_NOUNS.fullmatch(value)) and any(map(str.isdigit, value))
    if not is_setting and not mention.name.startswith("-"):
        return False
    if not value.rstrip("!").replace(".", "").isalnum():
        return False
    holds_no_code = mention.name.startswith("-") or mention.lead.endswith(b";")
    if holds_no_code and looks.looks_chosen(value) and not stand_ins.says_secret(value):
        return True
    is_password = mention.kind in ("password", "likely password")
    return is_password and not randomness.reads_as_attribute(value)


def _is_constant(mention: Mention, value: str, end: int) -> bool:
    """Whether a C macro, a member of an enumeration or a type's alias is being defined."""
    if mention.sign == "space":
        return _MACRO.search(mention.lead) is not None
    if mention.sign != "spaced":
        return False
    if mention.name.isupper():
        is_member = value.startswith("0x") or mention.data.startswith(b",", end)
        return is_member and _NUMBER.fullmatch(value) is not None
    return mention.kind != "password" and all(map(_TYPE_NAME.fullmatch, (mention.name, value)))


def _is_help_text(mention: Mention, value: str, end: int) -> bool:
    """Whether an option is only spoken of: `--password TEXT`, or `the --password flag`."""
    if not value.replace("_", "").isalpha():
        return False
    if value.isupper() or mention.lead.endswith((b" the ", b" and ", b" or ")):
        return True
    if mention.sign != "space" or not mention.name.startswith("-") or looks.looks_chosen(value):
        return False
    # In PostgreSQL's programs the option takes no value, so a database's name may follow.
    if re.search(rb"\b(?:psql|pg_\w+) ", mention.lead):
        return True
    if _AFTER_USER.search(mention.lead):
        return False
    return not re.match(rb"$|\r?\n| [-\\]", mention.data[end : end + 2])


def _is_variable(mention: Mention, word: str, end: int) -> bool:
    data = mention.data
    lead = mention.lead
    if lead.endswith(b",") and re.search(rb"\s(?:-o|cifs)\s", lead):
        return False  # a command's or a mount's list of options
    is_parameter = mention.sign == "colon" and data.startswith((b",", b")", b";"), end)
    if is_parameter and word.isalpha() and (mention.starts_line or _TWO_WORDS.fullmatch(word)):
        return True  # or its type
    if is_parameter and randomness.is_made_of_terms(word):
        return True
    if data.endswith(b":= ", 0, mention.at) and word[0].islower() and "Key" in word:
        return True
    if data.startswith((b" | undefined", b" | null", b" | None"), end):
        return True  # a type
    if _NO_VARIABLE.fullmatch(word) and looks.looks_chosen(word):
        return False
    if _CODE_BEFORE.search(lead) or data.startswith((b",", b")"), end):
        return True
    if mention.sign == "equals":
        is_indented = lead.endswith((b"  ", b"\t")) and not mention.name.isupper()
        return is_indented and not word[-1].isdigit() and not looks.looks_chosen(word)
    if data.startswith(b";", end):
        return not lead.endswith((b";", b"; "))  # unless it is a connection string
    if _CODE_AFTER.match(data, end) or randomness.is_made_of_terms(word):
        return True
    if mention.sign != "spaced":
        return False
    if "_" in word or re.match(r"[a-z]+[A-Z][a-z]|(?:pwd?|pass|(?i:password))\d$", word):
        return True
    is_nested = lead.endswith((b"  ", b"."))
    return word == "secret" or (is_nested and word.isalpha() and not looks.looks_chosen(word))


def _is_odd_name(value: str) -> bool:
    """Whether a value is written as a name is, but in words that a program has no use for."""
    pieces = [piece.lower() for piece in PIECE.findall(value)]
    if not _NAMES.fullmatch(value) or not randomness.TERMS.isdisjoint(pieces):
        return False
    if any(map(stand_ins.is_password_word, pieces)) or looks.is_technical(value.replace(".", "")):
        return False
    rare = rare_words(value)
    if "." not in value and any(map(str.isdigit, pieces)):
        return any(len(word) >= 4 for word in rare)
    words = [piece for piece in pieces if len(piece) >= 3 and piece.isalpha()]
    return len(rare) == len(words) >= 2
