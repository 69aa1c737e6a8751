"""What stands in a secret's place without being one: a placeholder, a label or a name."""

import re

from cassette.redact.randomness import PLACE, is_random, is_scrambled, reads_as_data
from cassette.redact.vocabulary import rare_words
from cassette.values.regexes import lazy_regex

_PLACEHOLDER = lazy_regex(
    r"(?i)\W*+(?:redacted(?:-[0-9a-f]+)?|scrubbed|filtered|masked|removed|hidden|dummy"
    r"|placeholder|x{3,})?\W*+"
    r"|<[^<>]*>|[$#%]?\{++[^{}]*\}+|@\{\w+:\w+\}|\$[a-z_]+|&\w*_(?:password|pwd?)|your[-_ a-z]*"
)
# A value that is filled in later, or one that is shown only in part.
_TEMPLATE = lazy_regex(
    r"\$\(|\$\$\([a-z]+$|\*\.[A-Za-z_]+$|\[[\w -]+\]$|\$(?:[A-Z][A-Z\d_]*(?:/.*)?|\d|env:\w+)$"
    r"|%+(?:\w+%+|\(\w+\)s)$|<%|__\w+__$"
    r"|%~?\d$|@[\w.]+@$|@@[A-Z_]+@@$|\W*(?:%[sdvq]\W*)+$|\(\(.*\)\)$|0{8}|%?env\(|\.[*+]"
    r"|(?:op|vault|secretref|env|arn|npm|workspace|file|ssm|dep):|os\.environ/|@\w+\.\w+\("
    # How other tools refer to a secret or a text that is kept elsewhere.
    r"|(?:exec|credentialsJSON):|\$__\w+\{|[#?]\{[a-z]|#\(\w+\)$|\$t\(|\[%key:|\[\w+\(.*\)\]$"
    r"|\$\$[a-z]+_\w+$|\$[a-z][a-z-]+:[a-z/]|[A-Z]+\[[a-z_.]+\]$|@string/|[a-z\d./_-]+:latest$"
    r"|@[a-z-]+-(?:password|secret|key|token)$|\$\{\w+\.|\[[a-z]+$|(?:source|src)=|!!![A-Z]+$"
    r"|%\w++\.[\w.]++%/"  # a path under one of Symfony's parameters
    r"|[a-z_.]+\.(?:cli|main|__main__):[a-z_]++$"  # a Python entry point
    r'|[a-z]++:\\?"[a-z_,-]++\\?"'  # a field's tag in Go
)
# The same, or a pattern, anywhere in a value.
# Each branch starts with a literal character, which lets the search skip ahead.
_GAP = lazy_regex(
    r"\$\{[\w.:? -]*\}|#\{[\w.:? -]*\}|\{\{.*\}\}|\{[a-zA-Z_][\w.\[\]'\"()]*\}|<[\w -]+>"
    r"|\.\.\.|…|\*\*\*|•••|x[xX]{5}|X[xX]{5}|&lt;\w+&gt|&#x3C;\w"
    r"|\[[^\[\]]{0,24}(?:a-z|A-Z|0-9)|\\[Swd][+*{]"
)
_BRACED_WORD = lazy_regex(r"([^{<$#%\s_/]*+)[{<]([A-Za-z\d]++)[}>]([^{}\s_/]*+)")
_KINDS_OF_CHARACTER = ("[A-Z]", "[a-z]", r"\d", "[!&^*#%]")
DIGIT = lazy_regex(r"\d")
_SAYS_SECRET = lazy_regex(r"(?i)secret|token|key|pass|pwd?\b|auth|cred|private")
_SAYS_DUMMY = lazy_regex(
    r"(?i)(?<![a-z])(?:test(?:ing)?|dummy|fake|mock(?:ed)?|example|sample|demo|placeholder|your"
    r"|here|aqu[ií]|change[-_]?(?:me|it|this)|replace(?:me)?|insert|todo|unused|invalid|not|replay"
    r"|offline|stub|redacted(?![^\w .-])|scrubbed|filtered|x{3,})"
    r"(?:key|token|secret)?(?![a-z])"
)
_STAND_IN = lazy_regex(
    r"(?i)(?:sk-)?(?:x+|0+|abc\w{0,3}|123\d{0,7}|foo|bar|none|null|empty|any(?:thing)?|ci|k"
    r"|(?:my|some|a|no)?[-_]?(?:api[-_]?)?(?:key|token|secret))?"
)
_PASSWORD_WORD = lazy_regex(
    r"(?i)passwort|kennwort|contrase[ñn]a|senha|wachtwoord|hasło|lösenord|parola|şifre|пароль|密码"
    r"|密碼|パスワード|비밀번호|salasana|heslo|jelszó|adgangskode|passord|geslo|lozinka|clave"
    r"|palavra-passe|mot de passe|contrasenya|cyfrinair|slaptažodis|parool|nenosiri"
    r"|kata sandi|mật khẩu|κωδικός|סיסמה|كلمة المرور|पासवर्ड|รหัสผ่าน"
)
# What schemas, forms and programs say about a password, in its place.
_NO_VALUE = lazy_regex(
    r"(?i)str(?:ing[!?]?)?|text|bytes|int(?:eger)?|number|bool(?:ean)?|any|object|secretstr(?:ing)?"
    r"|varchar|none|null|nil|undefined|true|false|yes|no|n/a|required|optional|missing|empty|unset"
    r"|(?:in)?correct|wrong|(?:un)?changed|expired|weak|strong|value|field|input|include|omit"
    r"|same-origin|password:?|passwd|passphrase|pass|pwd|token"
    r"|confirm[a-z]{0,5}|repeat|show|hide|reset|change|nothing|localhost|blank|plaintext"
    r"|\**deprecated|re-?(?:enter|type)|tbd|unknown|default|hash|always|never|on_create|hashed"
    r"|encrypted|(?:input)?[#.](?:[a-z]+[-_])?(?:password|passwd|pass|pwd?)"
    r"|seconds|minutes|hours|days|aws4-hmac-sha256|\.[a-z\d]*(?:secret|token|key|auth)s?"
    r"|notimplemented|medium|latest|env|(?:client-|api-)?geheimnis|string [<>=].*|files(?: [a-z]+)+"
    r"|(?:rotat|revok|updat|sav|stor|provid|verifi|accept|reject|configur|generat|omitt|protect)ed"
    r"|hidden_due_to\w+|data\+omitted|value_specified_in\w+"
    # An icon, a package's version, and a validator's rules.
    r"|(?:mdi|fa|bi|icon)-[a-z-]+|[\^~<>=]{0,2}\d{1,2}(?:\.[\dx*]{1,3}){1,2}"
    r"|(?:required|nullable|sometimes)[|,]\S+"
)
_SENTENCE = lazy_regex(
    r"(?i)\b(?:pass(?:word|phrase|wort|e)s?|characters?|the|your|must"
    r"|should|please|enter|is|are|be|not|too|of|to|for|and|or|required|invalid)\b|[.?:]$"
)
_PLAIN_WORDS = lazy_regex(r"[A-Za-z]++(?>,? [A-Za-z\d']++){2,15}+!?")
_ENGLISH = lazy_regex(r"(?i)\b(?:the|and|are|is|not|with|over|at|on|my|it)\b")
# What stands in a password's place to say where it is, what it is like or what is wrong with it.
_ADVICE = lazy_regex(
    r"(?i)^(?:is|are) |\b(?:pass(?:word|phrase|e)?s?|char(?:acter)?s?|your?|must|should|please"
    r"|enter|required|optional|minimum|maximum|no"
    r"|invalid|ask|admin\w*|vault|set|sent|stored|see|leave|blank|empty|short|long|weak|wrong|if"
    r"|match\w*|least|letters?|digits?|numbers?|above|below|email|here|none|same|new|used?|user\w*"
    r"|secret|token|key|string|server|login|auth\w*|\w+ed (?:by|in|via|from))\b"
)
_NAME = lazy_regex(r"[A-Za-z_][A-Za-z\d_./-]*")
_ENDS_LIKE_NAME = lazy_regex(
    r"(?:[_./-](?i:password|passwd|pass|pwd?|key|token|secret)|[a-z](?:Password|Key|Token|Secret))"
    r"(?:[_.-]?[A-Za-z]+|_?[vV]\d|_\d|(?<=[a-z]Key)\d)?$|^(?i:password)[_.-](?:[A-Za-z_]+|v\d)$"
)


def is_placeholder(value: str) -> bool:
    """Whether a person or another tool has already put something in the secret's place."""
    return _PLACEHOLDER.fullmatch(value) is not None


def says_secret(value: str) -> bool:
    return _SAYS_SECRET.search(value) is not None


def is_example(value: str) -> bool:
    """Whether a value only shows where a secret would go."""
    if is_placeholder(value):
        return True
    if _TEMPLATE.match(value, 0, 256) or _GAP.search(value, 0, 256):
        return not is_scrambled(value)
    if not _says_dummy(value) or is_odd_sentence(value):
        return False
    # `Test1234!` is a password like any other.
    return reads_as_data(value) or not DIGIT.search(value)


def without_plain_braces(value: str) -> str:
    """`Gl4cier{blue}` less its braces, since a template's own text is not so like a password."""
    braced = _BRACED_WORD.fullmatch(value)
    if braced is None:
        return value
    kinds = sum(bool(re.search(kind, braced[1] + braced[3])) for kind in _KINDS_OF_CHARACTER)
    is_within_word = "<" in value and braced[1].isalnum() and braced[3].isalnum()
    return "".join(braced.groups()) if kinds >= 3 or is_within_word else value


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
        if has_label_word or is_odd_sentence(value):
            return has_label_word
        return _SENTENCE.search(value) is not None or _is_caption(value)
    if PLACE.match(value):
        return reads_as_data(value)
    # Chinese and Japanese put no spaces in a sentence.
    is_sentence = any(word in value for word in ("密码", "密碼", "パスワード"))
    return is_sentence and not re.search(r"[A-Za-z]{2}\d\d", value)


def is_advice(value: str) -> bool:
    return _ADVICE.search(value) is not None


def is_odd_sentence(value: str) -> bool:
    """Whether some words are about something else than programs: `the moon is a ladle`."""
    if not _PLAIN_WORDS.fullmatch(value) or is_advice(value):
        return False
    # Every word of a caption in another language is rare.
    is_no_caption = value[0].islower() or value[-1].isdigit() or _ENGLISH.search(value)
    return bool(is_no_caption) and len(rare_words(value)) >= 2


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
