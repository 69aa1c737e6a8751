"""Defaults for options, from `cassette.toml` or `[tool.cassette]`. A flag always wins."""

from typing import Any

from typer.core import TyperCommand, TyperGroup, TyperOption
from typer.main import get_command

from cassette.cli.main import COMMANDS, build_app
from cassette.core.errors import CassetteError, did_you_mean
from cassette.store.settings import Settings, find_settings

# These run what follows `--`, which they find in their context's `obj`.
WRAPPING = ("record", "replay")


class ConfiguredCommand(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return super().collect_usage_pieces(ctx) + ["[-- COMMAND...]"] * (self.name in WRAPPING)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if self.name in WRAPPING and "--" in args:
            args, ctx.obj = args[: args.index("--")], args[args.index("--") + 1 :]
            if not ctx.obj:
                raise CassetteError("no command follows the --")
        if "--help" not in args and (settings := find_settings()):
            ctx.default_map = _defaults(self, ctx, settings)
        return super().parse_args(ctx, args)


def options_of(command: Any) -> dict[str, TyperOption]:
    """A command's options, by their long flags without the dashes."""
    return {
        flag[2:]: option
        for option in command.params
        if isinstance(option, TyperOption)
        for flag in option.opts
        if flag.startswith("--")
    }


def _defaults(command: TyperCommand, ctx: Any, settings: Settings) -> dict[str, Any]:
    options = options_of(command)
    own = settings.values.get(command.name or "", {})
    if not isinstance(own, dict):
        raise settings.error(command.name or "", f"`{command.name}` must be a table of options")
    shared = {key: value for key, value in settings.values.items() if key not in COMMANDS}
    defaults = {}
    for key, value in (*shared.items(), *own.items()):
        option = options.get(key.replace("_", "-"))
        if option is not None:
            defaults[option.name or ""] = _checked(option, ctx, settings, key, value)
        elif key in own:
            raise _unknown(settings, key, list(options))
        elif key.replace("_", "-") not in (known := _every_option()):
            raise _unknown(settings, key, [*known, *COMMANDS])
    return defaults


def _checked(option: Any, ctx: Any, settings: Settings, key: str, value: Any) -> Any:
    if option.multiple and not isinstance(value, list):
        value = [value]
    try:
        option.process_value(ctx, value)
    except Exception as error:  # the parser's usage errors have no public name
        raise settings.error(key, f"`{key}`: {error}") from None
    return value


def _every_option() -> set[str]:
    group = get_command(build_app())
    assert isinstance(group, TyperGroup)
    return {name for command in group.commands.values() for name in options_of(command)}


def _unknown(settings: Settings, key: str, known: list[str]) -> CassetteError:
    return settings.error(key, f"unknown setting `{key}`{did_you_mean(key, known)}")
