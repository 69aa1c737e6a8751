"""A secret's name where it stands in a text, and which values it can have.

The less the syntax ties a value to the name, the more the value has to look like a secret.
"""

from collections.abc import Callable, Iterator
from string import digits
from typing import Literal

from cassette.redact import escapes, looks, names, randomness, stand_ins, syntax
from cassette.redact.masks import MASK, Found
from cassette.redact.vocabulary import rare_words
from cassette.values.regexes import lazy_regex

# A value is assigned to the name, stands where its value usually does, or only stands near it.
Link = Literal["stated", "implied", "near"]

_LEAD = 96
_MOST_COOKIES = 50
_PASSWORD_TESTS: dict[tuple[names.Kind, Link], Callable[[str], bool]] = {
    ("password", "stated"): looks.could_be_password,
    ("password", "implied"): looks.looks_chosen,
    ("password", "near"): looks.looks_made_up,
    ("likely password", "stated"): looks.looks_chosen,
    ("likely password", "implied"): looks.looks_made_up,
    ("likely password", "near"): looks.is_unreadable,
}
_USER_BEFORE = lazy_regex(rb"""(?i)(?:user(?:name)?|login|email)["']? ?[:=]""")
_USER_IN_OTHER_LANGUAGES = lazy_regex(
    "(?i)(?:benutzer(?:name)?|usu(?:a|á)rio|utilisateur|utente|gebruiker(?:snaam)?): ".encode()
)
_INTERPOLATES = lazy_regex(rb"""(?:[f$]["']|`)\Z""")
_SSID = lazy_regex(rb'(?i)(?:\bssid ?[:=] ?"[^"\n]++"|access-points:\s++[^:\n]++:)\s*+\Z')
# What stands shortly before a bare `key` or `token` says what kind it is.
_ABOUT_LOGIN = lazy_regex(
    rb'(?i)(?:auth(?!or\b)|"api_key"|\bjwt\.\w+\(|login\($|"jwt": ?\{|\{"username": ?"\w+", ?"$'
    rb"|(?:api|crypt\w*|licen[cs]e|etherscan)(?:[\]:]\s|\.)|sensitive[ .]prop\w+[ .]$)[^}]*$"
)
_ABOUT_DATA = lazy_regex(rb"(?i)(?:pag(?:e|ing|ination)|cursor|next|logprob|cache|scan\.)[^}]*$")
_RESOURCE_NAME = lazy_regex(r"[a-z\d]++(?>[-./][a-z\d]++)++")
_IN_TAG = lazy_regex(rb"<\w[^<>]*\Z")
_GPG_KEY_ID = lazy_regex(r"[\dA-F]{16}|[\dA-F]{40}")
_PIN = lazy_regex(r"[0-9]{4,12}")
_SIGNED_THINGS = (b"jwt", b"session", b"cookie", b"hmac")
_ADDRESS_WORDS = (b"address", b"city", b"district", b"street", b"postal", b"india")


def _is_word_for_key(value: str) -> bool:
    """Whether a value is the word for a key in another language, as in a file of translations."""
    if not value.replace("-", "").isalpha():
        return False
    return not value.isascii() or (value.istitle() and value.endswith("token"))


class Mention:
    """One name that may hold a secret. `sign` is the kind of sign after it, which ends at `at`."""

    def __init__(self, data: bytes, name: str, kind: names.Kind, start: int, end: int) -> None:
        self.data = data
        self.name = name
        self.kind = kind
        self.start = start
        self.end = end
        self.lead = data[max(start - _LEAD, 0) : start]
        sign = syntax.SIGN.match(data, end)
        self.sign = sign.lastgroup if sign else None
        self.at = sign.end() if sign else end

    @property
    def is_certain(self) -> bool:
        return self.kind in ("password", "key")

    @property
    def starts_line(self) -> bool:
        return syntax.LINE_START.search(self.lead) is not None

    def stands_near(self, words: tuple[bytes, ...], reach: int) -> bool:
        around = self.data[max(self.start - reach, 0) : self.at + reach].lower()
        return any(word in around for word in words)

    def secrets_in(self, start: int, end: int, link: Link = "stated") -> Iterator[Found]:
        """The secrets in a value whose ends are known, and which is surely no code."""
        data = self.data
        if self.name.lower().endswith("cookie") and syntax.COOKIES.match(data, start, end):
            yield from self.cookies(start, end)
            return
        scheme = syntax.SCHEME.match(data, start, end)
        if scheme and self.kind != "password":
            start = scheme.end()
        if data.startswith(b"{noop}", start):
            start += len(b"{noop}")  # Spring's mark for a password that is not hashed
        if data.startswith(b'\\"', start) and data.endswith(b'\\"', start + 2, end):
            start += 2  # a string for generated code
            end -= 2
        if names.holds_login(self.name):
            login = syntax.LOGIN.match(data, start, end)
            if login and not data.startswith(b"arn:", start):
                if looks.looks_chosen(login[1].decode(errors="replace")):
                    yield Found(*login.span(1))
                return
        written = data[start:end]
        if b"\\u" in written:
            written = escapes.string_content(written)
        value = written.decode(errors="replace").replace("\\/", "/")
        if self.kind == "password" and not _INTERPOLATES.search(data, max(start - 2, 0), start):
            value = stand_ins.without_plain_braces(value)
        field = ""
        if link == "stated" and self.sign in ("member", "part", "element"):
            field = self.name
        if self.is_secret(value, link):
            yield Found(start, end, MASK, field)
        elif field and self.is_certain and value and stand_ins.is_example(value):
            yield Found(start, end, MASK, field, placeholder=True)

    def cookies(self, start: int, end: int) -> Iterator[Found]:
        for _ in range(_MOST_COOKIES):
            cookie = syntax.COOKIES.match(self.data, start, end)
            if cookie is None:
                return
            is_secret = looks.looks_generated(cookie[2].decode(errors="replace"))
            if is_secret and not names.is_harmless_cookie(cookie[1].decode()):
                yield Found(*cookie.span(2))
            start = cookie.end()

    def is_secret(self, value: str, link: Link) -> bool:
        if MASK.decode() in value and (self.kind, link) != ("password", "stated"):
            return False
        if self.kind == "pin":
            return self._is_pin(value, link)
        if self.kind == "seed":
            return value.count(" ") >= 11 and looks.is_passphrase(value)
        if self.name == "signingkey" and _GPG_KEY_ID.fullmatch(value):
            return False  # in git's settings
        if self.name.endswith("Auth") and self.stands_near((b"spec checksums:",), 4096):
            return False  # a library in a Podfile.lock
        if value == self.name and value.isalpha() and not value.islower():
            return False
        if self.kind == "likely password" and link == "stated" and _USER_BEFORE.search(self.lead):
            return len(value) >= 6 and " " not in value and looks.could_be_password(value)
        if (
            self.name == "pass"
            and value[:1].isupper()
            and _USER_IN_OTHER_LANGUAGES.search(self.lead)
        ):
            value = looks.without_accents(value)
        if self.kind == "likely password" and link == "stated" and names.is_qualified(self.name):
            link = "implied"
        if link == "stated" and self._is_sentence_as_passphrase(value):
            return True
        if (self.kind, link) in _PASSWORD_TESTS:
            return _PASSWORD_TESTS[self.kind, link](value)
        if link == "stated" and self._is_chosen_secret(value):
            return True
        if self.kind == "doubtful":
            is_key = looks.looks_generated if link == "stated" else looks.is_unreadable
            return (is_key(value) or self._is_short_key(value)) and self._is_about_login(value)
        if link == "near":
            return looks.is_unreadable(value)
        if link == "implied":
            return looks.could_be_key(value) and (
                randomness.is_random(value) or looks.looks_chosen(value)
            )
        if self.sign in ("member", "part"):
            is_label = " " in value or _is_word_for_key(value)
            return not is_label and looks.could_be_password(value)
        return looks.could_be_key(value)

    def _is_short_key(self, value: str) -> bool:
        """Whether a variable of the environment holds a key of fewer characters than most have."""
        if self.sign != "equals" or not self.name.isupper() or looks.looks_like_id(value):
            return False
        return len(value) >= 12 and looks.is_token(value)

    def _is_pin(self, value: str, link: Link) -> bool:
        # In JSON it is mostly a tool's argument, from a user who has typed the bare digits.
        if self.sign == "member":
            return False
        if not _PIN.fullmatch(value) or (link == "near" and "PIN" not in self.name):
            return False
        # India's postal codes go by the same name, and have six digits.
        if len(value) == 6:
            return "code" not in self.name.lower() and not self.stands_near(_ADDRESS_WORDS, _LEAD)
        return True

    def _is_sentence_as_passphrase(self, value: str) -> bool:
        """Whether a value is a passphrase. A command's, call's or network's may be any text."""
        if self.kind == "password" and looks.is_phrase(value):
            return True
        is_variable = self.sign == "equals" and self.name.endswith("PASSPHRASE")
        is_option = self.name == "--passphrase"
        is_network = self.kind == "password" and value[:1].islower() and _SSID.search(self.lead)
        is_set = self.sign == "call" and self.name.startswith("set") and len(rare_words(value)) > 1
        if not (is_variable or is_option or is_network or is_set) or value.count(" ") < 3:
            return False
        return not stand_ins.says_secret(value) and not stand_ins.is_example(value)

    def _is_chosen_secret(self, value: str) -> bool:
        """Whether a value is a secret that a person made up, and not the name of a stored one."""
        name = self.name.lower()
        if name.endswith("secret") and looks.is_short_passphrase(value):
            return self.stands_near(_SIGNED_THINGS, _LEAD)
        if self.kind == "key" and "secret" in name:
            return looks.looks_chosen(value) or looks.is_passphrase(value)
        if self.name.endswith("_AUTH"):
            return looks.looks_chosen(value)
        if not name.endswith(("secret", "auth")):
            return False
        if self.sign != "spaced" and _RESOURCE_NAME.fullmatch(value):
            words = value.rstrip(digits).removesuffix("-")
            holds_value = "ADMIN" in self.name or self.stands_near(_SIGNED_THINGS, _LEAD)
            return holds_value and looks.is_joined_passphrase(words)
        if name.endswith("secret") and self.sign != "space":
            return looks.looks_chosen(value)
        # A method's name or the next word of a heading could stand here as well.
        return looks.looks_made_up(value) or (value.isalpha() and looks.is_joined_passphrase(value))

    def _is_about_login(self, value: str) -> bool:
        """Whether a doubtful name stands for no id or cursor."""
        name = names.folded(self.name)
        companions = names.companions(self.name)
        if companions and self.stands_near(companions, 1024):
            return True
        if companions and not name.endswith(("primarykey", "secondarykey")):
            return False
        if name.endswith("key"):
            return self._is_secret_key(value) or _ABOUT_LOGIN.search(self.lead) is not None
        if looks.is_coin(name, value):
            return False
        if name in ("token", "tokens"):
            return not _ABOUT_DATA.search(self.lead)
        is_vague = names.is_qualified(self.name) or self.name.endswith(("_PAT", "_SK"))
        return looks.is_unreadable(value) or not is_vague

    def _is_secret_key(self, value: str) -> bool:
        """Whether some key is a secret one, and not that of a row, an object or a cache."""
        if "/" in value and "+" not in value and ("." in value or "-" in value):
            return False  # a model's name or a path, since no alphabet of keys has both signs
        is_bare = self.name.lower() == "key"
        if self.name.isupper() and not is_bare:
            return randomness.is_random(value)
        if names.is_service_key(self.name) and looks.is_unreadable(value):
            return not randomness.is_uuid(value) or self.sign != "member"
        if looks.looks_like_id(value):
            is_unquoted = self.data.startswith(value.encode(), self.at)
            is_setting = self.sign == "spaced" and self.starts_line and is_unquoted and not is_bare
            return (is_setting or self.name == "--key") and value.isalnum()
        if self.sign in ("member", "element"):
            return not is_bare and looks.is_base64_key(value)
        if is_bare and (_ABOUT_DATA.search(self.lead) or _IN_TAG.search(self.lead)):
            return False
        return not is_bare or looks.is_unreadable(value)
