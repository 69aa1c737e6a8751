"""Masks the calls of a tape that was recorded earlier, perhaps by a tool that masked nothing."""

import json
import re
from collections.abc import Callable, Iterable
from typing import TypeVar
from urllib.parse import unquote

from msgspec.structs import replace

from cassette.core.tape import Request
from cassette.formats.documents import Document, parse_json_text
from cassette.redact.redactor import Redactor

T = TypeVar("T")

_USER_PART = re.compile(r"""ur[il]"?: ["']?https?://([^/?#\s]+)@""")


def learn_user_part(user_part: str, redactor: Redactor) -> None:
    user, _, password = user_part.partition(":")
    redactor.request(Request("GET", "/", headers={"authorization": unquote(password or user)}))


def learn_user_parts(text: str, redactor: Redactor) -> None:
    """Reading a tape drops them from its URLs, but a reply may echo one."""
    for user_part in set(_USER_PART.findall(text)):
        learn_user_part(user_part, redactor)


def mask_all(items: Iterable[T], mask: Callable[[T], T]) -> list[T]:
    """A credential met late may also stand, unrecognised, in an earlier item."""
    masked, last_changed = [], 0
    for number, item in enumerate(items):
        masked.append(mask(item))
        if masked[-1] != item:
            last_changed = number
    masked[:last_changed] = map(mask, masked[:last_changed])
    return masked


def masked_document(document: Document, redactor: Redactor) -> Document:
    """For a fixture file. Its text stays, so that its lines can still be told."""
    text = json.dumps(document.value, ensure_ascii=False, default=str)
    return replace(document, value=parse_json_text(redactor.text(text), document.file))
