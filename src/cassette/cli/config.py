"""Defaults for options, from `cassette.toml` or `[tool.cassette]`. A flag always wins."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from typer import BadParameter
from typer.core import TyperOption

from cassette.store.settings import find_settings

_FILE_NAMES = ("FILE", "DIR", "FOLDER", "PATH", "OUT")


def options_of(command: Any) -> dict[str, Any]:
    """A command's options, by their long flags without the leading dashes."""
    options = {}
    for parameter in command.params:
        if not isinstance(parameter, TyperOption):
            continue
        for flag in parameter.opts:
            if flag.startswith("--"):
                options[flag.removeprefix("--")] = parameter
    return options


@contextmanager
def defaults_from_settings(command: Any, ctx: Any) -> Iterator[None]:
    """Give the context its defaults. If an option then refuses one, name its file and line."""
    settings = find_settings()
    if settings is None:
        yield
        return

    options = options_of(command)
    values = settings.for_command(command.name)
    ctx.default_map = {
        options[flag].name: _as_a_shell_gives(value, options[flag])
        for flag, value in values.items()
    }
    try:
        yield
    except BadParameter as error:
        for flag in values:
            if error.param is options[flag] and _came_from_settings(ctx, options[flag]):
                raise settings.error(flag, f"`{flag}`: {error.message}", command.name) from None
        raise


def _as_a_shell_gives(value: Any, option: Any) -> Any:
    """A file's name with `~` as the home folder. Else a folder of that name would be made."""
    if isinstance(value, list):
        return [_as_a_shell_gives(item, option) for item in value]
    return os.path.expanduser(value) if option.metavar in _FILE_NAMES else value


def _came_from_settings(ctx: Any, option: Any) -> bool:
    return bool(ctx.get_parameter_source(option.name).name == "DEFAULT_MAP")
