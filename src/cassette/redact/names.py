"""Which names hold a credential.

A name such as `key` is also an everyday word, so it counts only with a value that looks the part.
"""

import re
from functools import lru_cache
from typing import Literal

from cassette.values.regexes import lazy_regex

Verdict = Literal["certain", "doubtful", "harmless"]
Kind = Literal["password", "likely password", "pin", "seed", "key", "doubtful"]

PASSWORD_IN_OTHER_LANGUAGES = (
    *("passwort", "kennwort", "contraseña", "contrasena", "senha", "wachtwoord", "hasło", "parola"),
    *("lösenord", "şifre", "mot de passe", "mot_de_passe", "пароль", "Пароль", "密码", "密碼"),
    *("パスワード", "비밀번호"),
)

# What may follow a name without changing what it holds, unlike `_file`, `_id` or `_url`.
QUALIFIER = (
    r"(?:s|confirm(?:ation)?|repeat|again|string|value|base|b64|base64|plain(?:text)?|data|new|old"
    r"|prod(?:uction)?|staging|dev|test|live|backup|primary|secondary|hex|b32|raw|str"
    r"|fallbacks?|v?\d{1,2})"
)
_QUALIFIED = lazy_regex(rf"(.*(?:key|token|secret|password|passwd)){QUALIFIER}")
_PASSWORD = lazy_regex(
    r"(?:password|passwd|passphrase|passcode|authtok|pass4symmkey|(?<!old)pwd|psk|keymaterial"
    r"|(?:db|database|sql|pg|redis|mongo|smtp|mail|ftp|ssh|proxy|user|admin|root|auth|store"
    r"|default|require|become|bind|login|ldap|wifi|mqtt|rabbit(?:mq)?|key|dest|src)(?:pass|pw)"
    r"|(?:pre)?sharedphrase|(?:seed|recovery)phrase|(?:recovery|backup)codes)$"
)
_SHORT_FOR_PASSWORD = lazy_regex(
    r"(?:^|[_-])(?i:pass|pw)$|[a-z](?:Pass|P[wW])$|[A-Z]PASS$|[a-z]{3}pass$"
)
_OWNED_PASSWORD = lazy_regex(r"password(?:db|database|admin|root|smtp|mail|ftp|redis|(?:my)?sql)$")
_OTHER_PASS = lazy_regex(
    r"(?:first|second|third|last|next|single|multi|one|two|render|shadow|forward|backward|low|high"
    r"|band|by|com|num|must|did|should|all|tests?|boarding|proxy|cgi|uwsgi|grpc"
    r"|sur|tres|over|under|sub|kee|ask|get|ssh)pass$"
)
# Buttons, messages and routes are named so.
_ABOUT_PASSWORD = lazy_regex(
    r"(?:change|reset|forgot|forget|update|edit|enter|wrong|invalid|incorrect|bad|weak|missing"
    r"|empty|no|label|lbl|hint|title|btn|msg|err(?:or)?|placeholder|key|field|col(?:umn)?|toggle"
    r"|route|icon|prompt|param|attr)(?:your)?password$"
)
_PIN = lazy_regex(
    r"(?:^|[_-])(?i:m?pin(?:[_-]?(?:code|number))?)$|[a-z]P(?:in|IN)(?:Code|Number)?$"
)
# These names have everyday uses, and hold a secret where a word of one protocol stands near them.
_COMPANIONS = {
    "code": (b"grant_type",),
    "primarykey": (b"secondary",),
    "secondarykey": (b"primary",),
    "key1": (b"keyname",),
    "key2": (b"keyname",),
    **dict.fromkeys(
        ("secretid", "vaultsecretid"),
        (b"vault_", b"role_id", b"roleid", b"approle", b"_id_accessor"),
    ),
    "routingkey": (b"pagerduty", b"event_action"),
}
_WORD = lazy_regex(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])|\d+")
# A name with one of these says something about a secret, and does not hold it.
_DESCRIPTION = lazy_regex(
    r"(?:id|uuid|guid|sid|kid|name|label|title|desc(?:ription)?|type|kind|file(?:name)?|path|dir"
    r"|ur[il]|endpoint|host|domain|address|arn|ref(?:erence)?|hash(?:ed|er)?|digest|sha\d*|md5|salt"
    r"|fingerprint|thumbprint|checksum|version|rev(?:ision)?|prefix|suffix|hint|mask(?:ed)?|last\d*"
    r"|preview|pattern|regexp?|re|format|chars|charset|characters|alphabet|policy|header|field"
    r"|param|env|var|len(?:gth)?|size|count|limit|ttl|time(?:out|stamp)?|date|at|by|expir\w+|scope"
    r"|alg(?:o|orithm)?|method|mode|model|provider|owner|user(?:name)?|account|project|tenant|org"
    r"|region|issuer|audience|pub(?:lic)?|cert|example|placeholder|error|message|template|etag"
    r"|request|response|contract|mint|program|nonce|iv|cursor|index|class|selector|text|encrypted|ciphertext)s?"
)
_VALUE_FIELD = lazy_regex(
    r"(?i)(?:secret|string|default|current)?_?value|default|fallback|s|set|plain\w*"
)
_KEY = lazy_regex(
    r"(?:(?:api|access|secret|private|subscription|auth|app|application|account|master|admin"
    r"|(?:en|de)cryption|signing|licen[cs]e|consumer|shared|functions?|servicerole|client"
    r"|openai|anthropic|gemini|mistral|cohere|azure|stripe|apollo)key"
    r"|(?:access|refresh|auth|authorization|session|security|bearer|api|private|subject|bot)token"
    r"|(?:jupyter|serverapp|notebookapp|labapp|identityprovider)token"
    r"|(?:client|api|app|consumer|shared|signing|webhook|jwt|session|auth|key)secret"
    r"|^(?:idtoken|secretstring|(?:x|proxy)?authorization|clientassertion|codeverifier)"
    r"|masterauth|(?:devops|github|gitlab|gh|docker|airtable)pat"
    r"|(?:amz|goog)(?:signature|credential)|sharedaccesssignature)$"
)
# These keys are secret ones if their value is generated, but the names have other uses too.
_SERVICE_KEY = lazy_regex(
    r"(?:write|ingest(?:ion)?|integration|deploy|service|hmac|jwt|aes|fernet|unseal|recovery|admin"
    r"|developer|server|user|instrumentation|maps?|webhook|cipher|crypto|session|ssh|wallet"
    r"|transaction|validation)key$"
)
_DOUBTFUL = lazy_regex(
    r"(?:key|token|secret|auth|authorization|assertion|^sig|signature|credentials?|creds|cookie|jwt"
    r"|^pass|pepper)$|apikey|authkey|^authentication$"
)
_HARMLESS = lazy_regex(
    r"(?:idempotency|cache|partition|routing|pub|public\w{0,4}|publishable|websocket|surrogate|object|sort"
    r"|primary|foreign|row|gpg|(?<!g)host|site|dedupe?|s3|file|issue|project|recv"
    r"|kms|shard|lock|hash|range|lookup|group|unique|entity|(?<!li)node|item|message"
    r"|translation)key$"
    r"|(?:page|paging|pagination|next|continuation|sync|cursor|resume|request|delta|skip"
    r"|^change|per|lock|forward|backward|progress|idempotency|publickey|prev(?:ious)?)token$"
    r"|^(?:xamzn?)?clienttoken$|^accesscontrol|^x?ratelimit|existing\w*secret$"
)
_LOGIN_NAMES = ("auth", "cred", "creds", "credential", "credentials", "userpwd", "userpass")
_FLAG = lazy_regex(
    r"(?:is|has|show|hide|use|forgot|requires?|needs?|enable|allow)password$|nopasswd$"
    r"|publickeymaterial$"
)
# These steer a caller to a server, count visitors or hold a preference. None opens an account.
_HARMLESS_COOKIE = lazy_regex(
    r"(?i)_{0,2}cf(?:_bm|uvid|ruid|duid|lb|waitingroom|_clearance)|aws(?:alb|elb)\w*|gc(?:i?lb)"
    r"|arraffinity\w*|tipmix|x-ms-(?:routing-name|gateway-slice)|stsservicecookie|aslbsa\w*"
    r"|ak_bmsc|bm_(?:sz|sv|mi)|_abck|(?:incap_ses|visid_incap|nlbi)_\w+|bigipserver.*|ts01\w+"
    r"|serverid|route(?:id)?|ingresscookie|hwwafses\w+|acw_tc|datadome|__ddg\w*|_ga\w*|_gid|_fbp"
    r"|guest_id\w*|personalization_id|.*geoip.*|lang(?:uage)?|locale|theme|timezone|tz"
)


@lru_cache(maxsize=1024)
def folded(name: str) -> str:
    """`X-Api-Key`, `x_api_key` and `xApiKey` as one name."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _unqualified(name: str) -> str:
    """The folded name, with `API_KEY_2` as `apikey`."""
    found = _QUALIFIED.fullmatch(folded(name))
    return found[1] if found else folded(name)


@lru_cache(maxsize=1024)
def verdict_on(name: str) -> Verdict:
    """Whether a name holds a credential: surely, depending on its value, or not."""
    if is_password(name) or _KEY.search(folded(name)) or _KEY.search(_unqualified(name)):
        return "certain"
    plain = _unqualified(name)
    if plain.endswith("key"):
        plain = folded(name)  # `keys` and `key_value` are a table's
    if _DOUBTFUL.search(plain) and not _HARMLESS.search(plain):
        return "doubtful"
    return "harmless"


@lru_cache(maxsize=1024)
def is_password(name: str) -> bool:
    """Whether a name holds what a person has made up, which may look like anything."""
    plain = _unqualified(name)
    return _PASSWORD.search(plain) is not None and not _FLAG.match(plain)


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind | None:
    """What a name in a text holds. Unlike a call's own, such a name may be only about a secret."""
    plain = _unqualified(name)
    if is_password(name):
        is_about = _ABOUT_PASSWORD.search(plain) and not plain.endswith("keypassword")
        return "likely password" if is_about or name == "proxy_pass" else "password"
    if plain.endswith("mnemonic"):
        return "seed"
    if _PIN.search(name):
        return None if "version" in plain else "pin"
    if _OWNED_PASSWORD.search(plain):
        return "password"
    if _SHORT_FOR_PASSWORD.search(name):
        return None if _OTHER_PASS.search(plain) else "likely password"
    verdict = verdict_on(name)
    if verdict == "certain":
        return "key"
    if name == "keys" or companions(name):
        return "doubtful"
    words = _WORD.findall(name)
    if words and describes(words[-1]):
        return "doubtful" if name.endswith(("_SALT", "_API_HASH")) else None
    if verdict == "doubtful" or name.endswith(("_SK", "_PAT")):
        return "doubtful"
    if is_qualified(name):
        return "likely password" if "passw" in plain and name.isupper() else "doubtful"
    return None


@lru_cache(maxsize=1024)
def is_qualified(name: str) -> bool:
    """Whether a secret's name goes on to say whose it is, as `API_KEY_OPENAI` does."""
    words = [word.lower() for word in _WORD.findall(name)]
    if len(words) > 8:
        return False
    for count in range(len(words) - 1, 0, -1):
        if _DESCRIPTION.fullmatch(words[count]):
            return False
        head = "".join(words[:count])
        if verdict_on(head) == "certain" or head == "token" or head.endswith("secret"):
            return True
    return False


def describes(name: str) -> bool:
    """Whether a field says something about a secret, as `id` and `created_by` do."""
    return any(_DESCRIPTION.fullmatch(word.lower()) for word in _WORD.findall(name))


def holds_value(name: str) -> bool:
    """Whether a field holds the value of the setting that it belongs to."""
    return _VALUE_FIELD.fullmatch(name) is not None


@lru_cache(maxsize=1024)
def needs_key(name: str) -> bool:
    """Whether a doubtful name holds nothing but a generated key, and so no password or login."""
    return re.search(r"(?i)secret|auth$|creds?$|credentials?$|cookie", name) is None


@lru_cache(maxsize=1024)
def companions(name: str) -> tuple[bytes, ...]:
    """The words whose nearness makes a secret of what the name holds."""
    return _COMPANIONS.get(folded(name).removeprefix("pagerduty"), ())


def holds_login(name: str) -> bool:
    """Whether a name may hold a user together with a password."""
    return folded(name).endswith(_LOGIN_NAMES)


def is_service_key(name: str) -> bool:
    return _SERVICE_KEY.search(folded(name)) is not None


def is_plural(name: str) -> bool:
    return folded(name).endswith(("keys", "tokens", "secrets", "passwords"))


def may_hold_id(name: str) -> bool:
    """Whether a parameter that is not surely a credential may as well say what is asked for."""
    plain = folded(name)
    return verdict_on(name) != "certain" and (plain.endswith("key") or plain in ("token", "code"))


def is_harmless_cookie(name: str) -> bool:
    return _HARMLESS_COOKIE.fullmatch(name.strip()) is not None
