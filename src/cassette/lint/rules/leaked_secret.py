"""A tape holds a secret.

These are the secrets that `cassette record` would have masked. The finding gives the place and
never the value. Revoke the secret, and mask it with `cassette scrub`. `--keep NAME` excuses a
harmless name, and `--redact PATH` names another secret.
"""

import re
from collections.abc import Iterator
from functools import cache
from hashlib import sha256

from cassette.formats.text.splice import masked_parts
from cassette.http.messages import REDACTED, Record
from cassette.lint.finding import Finding, Location
from cassette.lint.tapes import TapeCase, recording_time
from cassette.redact import Redactor
from cassette.redact.keys import KEY_FORMATS
from cassette.redact.randomness import is_random
from cassette.redact.shapes import key_at
from cassette.scrub.leaks import Inspection
from cassette.scrub.stored import Edit
from cassette.values.json import fingerprint

SEVERITY = "error"

# A mask may end in a digest of its secret, or be padded to its length.
_MASK = re.compile(rf"{REDACTED}[\w-]*|\*+".encode())


def check(case: TapeCase) -> Iterator[Finding]:
    records = {record.index: record for record in case.records}

    @cache
    def recording_at(index: int | None) -> str:
        return _recording(records[index], case.redactor) if index in records else ""

    for leak, edit in Inspection(case.document, case.redactor).leaks_with_edits():
        content = f"{recording_at(leak.index)} {_digest_of_keys(edit)}"
        location = Location(leak.file, leak.line, leak.index, leak.place, content=content)
        message = f"{leak.place} holds a secret; revoke it, and run `cassette scrub`"
        yield Finding(location, "Secrets on tape", message)


def _recording(record: Record, redactor: Redactor) -> str:
    """What tells a call from a later recording of it, and owes nothing to its secrets."""
    masked = redactor.record(record)
    text = masked.request.url.encode(errors="replace") + b" " + masked.response.body
    return f"{recording_time(record)} {fingerprint(_MASK.sub(b'', text)):x}"


def _digest_of_keys(edit: Edit) -> str:
    """16 bits of a digest of the providers' keys. That of a password would confirm a guess."""
    keys = filter(_is_issued_key, masked_parts(edit.old, edit.new))
    return sha256(" ".join(keys).encode()).hexdigest()[:4]


def _is_issued_key(secret: str) -> bool:
    if not secret.isascii():
        return False
    data = secret.encode()
    return any(
        data.startswith(prefix) and key_at(data, 0, prefix) and is_random(secret[len(prefix) :])
        for prefix in KEY_FORMATS
    )
