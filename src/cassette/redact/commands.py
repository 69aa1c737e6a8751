"""The settings on a command line that are named like credentials, whatever they hold."""

import re
from collections.abc import Iterator

from cassette.redact import names

# Arguments are joined by a null, which none can hold. The look-ahead lets settings nest.
_OPTION = r"(?P<name>--?\w[\w.-]*)"
_SCHEME = r"(?:Bearer ?|Basic ?|Token )"
_SETTINGS = [
    re.compile(rf"(?<![^\0\s\"'?&;,{{=])(?=(?P<whole>{form}))")
    for form in (
        rf"{_OPTION}[\0=](?!--|\w+://)(?P<value>[^\0]*)",
        rf"{_OPTION} (?!--|\w+://)(?P<value>[^\0\s]*)",
        # As in a URL, in JSON, or after an option such as `-e` or `--header`.
        rf"(?:-[\w-]+\0)?(?P<name>\w[\w.-]*)[\"']?[=:] *[\"']?{_SCHEME}?"
        r"(?P<value>[^\0\s\"'&]*)",
        rf"(?:-[\w-]+\0)?(?P<name>\w[\w-]*)\0{_SCHEME}(?P<value>[^\0\s]*)",
    )
]
# A switch or a limit is only about credentials.
_ABOUT = re.compile(r"(?i)-*(?:no|max|min|show|hide|mask|use|allow|enable|disable|require)[-_]")
_LOGIN = re.compile(r"(?<=://)[^\0\s/]*@")


def variables_of(command: list[str]) -> list[tuple[str, str]]:
    """Those settings and the URLs as names and values, to be searched as an environment is."""
    settings = _credential_settings("\0".join(command))
    named = [(_name_of(found), found["value"]) for found in settings]
    return named + [("", argument) for argument in command if "://" in argument]


def without_credentials(command: list[str]) -> list[str]:
    """A command less those settings and its URLs' logins, so that a dummy or none is as good."""
    text = "\0".join(command)
    left_out: set[int] = set()
    for found in _credential_settings(text):
        left_out.update(range(*found.span("whole")))
    kept = "".join(character for at, character in enumerate(text) if at not in left_out)
    return _LOGIN.sub("", kept).split("\0")


def _credential_settings(text: str) -> Iterator[re.Match[str]]:
    for pattern in _SETTINGS:
        for found in pattern.finditer(text):
            is_switch = _ABOUT.match(found["name"]) or found["value"] in ("true", "false")
            if names.kind_of(_name_of(found)) and not is_switch:
                yield found


def _name_of(setting: re.Match[str]) -> str:
    """On a command line, a `bearer` is its token."""
    return re.sub(r"(?i)bearer$", r"\g<0>_token", setting["name"])
