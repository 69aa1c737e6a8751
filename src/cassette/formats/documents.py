"""Bytes of a JSON or YAML file -> its value, or an error with the line and the cause."""

import json
import re
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from cassette.core import limits
from cassette.core.compression import decompress
from cassette.core.errors import CassetteError
from cassette.core.values import UNPARSABLE, Json
from cassette.formats.yaml_batches import load_in_batches

_JSON_SUFFIXES = (".json", ".har", ".jsonl")
_CONFLICT_MARKER = re.compile(r"^<{7} .*\n(?:.*\n)*?={7}\r?$", re.M)
_ANCHOR = re.compile(r"&(?<![^\s\[{,]&)[\w-]+\s")
# The recorder writes a call with NUL for its first byte, and mends that byte last.
UNFINISHED_MARK = b"\0"
_CALL_START = re.compile(rb"\n {0,4}- request:")


class Document(Struct, frozen=True):
    """`read_beside` reads a file in the same folder, for formats that keep bodies there."""

    file: str
    text: str
    value: Json
    read_beside: Callable[[str], bytes] | None = None

    def has(self, key: str) -> bool:
        return isinstance(self.value, dict) and key in self.value


def decode_text(data: bytes, file: str) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CassetteError("this is not UTF-8 text; save it as UTF-8", file, line) from None


def parse_document(
    data: bytes, file: str, read_beside: Callable[[str], bytes] | None = None
) -> Document:
    name = file.lower()
    if name.endswith(".gz"):
        data, name = _gunzip(data, file), name.removesuffix(".gz")
    text = decode_text(_without_unfinished_call(data), file)
    if text.startswith("version https://git-lfs"):
        raise CassetteError("this is a Git LFS pointer, not the file; run `git lfs pull`", file)
    try:
        if _is_json(text, name):
            return Document(file, text, parse_json_text(text, file), read_beside)
        return Document(file, text, parse_yaml(text, file), read_beside)
    except CassetteError:
        if conflict := _CONFLICT_MARKER.search(text):
            raise CassetteError(
                "merge-conflict markers are left in this file; resolve the conflict",
                file,
                line_at(text, conflict.start()),
            ) from None
        raise


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _gunzip(data: bytes, file: str) -> bytes:
    try:
        plain = decompress(data, "gzip")
    except CassetteError as error:
        raise CassetteError(error.cause, file) from None
    # Bytes that are no gzip are read as they are, so that a pointer file is named as one.
    return data if plain is None else plain


def _is_json(text: str, name: str) -> bool:
    if name.endswith(_JSON_SUFFIXES):
        return bool(text) and not text.isspace()
    return re.match(r'\s*(?:\[\s*)?\{\s*"', text) is not None


def _without_unfinished_call(data: bytes) -> bytes:
    start = data.find(UNFINISHED_MARK)
    # In UTF-16 the first NUL comes at once, and not at the start of a later line.
    if start > 8 and data[start - 1 : start] == b"\n" and not _CALL_START.search(data, start + 20):
        return data[:start]
    return data


def parse_json_text(text: str, file: str, first_line: int = 1) -> Json:
    try:
        return msgspec.json.decode(text)
    except UNPARSABLE:
        pass
    # The standard parser knows the line, and reads the NaN that Python programs write.
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cause = f"invalid JSON at column {error.colno}: {error.msg.lower()}"
        raise CassetteError(cause, file, first_line + error.lineno - 1) from None
    except (RecursionError, ValueError):
        raise CassetteError("this JSON is nested too deeply, or has a huge number", file) from None


def parse_yaml(text: str, file: str) -> Json:
    import ryaml

    try:
        try:
            value = load_in_batches(text, ryaml.loads)
        except ValueError as error:
            if isinstance(error, ryaml.ScannerError | ryaml.ParserError):
                raise
            value = _parse_tagged_yaml(text)
    except Exception as error:  # a tagged value of the wrong shape raises a plain error
        raise _yaml_error(error, file) from None
    if _ANCHOR.search(text):
        _check_aliases(value, file)
    return value


def _parse_tagged_yaml(text: str) -> Json:
    """Read the harmless tags of Ruby and Python, and impossible dates. No tag runs anything."""
    import yaml

    class Loader(yaml.CSafeLoader):
        pass

    Loader.add_constructor("!binary", Loader.yaml_constructors["tag:yaml.org,2002:binary"])
    for tag in ("python/unicode", "python/str", "value", "merge", "timestamp"):
        Loader.add_constructor(
            f"tag:yaml.org,2002:{tag}", Loader.yaml_constructors["tag:yaml.org,2002:str"]
        )
    Loader.add_constructor("tag:yaml.org,2002:python/tuple", _python_tuple)
    Loader.add_constructor("tag:yaml.org,2002:python/object/new:_io.BytesIO", _python_buffer)
    return yaml.load(text, Loader)


def _python_tuple(loader: Any, node: Any) -> Json:
    return loader.construct_sequence(node, deep=True)


def _python_buffer(loader: Any, node: Any) -> Json:
    """vcrpy stores an upload from memory as the buffer's state, which starts with its bytes."""
    return loader.construct_mapping(node, deep=True)["state"][0]


def _yaml_error(error: Exception, file: str) -> CassetteError:
    if mark := getattr(error, "problem_mark", None):
        return CassetteError(f"invalid YAML: {getattr(error, 'problem', '')}", file, mark.line + 1)
    found = re.search(r"line (\d+) column \d+: (.*)", str(error))
    if found:
        return CassetteError(f"invalid YAML: {found[2]}", file, int(found[1]))
    return CassetteError(f"invalid YAML: {str(error).partition(chr(10))[0]}", file)


def _check_aliases(value: Json, file: str) -> None:
    """Aliases are shared, so a small file can stand for an endless or a vast value."""
    sizes: dict[int, int | None] = {}
    repeated = 0

    def size(node: Any, depth: int) -> int:
        nonlocal repeated
        if not isinstance(node, dict | list | tuple):
            return 1 + len(node) // 64 if isinstance(node, str | bytes) else 1
        if depth > limits.NESTING:
            raise CassetteError(f"values are nested over {limits.NESTING} levels deep", file)
        if id(node) in sizes:
            if (known := sizes[id(node)]) is None:
                raise CassetteError("a YAML alias refers to a value that contains it", file)
            repeated += known
            if repeated > limits.ALIASED_VALUES:
                raise CassetteError(
                    f"YAML aliases expand to over {limits.ALIASED_VALUES:,} values", file
                )
            return known
        sizes[id(node)] = None
        members = node.values() if isinstance(node, dict) else node
        sizes[id(node)] = total = 1 + sum(size(member, depth + 1) for member in members)
        return total

    size(value, 0)
