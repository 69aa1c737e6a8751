"""Reads files of cases, in tRPC-Agent's format, and says what is wrong with one."""

import json
import os
import re
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from cassette.errors import CassetteError, did_you_mean
from cassette.formats.text.documents import decode_text, parse_json_text
from cassette.parity.exports import case_of_export, is_export
from cassette.parity.operations import OPERATIONS, Case, Operation
from cassette.parity.scripts import Script, script_of
from cassette.store.files import document_of, documents_in, read_bytes
from cassette.values.json import Json

# The year 9000: every store's date type reaches it, and a time in milliseconds lies beyond.
_LATEST_TIMESTAMP = 221_845_392_000
_LINE_OF_JSON = re.compile(r"\s*\{.*\}\s*$", re.MULTILINE)


def read_scripts(paths: list[str]) -> list[Script]:
    scripts: dict[str, Script] = {}
    for file in _files(paths):
        entries = list(_entries(read_bytes(file), file))
        if not entries:
            raise CassetteError("it holds no cases; write one JSON object a line", file)
        for number, (line, entry) in enumerate(entries, 1):
            try:
                if is_export(entry):
                    name = f"{file}#{number}" if len(entries) > 1 else file
                    entry = case_of_export(entry, name)
                case = _case(entry)
                if case.case_id in scripts:
                    raise CassetteError(f"the case_id `{case.case_id}` is used twice")
                scripts[case.case_id] = script_of(case)
            except CassetteError as error:
                raise CassetteError(error.cause, file, line) from None
    return list(scripts.values())


def _files(paths: list[str]) -> Iterator[str]:
    for path in paths:
        if not os.path.isdir(path):
            yield path
            continue
        files = list(documents_in(path))
        if not files:
            raise CassetteError("it holds no JSON files; name each file of cases", path)
        yield from files


def _entries(data: bytes, file: str) -> Iterator[tuple[int | None, Json]]:
    whole = decode_text(data, file)
    if _LINE_OF_JSON.match(whole):
        for number, text in enumerate(whole.split("\n"), 1):
            if text.strip():
                yield number, parse_json_text(text, file, number)
        return
    # One case on several lines or a list of them; or else the reader of documents names the cause.
    value = document_of(data, file).value
    if isinstance(value, list) and not is_export(value):
        for entry in value:
            yield None, entry
    elif value:
        yield None, value


def _case(entry: Json) -> Case:
    if not isinstance(entry, dict):
        raise CassetteError("a case is an object with `case_id` and `operations`")
    _check_fields(entry, Case, "the case")
    operations = entry.get("operations")
    if isinstance(operations, list):
        for index, operation in enumerate(operations):
            if isinstance(operation, dict):
                _check_operation_names(operation, f"operations[{index}]")
    given = {name: value for name, value in entry.items() if value is not None}
    try:
        # Only encoding shows whether every string is valid Unicode. NaN comes back as a float.
        case = msgspec.convert(json.loads(msgspec.json.encode(given)), Case)
    except msgspec.ValidationError as error:
        raise CassetteError(str(error).replace("`$.", "`")) from None
    except UnicodeEncodeError:
        raise CassetteError("a string holds half of a surrogate pair, which is no text") from None
    _check_operations(case)
    return case


def _check_operation_names(operation: dict[str, Json], where: str) -> None:
    _check_fields(operation, Operation, where)
    name = operation.get("op")
    if name not in OPERATIONS:
        advice = did_you_mean(str(name), OPERATIONS) or f"; use one of {', '.join(OPERATIONS)}"
        raise CassetteError(f"{where}: unknown op `{name}`{advice}")


def _check_fields(entry: dict[str, Json], kind: type[Struct], where: str) -> None:
    for name in entry:
        if name not in kind.__struct_fields__:
            advice = did_you_mean(str(name), kind.__struct_fields__)
            raise CassetteError(f"{where}: unknown field `{name}`{advice}")


def _check_operations(case: Case) -> None:
    for index, operation in enumerate(case.operations):
        if operation.op == "memory_search" and not operation.memory_query:
            raise CassetteError(f"operations[{index}]: memory_search needs a `memory_query`")
        if not 0 <= (operation.timestamp or 0) <= _LATEST_TIMESTAMP:
            raise CassetteError(f"operations[{index}]: give `timestamp` in seconds since 1970")
        for name in ("limit", "page_size"):
            number = getattr(operation, name)
            if number is not None and number < 1:
                raise CassetteError(f"operations[{index}]: `{name}` is at least 1")
