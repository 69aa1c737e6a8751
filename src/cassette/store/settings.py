"""Finds and checks the project's settings: the nearest `cassette.toml`, or `[tool.cassette]`.

The table of known settings is `schemas/config.json`, which is generated from the commands'
options. So every entry refuses the same mistakes, and none has to import the commands.
"""

import os
import re
from functools import cache
from typing import Any

import msgspec

from cassette.errors import CassetteError, did_you_mean
from cassette.formats.text.documents import decode_text, line_at
from cassette.store.files import read_bytes
from cassette.values.nesting import TOO_DEEP

# The JSON Schema of one option's value.
_Schema = dict[str, Any]

# Other pyproject.toml files are not parsed, and so cannot be in our way.
_MAY_HAVE_OUR_TABLE = re.compile(rb"""tool[ ."']+cassette|\bcassette["']? *[=.] *[{a-z]""")
# For each type of the schema: the types that TOML gives for it, and its name in a message.
_TYPES = {
    "string": ((str,), "text in quotes"),
    "boolean": ((bool,), "true or false"),
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a number"),
}


class SettingsFile(msgspec.Struct, frozen=True):
    """A file's settings: shared ones at the top, and a table for any command."""

    file: str
    text: str
    values: dict[str, Any]

    def for_command(self, name: str) -> dict[str, Any]:
        """The settings that this command has an option for, by flag. Its own table wins.

        The value of a repeatable option is always a list. Paths to redact add up, so that none is
        lost by accident.
        """
        options = _options_by_command()[name]
        values = {}
        for table in (self.values, self._table(name)):
            for key, value in table.items():
                if key in options and not isinstance(value, dict):
                    values[key.replace("_", "-")] = value

        for flag, value in values.items():
            # A shared value may suit only some of the commands, as `format = "sarif"` does.
            self._check_value(flag, value, [options[flag]], name)
            if _is_repeatable(options[flag]):
                values[flag] = _as_list(value)
        if "redact" in values and "redact" in self._table(name):
            values["redact"] = _as_list(self.values.get("redact", [])) + values["redact"]
        return values

    def error(self, key: str, cause: str, command: str = "") -> CassetteError:
        """An error at the line of this setting, in the command's table if that has it."""
        names = [key]
        if key.replace("_", "-") in [own.replace("_", "-") for own in self._table(command)]:
            names = [command, key]

        line = None
        position = max(self.text.find("[tool.cassette"), 0)
        for name in names:
            found = _key_pattern(name).search(self.text, position)
            if found:
                position = found.start()
                line = line_at(self.text, position)
        return CassetteError(cause, self.file, line)

    def check(self) -> None:
        """Refuse an unknown setting, and a value that no command would take."""
        commands = _options_by_command()
        for key, value in self.values.items():
            if key in commands and isinstance(value, dict):
                self._check_table(key)
            else:
                self._check_shared(key, value)

    def _check_table(self, command: str) -> None:
        options = _options_by_command()[command]
        for key, value in self._table(command).items():
            if key not in options:
                raise self._unknown(key, list(options), command)
            self._check_value(key, value, [options[key]], command)

    def _check_shared(self, key: str, value: Any) -> None:
        commands = _options_by_command()
        schemas = [options[key] for options in commands.values() if key in options]
        if schemas:
            self._check_value(key, value, schemas)
        elif key in commands:
            raise self.error(key, f"`{key}` must be a table of options")
        else:
            known = list(commands)
            for options in commands.values():
                known.extend(options)
            raise self._unknown(key, known)

    def _check_value(self, key: str, value: Any, schemas: list[_Schema], command: str = "") -> None:
        faults = [_fault(value, schema) for schema in schemas]
        if all(faults):
            raise self.error(key, f"`{key}` {faults[0]}", command)

    def _unknown(self, key: str, known: list[str], command: str = "") -> CassetteError:
        flags = {name.replace("_", "-") for name in known}
        return self.error(key, f"unknown setting `{key}`{did_you_mean(key, flags)}", command)

    def _table(self, command: str) -> dict[str, Any]:
        table = self.values.get(command)
        return table if isinstance(table, dict) else {}


def find_settings(start: str = ".") -> SettingsFile | None:
    """The checked settings in `start` or a folder above it, up to the top of the repository."""
    folder = os.path.abspath(start)
    while True:
        for name in ("cassette.toml", "pyproject.toml"):
            settings = _read(os.path.join(folder, name))
            if settings is not None:
                settings.check()
                return settings
        parent = os.path.dirname(folder)
        if parent == folder or os.path.exists(os.path.join(folder, ".git")):
            return None
        folder = parent


def _read(path: str) -> SettingsFile | None:
    if not os.path.isfile(path):
        return None
    file = os.path.relpath(path)
    data = read_bytes(file)
    is_pyproject = file.endswith("pyproject.toml")
    if is_pyproject and not _MAY_HAVE_OUR_TABLE.search(data):
        return None

    text = decode_text(data, file)
    values = _parse_toml(text, file)
    if not is_pyproject and "tool" not in values:
        return SettingsFile(file, text, values)
    tools = values.get("tool")
    if isinstance(tools, dict) and isinstance(tools.get("cassette"), dict):
        return SettingsFile(file, text, tools["cassette"])
    return None


def _parse_toml(text: str, file: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise CassetteError(f"invalid TOML: {error}", file) from None
    except RecursionError:
        raise CassetteError(TOO_DEEP, file) from None


def _key_pattern(key: str) -> re.Pattern[str]:
    """Matches a line that sets this key or opens its table, spelled with `-` or `_`."""
    spelling = "[-_]".join(re.escape(word) for word in re.split("[-_]", key))
    parents = r"""(?:[\w"'-]+\.)*"""
    return re.compile(rf"""^[ \t\[]*{parents}["']?{spelling}["' \t]*[=.\]]""", re.MULTILINE)


@cache
def _options_by_command() -> dict[str, dict[str, _Schema]]:
    package = os.path.dirname(os.path.dirname(__file__))
    schema = msgspec.json.decode(read_bytes(os.path.join(package, "schemas", "config.json")))
    return {command: table["properties"] for command, table in schema["$defs"].items()}


def _is_repeatable(schema: _Schema) -> bool:
    """Such an option takes either one item or a list of them."""
    return "anyOf" in schema


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _fault(value: Any, schema: _Schema) -> str | None:
    """What is wrong with this value for an option, if anything."""
    if not _is_repeatable(schema):
        return _item_fault(value, schema)
    item_schema, _ = schema["anyOf"]
    for item in _as_list(value):
        fault = _item_fault(item, item_schema)
        if fault:
            return fault
    return None


def _item_fault(item: Any, schema: _Schema) -> str | None:
    if "enum" in schema:
        if item in schema["enum"]:
            return None
        return f"must be one of {', '.join(schema['enum'])}"
    types, wording = _TYPES[schema["type"]]
    if type(item) not in types:
        return f"must be {wording}"
    # The comparisons are negated so that `nan` fails them.
    if "minimum" in schema and not item >= schema["minimum"]:
        return f"must be at least {schema['minimum']}"
    if "maximum" in schema and not item <= schema["maximum"]:
        return f"must be at most {schema['maximum']}"
    return None
