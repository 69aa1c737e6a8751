"""Says what two values do not show by themselves: a change of type, an unseen character."""

import unicodedata
from functools import lru_cache

from msgspec import UNSET, Raw, UnsetType

from cassette.compare.report import DiffFinding
from cassette.values.json import Json
from cassette.values.words import marked, word_changes

LONG_TEXT = 60

_TYPES = {
    type(None): "null",
    bool: "a boolean",
    int: "a number",
    float: "a number",
    str: "a string",
    list: "a list",
    dict: "an object",
}
_ALPHABETS = {"LATIN", "CYRILLIC", "GREEK"}


def note_on(finding: DiffFinding) -> str | UnsetType:
    """The finding's own note, and whatever its two values do not show."""
    hidden = None
    if type(finding.old) is str and type(finding.new) is str:
        hidden = hidden_difference(finding.old, finding.new)
    elif finding.note is UNSET and finding.kind == "changed":
        old_type = _type_of(finding.old)
        new_type = _type_of(finding.new)
        if old_type != new_type:
            hidden = f"{old_type} became {new_type}"
    if hidden and finding.note:
        return f"{finding.note}; {hidden}"
    return hidden or finding.note


def strict_json(value: Json) -> Json:
    """The value with NaN and Infinity spelled as strings, since JSON has neither."""
    if not value:
        return value
    if type(value) is dict:
        return {key: strict_json(member) for key, member in value.items()}
    if type(value) is list:
        return [strict_json(item) for item in value]
    if type(value) is Raw and not bytes(value).startswith(b'"'):
        return bytes(value).decode()
    return value


def _type_of(value: Json) -> str | None:
    if isinstance(value, Raw):
        return "a string" if bytes(value).startswith(b'"') else f"the number {strict_json(value)}"
    return _TYPES.get(type(value))


def hidden_difference(old: str, new: str) -> str | None:
    """Why two unequal texts look alike, if they do."""
    if "".join(old.split()) == "".join(new.split()):
        return "only white space differs"
    if (old + new).isascii() and (old + new).isprintable():
        return None
    if unicodedata.normalize("NFKC", old) == unicodedata.normalize("NFKC", new):
        return "the same text in another Unicode form"
    drop_unseen = dict.fromkeys(map(ord, filter(is_unseen, set(old + new))))
    if drop_unseen and old.translate(drop_unseen) == new.translate(drop_unseen):
        return "only invisible characters differ"
    if _swaps_alphabets(old, new):
        return "letters of another alphabet"
    return None


@lru_cache(maxsize=4096)
def is_unseen(character: str) -> bool:
    """Controls, odd spaces and variation selectors."""
    return not character.isprintable() or "\ufe00" <= character <= "\ufe0f"


def _swaps_alphabets(old: str, new: str) -> bool:
    """Whether the texts differ only in a few letters, each swapped for one of another alphabet."""
    if len(old) != len(new) or len(set(old) ^ set(new)) > 6:
        return False
    for was, now in zip(old, new, strict=True):
        if was != now and len({_alphabet(was), _alphabet(now)} & _ALPHABETS) < 2:
            return False
    return True


def _alphabet(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0]


def is_long_text(old: Json, new: Json) -> bool:
    return type(old) is type(new) is str and max(len(old), len(new)) > LONG_TEXT


def word_diff(old: Json, new: Json) -> str | UnsetType:
    return marked(word_changes(old, new)) if is_long_text(old, new) else UNSET
