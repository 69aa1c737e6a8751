"""Which names hold a credential, and which values look like one."""

import re
from functools import lru_cache

# Wherever a name ends like this, it holds a credential.
_CERTAIN = re.compile(
    r"(?:(?:api|access|secret|private|subscription|auth|app)key"
    r"|(?:access|refresh|auth|authorization|session|security|bearer|api|subject)token|^idtoken"
    r"|secret|password|passwd|authorization|assertion|(?:amz|goog)(?:signature|credential))$"
)
# In a URL or a form these do too. In JSON they are everyday words.
_PARAMETERS = frozenset({"key", "token", "auth", "sig", "signature", "jwt", "codeverifier"})
_HEADER = re.compile(r"(?:key|token|auth|signature|credentials?|cookie|jwt)$")
_HARMLESS_HEADER = re.compile(
    r"(?:idempotency|cache|partition|routing|public|websocket|surrogate)key$"
    r"|(?:page|next|continuation|sync)token$|^accesscontrol"
)
_PLACEHOLDER = re.compile(
    r"(?i)\W*(?:redacted|scrubbed|filtered|masked|removed|dummy|placeholder|x{3,})?\W*"
    r"|<[^<>]*>|\$?\{+[^{}]*\}+|\$[a-z_]+|your[-_ ][-_ a-z]*"
)
_DIGIT = re.compile(r"\d")


@lru_cache(maxsize=1024)
def folded(name: str) -> str:
    """`X-Api-Key`, `x_api_key` and `xApiKey` as one name."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


@lru_cache(maxsize=1024)
def is_secret_field(name: str) -> bool:
    return _CERTAIN.search(folded(name)) is not None


def is_secret_parameter(name: str) -> bool:
    return folded(name) in _PARAMETERS or is_secret_field(name)


@lru_cache(maxsize=1024)
def is_secret_header(name: str) -> bool:
    plain = folded(name)
    return is_secret_field(name) or bool(
        _HEADER.search(plain) and not _HARMLESS_HEADER.search(plain)
    )


def is_placeholder(value: str) -> bool:
    """Whether a person or another tool has already put something in the secret's place."""
    return _PLACEHOLDER.fullmatch(value) is not None


def is_distinctive(value: str) -> bool:
    """Whether a credential is unlike a word, so that masking it everywhere harms no prose."""
    long_enough = len(value) >= 12 or (len(value) >= 8 and _DIGIT.search(value) is not None)
    return long_enough and not is_placeholder(value)


def looks_generated(value: str) -> bool:
    """Whether a value is a secret on its looks alone, under a name that proves nothing."""
    return len(value) >= 16 and " " not in value and _DIGIT.search(value) is not None
