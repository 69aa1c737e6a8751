"""Masks that tell secrets apart, so that a comparison of two masked tapes finds all that differ."""

from cassette.http.messages import REDACTED
from cassette.redact.credentials import Places, credential_of
from cassette.redact.known import Known
from cassette.redact.masker import Masker
from cassette.redact.masks import ANY_MASK, MASK, NUMBERED_MASK, Found, masked, merged
from cassette.values.json import Json, canonical_bytes, parse_json


class NumberingMasker(Masker):
    """Gives each secret a number, which says nothing of its value.

    The credentials in `alike` keep the plain mask, as two tapes need not have the same key.
    """

    def __init__(self, places: Places, known: Known, alike: Known) -> None:
        super().__init__(places, known)
        self._alike = alike
        self._numbers: dict[bytes, int] = {}

    def secrets(
        self, data: bytes, readable: bool = True, placeholders: bool = False
    ) -> list[Found]:
        spans = super().secrets(data, readable, placeholders)
        return [self._numbered(data[found.start : found.end], found) for found in spans]

    def _numbered(self, secret: bytes, found: Found) -> Found:
        if secret != MASK and NUMBERED_MASK.fullmatch(secret.decode("latin-1")):
            return found._replace(mask=secret)
        is_plain = found.mask.rstrip(b'\\"').endswith(MASK)
        if found.placeholder or not is_plain or self._alike.find(secret):
            return found
        return found._replace(mask=found.mask.replace(MASK, self._mask_for(secret)))

    def _named_mask(self, value: Json) -> str:
        if isinstance(value, str) and ANY_MASK.fullmatch(value):
            return REDACTED
        data = canonical_bytes(parse_json(canonical_bytes(value)))
        data = masked(data, merged(self._alike.find(data)))
        if data.strip(b'"') == MASK:
            return REDACTED
        return self._mask_for(data).decode()

    def _secret_header(self, name: str, value: str, readable: bool) -> str:
        if self._places.is_named(name, "headers"):
            return self._named_mask(credential_of(value))
        return super()._secret_header(name, value, readable)

    def _binary(self, body: bytes, secrets: list[Found]) -> bytes:
        """No client reads this body, so its length may change."""
        return self._bytes(masked(body, secrets))

    def _mask_for(self, secret: bytes) -> bytes:
        number = self._numbers.setdefault(secret, len(self._numbers))
        return b"%b-%08d" % (MASK, number)
