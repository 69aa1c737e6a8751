"""Tells what a file would lose if `convert` wrote its merged text over it."""

import re

from cassette.formats import native
from cassette.formats.entries import is_json
from cassette.formats.text.documents import Document, parse_document
from cassette.http.messages import Tape
from cassette.values.json import Json
from cassette.views.conversion import Conversion, Target, notes_of

# Text inside a body may look like a comment. At worst that refuses a harmless rewrite.
_COMMENT = re.compile(r"(?<!\S)#[^\r\n]*")


def loss_in_rewriting(old: Document, tape: Tape | None, text: str, target: Target) -> str | None:
    """What `text` fails to keep of the file, whose calls are `tape`."""
    if old.value is not None:
        old_format = tape.format if tape else "aimock"
        if old_format != target:
            return f"it is in the {old_format} format, and would be rewritten as {target}"
        if _is_partly_left_out(old, tape, target):
            return "what is left out of it would be lost"
        new = _parsed(text)
        if is_json(old) != is_json(new):
            return "it would change between JSON and YAML"
        if not notes_of(old).keys() <= notes_of(new).keys():
            return "its notes would be lost"
        if tape and target != native.NAME and _as_written(tape, target, is_json(old)) != old.value:
            return "it has fields that cassette does not write, which would be lost"
    if not is_json(old) and not set(_COMMENT.findall(old.text)) <= set(_COMMENT.findall(text)):
        return "its comments would be lost"
    return None


def _is_partly_left_out(old: Document, tape: Tape | None, target: Target) -> bool:
    alone = Conversion(target)
    if tape:
        alone.add_tape(old, tape)
    else:
        alone.add_fixtures(old)
    return bool(alone.left_out)


def _as_written(tape: Tape, target: Target, as_json: bool) -> Json:
    text, _ = Conversion(target).write(tape.records, as_json=as_json)
    return _parsed(text).value


def _parsed(text: str) -> Document:
    return parse_document(text.encode(), "the result")
