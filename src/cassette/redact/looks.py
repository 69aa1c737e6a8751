"""What a value looks like: a generated key, or else a placeholder, a label, a name or a path."""

import re

from cassette.values.regexes import lazy_regex

_PLACEHOLDER = lazy_regex(
    r"(?i)\W*+(?:redacted(?:-[0-9a-f]+)?|scrubbed|filtered|masked|removed|hidden|dummy"
    r"|placeholder|x{3,})?\W*+"
    r"|<[^<>]*>|[$#%]?\{++[^{}]*\}+|\$[a-z_]+|your[-_ a-z]*"
)
# A value that is filled in later, or one that is shown only in part.
_TEMPLATE = lazy_regex(
    r"\$\(|\[[\w -]+\]$|\$(?:[A-Z][A-Z\d_]*(?:/.*)?|\d|env:\w+)$|%+(?:\w+%+|\(\w+\)s)$|<%|__\w+__$"
    r"|@[\w.]+@$|\W*(?:%[sdvq]\W*)+$|\(\(.*\)\)$|0{8}|%?env\(|\.[*+]"
    r"|(?:op|vault|secretref|env|arn|npm|workspace|file|ssm|dep):|\$__\w+\{|os\.environ/|@\w+\.\w+\("
)
# The same, or a pattern, anywhere in a value.
# Each branch starts with a literal character, which lets the search skip ahead.
_GAP = lazy_regex(
    r"\$\{[\w.:? -]*\}|#\{[\w.:? -]*\}|\{\{.*\}\}|\{[a-zA-Z_][\w.\[\]'\"()]*\}|<[\w -]+>"
    r"|\.\.\.|…|\*\*\*|•••|x[xX]{5}|X[xX]{5}|&lt;\w+&gt|&#x3C;\w"
    r"|\[[^\[\]]{0,24}(?:a-z|A-Z|0-9)|\\[Swd][+*{]"
)
_BRACED_WORD = lazy_regex(r"([^{}$#%]*+)\{([A-Za-z\d]++)\}([^{}]*+)")
_MIXED = lazy_regex(r"(?=.*[A-Z])(?=.*[a-z])(?=.*\d)[^\s_/]{6,}")
_PIECE = lazy_regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_VOWEL = lazy_regex(r"(?i)[aeiou]")
_SYLLABLES = lazy_regex(
    r"(?=.*[aeiouyAEIOU])(?!(?i:.*(?:q[^ul]|[jvz][^aeiouys]|[^aeinouy]x|[^aeiouy]{6})))"
    r"[A-Za-z][a-z]{2,}"
)
_RUN = lazy_regex(r"[A-Za-z0-9]{8,}")
_HEX = lazy_regex(r"(?i)(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{12,}")
_UUID = lazy_regex(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WORDS = lazy_regex(
    r"(?:(?:io|com|org)\.[a-z]++[./])?"
    r"(?>(?:[A-Z]?[a-z]{1,14}|[A-Z]{1,14}|\d{1,8}|[A-Za-z]?\d{1,3}[A-Za-z]?)(?:[-_./:@]++|$))++"
)
_PLACE = lazy_regex(
    r"(?:~|\.{0,2})/(?>(?:[a-z._:-]|[A-Z][a-z]{2})[\w.-]*+/?)++$|/(?:home|Users)/|[A-Z]:\\|[a-z+]+://"
)
_FILE = lazy_regex(r"[\w./~-]{1,256}\.(?:json|ya?ml|txt|pem|p8|p12|pfx|jks|gpg)")
_JOINED_WORDS = lazy_regex(r"(?:[A-Z][a-z]{2,12}){3,8}|[a-z]{3,12}(?:-[a-z]{3,12}){2,7}")
_NUMBERED_WORDS = lazy_regex(r"(?:(?:[A-Z][a-z]{2,12}-){2,}|(?:[a-z]{3,12}-){3,})[1-9]\d{1,3}")
_TWO_WORDS = lazy_regex(r"([a-z]{3,12})(?: ([a-z]{3,12})|-([a-z]{3,12})-\d{4})")
_CAMEL_CASE = lazy_regex(r"(?>[A-Z]?[a-z]{2,}+_?)++")
_SLUG = lazy_regex(r"(?:[a-z]{2,12}\d{0,5}-){2,}(?:[a-z]{2,12}|v\d\d?)")
_DIGIT = lazy_regex(r"\d")
_SAYS_SECRET = lazy_regex(r"(?i)secret|token|key|pass|pwd?\b|auth|cred|private")
_SAYS_DUMMY = lazy_regex(
    r"(?i)(?<![a-z])(?:test(?:ing)?|dummy|fake|mock(?:ed)?|example|sample|demo|placeholder|your"
    r"|here|change[-_]?(?:me|it|this)|replace(?:me)?|insert|todo|unused|invalid|not|replay|offline"
    r"|stub|redacted(?![^\w .-])|scrubbed|filtered|x{3,})(?:key|token|secret)?(?![a-z])"
)
_STAND_IN = lazy_regex(
    r"(?i)(?:sk-)?(?:x+|0+|abc\w{0,3}|123\d{0,7}|foo|bar|none|null|empty|any(?:thing)?|ci|k"
    r"|(?:my|some|a|no)?[-_]?(?:api[-_]?)?(?:key|token|secret))?"
)
_PASSWORD_WORD = lazy_regex(
    r"(?i)passwort|kennwort|contraseña|senha|wachtwoord|hasło|lösenord|parola|şifre|пароль|密码"
    r"|密碼|パスワード|비밀번호|salasana|heslo|jelszó|adgangskode|passord|geslo|lozinka|clave"
    r"|palavra-passe|mot de passe"
)
# What schemas, forms and programs say about a password, in its place.
_NO_VALUE = lazy_regex(
    r"(?i)str(?:ing[!?]?)?|text|bytes|int(?:eger)?|number|bool(?:ean)?|any|object|secretstr(?:ing)?"
    r"|varchar|none|null|nil|undefined|true|false|yes|no|n/a|required|optional|missing|empty|unset"
    r"|(?:in)?correct|wrong|(?:un)?changed|expired|weak|strong|value|field|input|include|omit"
    r"|same-origin|password:?|passwd|passphrase|pass|pwd|token"
    r"|confirm[a-z]{0,5}|repeat|show|hide|reset|change|nothing|localhost|plaintext|\**deprecated|re-?(?:enter|type)|tbd|unknown|default|hash|always|never|on_create|hashed|encrypted"
    r"|(?:input)?[#.](?:[a-z]+[-_])?(?:password|passwd|pass|pwd?)"
    # An icon, a package's version, and a validator's rules.
    r"|(?:mdi|fa|bi|icon)-[a-z-]+|[\^~<>=]{0,2}\d{1,2}(?:\.[\dx*]{1,3}){1,2}|(?:required|nullable|sometimes)[|,]\S+"
)
_SENTENCE = lazy_regex(
    r"(?i)\b(?:pass(?:word|phrase|wort|e)s?|characters?|the|your|must"
    r"|should|please|enter|is|are|be|not|too|of|to|for|and|or|required|invalid)\b|[.?:]$"
)
_LITTLE_WORDS = frozenset(("the", "of", "and", "on", "in", "is", "are", "my", "a"))
# What stands in a password's place to say where it is, or what is wrong with it.
_ADVICE = lazy_regex(
    r"^(?:is|are|the) |\b(?:ask|admin\w*|vault|set|sent|you|leave|blank|empty|short|long|weak|wrong"
    r"|match\w*|least|letters?|digits?|numbers?|above|below|email|here|none|no|same|new)\b"
)
_NAME = lazy_regex(r"[A-Za-z_][A-Za-z\d_./-]*")
_CLASS_NAME = lazy_regex(r"[A-Z]\w*(?:Key|Token|Secret|Credential)s?")
_ENDS_LIKE_NAME = lazy_regex(
    r"(?:[_./-](?i:password|passwd|pass|pwd?|key|token|secret)|[a-z](?:Password|Key|Token|Secret))"
    r"(?:[_.-]?[A-Za-z]+|_?[vV]\d|_\d|(?<=[a-z]Key)\d)?$|^(?i:password)[_.-](?:[A-Za-z_]+|v\d)$"
)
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
    r"|ure|ient|[rt]ent|tant|ate|ize|where|case|text|words?|names?|ator|ten|lid)$"
)
# The words that names in code and sentences about secrets are made of.
_TERMS = frozenset(
    re.findall(
        r"\w+",
        """password passwd pass pw pwd secret token key api auth cred creds credential credentials
        string str text bytes char array type field input value data hash hashed encrypted plain
        raw secure user name id error exception screen form page view schema config settings
        provider manager encoder service request response model option optional default env var
        param arg buffer certificate secrets keys database login phrase code time date private get
        the of to for and or not in on by with is as same see use from if when this that""",
    )
)
# What programs keep their settings and their input in.
_OBJECTS = frozenset(
    re.findall(
        r"\w+",
        """self this cls args opts options cfg conf ctx context app props params req res row body
        process os sys local module vars state values account admin client db item obj""",
    )
)
_JOINED_TERM = lazy_regex(
    r"(?:pass|pwd|secret|token|key|input|value|string|hash|data)$|^(?:user|password|default)"
)
_ID_PREFIX = lazy_regex(
    r"(?:req|msg|call|toolu|resp|user|org|proj|acct|cus|id|key|apikey|file|run|evt|pk|sha\d+)[_:-]"
    r"|0x[\da-fA-F]+$|[a-z][a-z\d]+[-_][a-z]{3,}[-_.][\da-z-]+$"
)
_KEY_ALPHABET = lazy_regex(r"[\w+/.~:-]{16,}+=*")
_BASE64_KEY = lazy_regex(r"[A-Za-z\d+/]{40,}+=*")


def is_placeholder(value: str) -> bool:
    """Whether a person or another tool has already put something in the secret's place."""
    return _PLACEHOLDER.fullmatch(value) is not None


def is_random(value: str) -> bool:
    """Whether some part of a value is no word or number, nor a few of them written together."""
    if any(map(_is_random_run, _RUN.findall(value, 0, 256))):
        return True
    return "-" in value and _UUID.search(value, 0, 256) is not None


def is_spelt_out(value: str) -> bool:
    """Whether a value is only words that are written together, as in a class's name."""
    return _CAMEL_CASE.fullmatch(value) is not None and not is_random(value)


def is_slug(value: str) -> bool:
    """Whether a value is words with hyphens, some of them numbered: `ssh-ed25519-cert-v01`."""
    return _SLUG.fullmatch(value) is not None


def _is_random_run(run: str) -> bool:
    pieces = _PIECE.findall(run)
    if _HEX.fullmatch(run) or max(map(len, pieces)) >= 20:
        return True
    if len(pieces) < 4 or _letters_in_terms(pieces) >= max(6, len(run) / 3):
        return False
    # Words fill most of an identifier, and about a third of their letters are vowels.
    in_words = sum(len(piece) for piece in pieces if _SYLLABLES.fullmatch(piece))
    if in_words < (0.55 if len(run) < 20 else 0.7) * len(run):
        return True
    return len(run) >= 16 and len(_VOWEL.findall(run)) < 0.2 * len(run)


def _letters_in_terms(pieces: list[str]) -> int:
    return sum(len(piece) for piece in pieces if len(piece) > 2 and piece.lower() in _TERMS)


def reads_as_data(value: str) -> bool:
    """Whether a value is plain words, such as `report.pdf` or `claude-3-5-sonnet`, or a path."""
    if _FILE.fullmatch(value):
        return True
    if _PLACE.match(value):
        return "://" in value or not is_random(value)
    return _WORDS.fullmatch(value) is not None and not _UUID.search(value)


def says_secret(value: str) -> bool:
    return _SAYS_SECRET.search(value) is not None


def is_example(value: str) -> bool:
    """Whether a value only shows where a secret would go."""
    if is_placeholder(value) or _TEMPLATE.match(value, 0, 256) or _GAP.search(value, 0, 256):
        return True
    # `Test1234!` is a password like any other.
    return _says_dummy(value) and (reads_as_data(value) or not _DIGIT.search(value))


def without_plain_braces(value: str) -> str:
    """`Gl4cier{blue}` less its braces, since a template's own text is not so like a password."""
    braced = _BRACED_WORD.fullmatch(value)
    if braced is None or not _MIXED.fullmatch(braced[1] + braced[3]):
        return value
    return "".join(braced.groups())


def is_dummy(value: str) -> bool:
    """Whether a value is what people give as a key where none is needed."""
    return is_example(value) or _says_dummy(value) or _STAND_IN.fullmatch(value) is not None


def _says_dummy(value: str) -> bool:
    return _SAYS_DUMMY.search(value, 0, 128) is not None and not is_random(value)


def is_name(value: str) -> bool:
    """Whether a value names a secret that is kept elsewhere, as `DB_PASSWORD` does."""
    if not _NAME.fullmatch(value) or not _ENDS_LIKE_NAME.search(value, 0, 128):
        return False
    is_capitalised = value[0].isupper() and value.isalnum()
    return not is_capitalised and not is_random(value)


def is_password_word(value: str) -> bool:
    """Whether a value is the word for a password in some language, as in a file of translations."""
    return _PASSWORD_WORD.fullmatch(value) is not None


def is_label(value: str) -> bool:
    """Whether a value speaks of a secret, as a form, a schema or an error message does."""
    if _NO_VALUE.fullmatch(value) or is_password_word(value) or is_name(value):
        return True
    if " " in value:
        has_label_word = any(map(_PASSWORD_WORD.match, value.split(maxsplit=16)))
        return has_label_word or _SENTENCE.search(value) is not None or _is_caption(value)
    if _PLACE.match(value):
        return reads_as_data(value)
    # Chinese and Japanese put no spaces in a sentence.
    return any(word in value for word in ("密码", "密碼", "パスワード"))


def _is_caption(value: str) -> bool:
    """Whether some words are written as a button or a message is, in any language."""
    words = value.replace(",", "").rstrip("!").split()
    if not all(word.isalpha() or len(word) <= 2 for word in words):
        return False
    if not value.isascii():
        return True
    if words[-1].isdigit() and len(words[-1]) == 2:
        return False
    is_short = len(words) <= 2 or (len(words) == 3 and words[-1].islower())
    return value[0].isupper() and (is_short or min(map(len, words)) <= 2)


def could_be_password(value: str) -> bool:
    return len(value) >= 3 and not is_example(value) and not is_label(value)


def is_passphrase(value: str, fewest: int = 3) -> bool:
    """Whether some words make no sentence."""
    words = value.lower().split(" ")
    if len(words) < fewest or not all(map(str.isalpha, words)) or not could_be_password(value):
        return False
    is_seed = len(words) >= 12
    # A short word such as `fence` or `king` only happens to end like an everyday one.
    is_everyday = any(len(word) > 5 and _EVERYDAY_WORD.search(word) for word in words)
    return is_seed or (_TERMS.isdisjoint(words) and not is_everyday)


def is_phrase(value: str) -> bool:
    """Whether a value is a passphrase with little words in it: `crows over the mill`."""
    if not value.islower() or not value.isascii() or _ADVICE.search(value):
        return False
    telling = [word for word in value.split(" ") if word not in _LITTLE_WORDS]
    return value.count(" ") >= 2 and is_passphrase(" ".join(telling), 2)


def is_joined_passphrase(value: str) -> bool:
    """Whether a value is a passphrase without spaces: `MapleRocketOtter`, `maple-rocket-otter`."""
    return bool(_JOINED_WORDS.fullmatch(value)) and is_passphrase(" ".join(_PIECE.findall(value)))


def is_short_passphrase(value: str) -> bool:
    """Whether a value is a passphrase of two words: `maple rocket`, `maple-rocket-1984`."""
    words = _TWO_WORDS.fullmatch(value)
    return words is not None and is_passphrase(f"{words[1]} {words[2] or words[3]}", 2)


def is_technical(value: str) -> bool:
    """Whether a value is an algorithm, an encoding, an address, a file, a time or a quantity."""
    return _TECHNICAL.fullmatch(value, 0, 128) is not None and not is_unreadable(value)


def is_made_of_terms(word: str) -> bool:
    """Whether a word is put together as programmers' names are: `EncryptedString`, `userInput`."""
    pieces = _PIECE.findall(word)
    return len(pieces) > 1 and "_" not in word and pieces[-1].lower() in _TERMS


def reads_as_attribute(value: str) -> bool:
    """Whether words with dots between them are as a program has them: `args.pw`, `form.newpass`."""
    words = value.lower().split(".")
    if words[0] in _OBJECTS or min(map(len, words)) < 2 or _FILE.fullmatch(value):
        return True
    if _letters_in_terms(_PIECE.findall(value)):
        return True
    return any(word in _TERMS or _JOINED_TERM.search(word) for word in words)


def is_made_of_scraps(word: str) -> bool:
    """Whether a word is a key to which chance has given some syllables, and no variable."""
    if len(word) < 10 or not word.isalnum():
        return False
    pieces = _PIECE.findall(word)
    return sum(len(piece) <= 2 for piece in pieces) >= 3 and not _letters_in_terms(pieces)


def looks_chosen(value: str) -> bool:
    """Whether a value is a password where a word, a name or a term could stand as well."""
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
    has_digit = _DIGIT.search(value) is not None
    if not has_digit and re.search("[_.:]", value):
        return False
    pieces = _PIECE.findall(value)
    if has_digit:
        if len(pieces[-1]) == 1 and _TERMS.issuperset(map(str.lower, pieces[:-1])):
            return False  # as `password2`
        if value.count("-") >= 2 and reads_as_data(value):
            return _NUMBERED_WORDS.fullmatch(value) is not None  # or else a model's name
        return "_" not in value or not (value.islower() or value.isupper())
    if not _TERMS.isdisjoint(map(str.lower, pieces)):
        return False
    if value[0].isupper() and len(pieces) > 1 and value.isalpha():
        return True
    if _EVERYDAY_WORD.search(value) or value.isupper() or _JOINED_TERM.search(value):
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
    if (_PLACE.match(value) and value.count("/") > 2) or re.search(r"\.[a-z]{2,4}$|://", value):
        return False
    if re.fullmatch(r"[a-z._-]+|\d+", value) or value.endswith(("PublicKey", "PrivateKey")):
        return False
    return is_random(value) and not is_example(value)


def is_uuid(value: str) -> bool:
    return _UUID.fullmatch(value) is not None


def is_key_and_no_id(value: str) -> bool:
    """Whether a value is a key in a place where a UUID would be some thing's id."""
    return is_unreadable(value) and not is_uuid(value)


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
    if len(value) < 16 or value.isdigit():
        return False
    is_mixed = _DIGIT.search(value) is not None or is_random(value) or is_made_of_scraps(value)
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
    return len(value) >= 12 or (len(value) >= 6 and _DIGIT.search(value) is not None)


def is_distinctive(value: str) -> bool:
    """Whether a credential is unlike a word or a number, so that it can be masked anywhere."""
    if value.isdigit():
        return len(value) >= 20
    long_enough = len(value) >= 12 or (len(value) >= 8 and _DIGIT.search(value) is not None)
    return long_enough and not is_placeholder(value)
