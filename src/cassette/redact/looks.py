"""Whether a value looks like a password or a key, from the faintest sign to the surest."""

import re

from cassette.redact.randomness import (
    JOINED_TERM,
    PLACE,
    TERMS,
    is_made_of_scraps,
    is_random,
    is_slug,
    is_uuid,
    reads_as_data,
)
from cassette.redact.stand_ins import (
    DIGIT,
    is_advice,
    is_example,
    is_label,
    is_odd_sentence,
    is_placeholder,
    says_secret,
)
from cassette.redact.vocabulary import PIECE
from cassette.values.regexes import lazy_regex

_JOINED_WORDS = lazy_regex(r"(?:[A-Z][a-z]{2,12}){3,8}|[a-z]{3,12}(?:-[a-z]{3,12}){2,7}")
_NUMBERED_WORDS = lazy_regex(
    r"(?:[A-Z][a-z]{2,12}-(?:[A-Za-z][a-z]{2,12}-)+|(?:[a-z]{3,12}-){3,})[1-9]\d{0,3}"
    r"|[A-Z][a-z]{2,12}-\d{1,4}-[A-Za-z][a-z]{2,12}"
)
_TWO_WORDS = lazy_regex(r"([a-z]{3,12})(?: ([a-z]{3,12})|-([a-z]{3,12})-\d{4})")
_LITTLE_WORDS = frozenset(("the", "of", "and", "on", "in", "is", "are", "my", "a"))
_CLASS_NAME = lazy_regex(r"[A-Z]\w*(?:Key|Token|Secret|Credential)s?")
_TECHNICAL = lazy_regex(
    r"(?i)(?:[a-z]+[-_])*(?:sha|md|base|utf|aes|rsa|[her]s|ed|iso|pkcs|pbkdf|argon|oauth|u?int"
    r"|float|latin|cp|windows|http|tls|n?(?:var)?char|rfc|v|e)[-_(]?\d+(?:id|\)|[-_.]\w+)*"
    r"|[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.(?:[a-z]{2,3}|(?-i:[a-z]+|[A-Z]+))"
    r"|[a-z\d][\w-]*(?:\.[\w-]+)*\.(?-i:[a-z]{2,8}|[A-Z]{2,8})(?::\d+)?(?:/\S*)?"
    r"|[\d.:/,+TZ-]+|\d+(?:(?-i:[-a-z]{1,12})|[a-z]{1,4})|[a-z]+:[\d,]+|[\w.-]+(?:/[\w.-]*)+|\w+=\w*|\w+\(\)"
    r"|[a-z]+[\[<][a-z\[\]]+[\]>]"
)
# The endings of the words that say what a password is like, or what became of it.
_EVERYDAY_WORD = lazy_regex(
    r"(?i)(?:ed|ing|[aiu]ble|ive|al|ly|ous|ic|[ao]ry|[st]ions?|ments?|[ae]nces?|less|ness|ful|ity"
    r"|ure|ient|[rt]ent|tant|ate|ize|where|case|text|(?:^|key|pass)words?|names?|ator|ten|lid)$"
)
_ID_PREFIX = lazy_regex(
    r"(?:req|msg|call|toolu|resp|user|org|proj|acct|cus|id|key|apikey|file|run|evt|pk|sha\d+)[_:-]"
    r"|0x[\da-fA-F]+$|[a-z][a-z\d]+[-_][a-z]{3,}[-_.][\da-z-]+$"
)
_KEY_ALPHABET = lazy_regex(r"[\w+/.~:-]{16,}+=*")
_CHAIN_ADDRESS = lazy_regex(r"0x[\da-fA-F]{1,40}")
_BASE64_KEY = lazy_regex(r"[A-Za-z\d+/]{40,}+=*")


def could_be_password(value: str) -> bool:
    return len(value) >= 3 and not is_example(value) and not is_label(value)


def is_passphrase(value: str, fewest: int = 3) -> bool:
    """Whether some words make no sentence, or none that a program would say."""
    words = value.lower().split(" ")
    if len(words) < fewest or not could_be_password(value):
        return False
    if is_odd_sentence(value):
        return True
    if not all(map(str.isalpha, words)):
        return False
    is_seed = len(words) >= 12
    # A short word such as `fence` or `king` only happens to end like an everyday one.
    is_everyday = any(len(word) > 5 and _EVERYDAY_WORD.search(word) for word in words)
    return is_seed or (TERMS.isdisjoint(words) and not is_everyday)


def is_phrase(value: str) -> bool:
    """Whether a value is a passphrase with little words in it: `salt and pepper`."""
    if not value.islower() or not value.isascii() or is_advice(value) or value.startswith("the "):
        return False
    telling = [word for word in value.split(" ") if word not in _LITTLE_WORDS]
    return value.count(" ") >= 2 and is_passphrase(" ".join(telling), 2)


def is_joined_passphrase(value: str) -> bool:
    """Whether a value is a passphrase without spaces: `MapleRocketOtter`, `maple-rocket-otter`."""
    return bool(_JOINED_WORDS.fullmatch(value)) and is_passphrase(" ".join(PIECE.findall(value)))


def is_short_passphrase(value: str) -> bool:
    """Whether a value is a passphrase of two words: `maple rocket`, `maple-rocket-1984`."""
    words = _TWO_WORDS.fullmatch(value)
    return words is not None and is_passphrase(f"{words[1]} {words[2] or words[3]}", 2)


def is_technical(value: str) -> bool:
    """Whether a value is an algorithm, an encoding, an address, a file, a time or a quantity."""
    return _TECHNICAL.fullmatch(value, 0, 128) is not None and not is_unreadable(value)


def without_accents(value: str) -> str:
    """The value with each accented letter as a plain one, to be read as any other."""
    return re.sub("[À-ž]", "e", value)


def looks_chosen(value: str) -> bool:
    """Whether a value is a password where a word, a name or a term could stand as well."""
    if not value.isascii() and DIGIT.search(value):
        value = without_accents(value)
    if len(value) < 6 or not value.isascii():
        return False
    if " " in value:
        return len(value.split()) >= 4 and value.islower() and is_passphrase(value)
    return _is_unlike_a_word(value) and not is_technical(value) and could_be_password(value)


def _is_unlike_a_word(value: str) -> bool:
    if is_random(value) or not re.fullmatch(r"[\w.:-]+", value):
        return re.search("[A-Za-z]", value) is not None and not re.fullmatch(
            r"\W*[a-z_]+\W*", value
        )
    has_digit = DIGIT.search(value) is not None
    if not has_digit and re.search("[_.:]", value):
        return False
    pieces = PIECE.findall(value)
    if has_digit:
        if len(pieces[-1]) == 1 and TERMS.issuperset(map(str.lower, pieces[:-1])):
            return False  # as `password2`
        if value.count("-") >= 2 and reads_as_data(value):
            return _NUMBERED_WORDS.fullmatch(value) is not None  # or else a model's name
        return "_" not in value or not (value.islower() or value.isupper())
    if not TERMS.isdisjoint(map(str.lower, pieces)):
        return False
    if value[0].isupper() and len(pieces) > 1 and value.isalpha():
        return True
    if _EVERYDAY_WORD.search(value) or value.isupper() or JOINED_TERM.search(value):
        return False
    return len(pieces) >= 3 or (len(pieces) == 1 and len(value) >= 9)


def looks_made_up(value: str) -> bool:
    """Whether a value mixes letters with digits or signs as only a password does."""
    if len(value) < 8 or not looks_chosen(value) or "abcdefgh" in value:
        return False
    if is_random(value):
        return not _ID_PREFIX.match(value) and not is_uuid(value)
    if re.search(r"[\\()\[\]{}<>|=:]", value) or reads_as_data(value):
        return False
    return re.search(r"\d\d|\d[A-Za-z]|[!@#$%^&*+].*\d|\d.*[!@#$%^&*+]", value) is not None


def is_unreadable(value: str) -> bool:
    """Whether a value can only be a key, so that it takes little more to say that it is one."""
    if not _KEY_ALPHABET.fullmatch(value) or _ID_PREFIX.match(value) or "abcdefgh" in value:
        return False
    if (PLACE.match(value) and value.count("/") > 2) or re.search(r"\.[a-z]{2,4}$|://", value):
        return False
    if re.fullmatch(r"[a-z._-]+|\d+", value) or value.endswith(("PublicKey", "PrivateKey")):
        return False
    return is_random(value) and not is_example(value)


def is_key_and_no_id(value: str) -> bool:
    """Whether a value is a key in a place where a UUID would be some thing's id."""
    return is_unreadable(value) and not is_uuid(value)


def is_coin(name: str, value: str) -> bool:
    """Whether a `token` is one on a blockchain, which goes by its contract's address."""
    return "token" in name.lower() and _CHAIN_ADDRESS.fullmatch(value) is not None


def is_base64_key(value: str) -> bool:
    return _BASE64_KEY.fullmatch(value) is not None


def could_be_key(value: str) -> bool:
    """Whether a value is taken for a key under a name that says so, in text or in code."""
    if len(value) < 8 or " " in value or not value.isascii():
        return False
    if _CLASS_NAME.fullmatch(value) and not is_random(value):
        return False
    return not reads_as_data(value) and could_be_password(value)


def looks_generated(value: str) -> bool:
    """Whether a value is a secret on its looks, under a name that may hold other things too."""
    if len(value) < 16 or value.lstrip("-").isdigit() or is_slug(value):
        return False
    is_mixed = DIGIT.search(value) is not None or is_random(value) or is_made_of_scraps(value)
    return is_mixed and could_be_key(value)


def is_token(value: str) -> bool:
    """Whether a value is a key, in a place that is known for one."""
    return could_be_key(value) and (is_random(value) or looks_generated(value))


def looks_like_id(value: str) -> bool:
    """Whether a generated value has a form that ids have: one case, or a prefix such as `cus_`."""
    return value.islower() or value.isupper() or re.match(r"[a-z]{2,10}_", value) is not None


def could_be_credential(value: str) -> bool:
    """Whether a header or parameter with a doubtful name is masked: any but data or a word."""
    if " " in value:
        return False
    if reads_as_data(value):
        return len(value) >= 8 and says_secret(value) and not re.search(r"[./:@]", value)
    if value.isdigit():
        return len(value) >= 12
    return len(value) >= 12 or (len(value) >= 6 and DIGIT.search(value) is not None)


def is_distinctive(value: str) -> bool:
    """Whether a credential is unlike a word or a number, so that it can be masked anywhere."""
    if value.isdigit():
        return len(value) >= 20
    long_enough = len(value) >= 12 or (len(value) >= 8 and DIGIT.search(value) is not None)
    return long_enough and not is_placeholder(value)
