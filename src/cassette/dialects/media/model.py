"""Media as a fixture describes them. Field names are the file's, in snake case."""

import re
from base64 import b64decode
from typing import Literal

from msgspec import Struct

from cassette.dialects.model import Attachment
from cassette.values.json import Json

Medium = Literal["image", "audio", "transcription", "video"]

# Each kind of media request, as `match.endpoint` names it, and the medium that answers it.
MEDIUM_OF_KIND: dict[str, Medium] = {
    "image": "image",
    "speech": "audio",
    "elevenlabs-tts": "audio",
    "audio-gen": "audio",
    "fal-audio": "audio",
    "transcription": "transcription",
    "translation": "transcription",
    "video": "video",
}
_DATA_URL = re.compile(r"data:([^;,]+)[^,]*;base64,(.*)", re.DOTALL)
_STRAY = re.compile(r"[^A-Za-z0-9+/_-]")


class Image(Struct, gc=False, rename="camel"):
    url: str | None = None
    b64_json: str | None = None
    revised_prompt: str | None = None

    @property
    def attachment(self) -> Attachment:
        """The image for APIs that send no URL. It is empty if the fixture only links to it."""
        if self.b64_json is None:
            inline = _DATA_URL.fullmatch(self.url or "")
            if inline:
                return Attachment(inline[1], inline[2])
        return Attachment("image/png", self.b64_json or "")


class Audio(Struct, gc=False, rename="camel"):
    b64_json: str
    content_type: str = "audio/mpeg"

    @property
    def attachment(self) -> Attachment:
        return Attachment(self.content_type, self.b64_json)


class Transcription(Struct, gc=False):
    text: str
    language: str | None = None
    languages: list[Json] | None = None
    duration: float | None = None
    usage: dict[str, Json] | None = None
    words: list[dict[str, Json]] | None = None
    segments: list[dict[str, Json]] | None = None


class Video(Struct, gc=False):
    id: str | None = None
    status: str = "completed"
    url: str | None = None
    b64: str | None = None
    error: str | None = None
    cost: float = 0
    duration: float = 0


Media = list[Image] | Audio | Transcription | Video


def is_base64(data: str) -> bool:
    """Whether `decoded` would lose nothing of it but white space and padding."""
    digits = "".join(data.split()).rstrip("=")
    return len(digits) % 4 != 1 and _STRAY.search(digits) is None


def decoded(data: str) -> bytes:
    """The bytes of base64 in either alphabet. Like Node, it skips strays, and stops at `=`."""
    digits = _STRAY.sub("", data.partition("=")[0])
    if len(digits) % 4 == 1:
        digits = digits[:-1]
    return b64decode(digits + "==", altchars=b"-_")
