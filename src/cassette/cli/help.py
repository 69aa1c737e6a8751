"""How a command's usage and options are worded, for `--help` and the man pages alike."""

from functools import cached_property
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from typer.core import TyperArgument, TyperCommand

from cassette.cli import WRAPPING_COMMANDS

SUMMARY = "Record, replay and diagnose the HTTP traffic of LLM agents."
EXIT_STATUSES = (
    "0 if all is well, 1 for a miss, a finding or a difference, and 2 if cassette could not run. "
    "A wrapped command's own failure keeps its status."
)

# A name, and what it means.
Term = tuple[str, str]


class DescribedCommand(TyperCommand):
    """A command that words its own help.

    Typer's help shows Python's types, and breaks an example across lines.
    """

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        pieces = ["[OPTIONS]"]
        for parameter in self.params:
            if not isinstance(parameter, TyperArgument):
                continue
            if parameter.required:
                pieces.append(f"{parameter.metavar}")
            else:
                pieces.append(f"[{parameter.metavar}]")
        if self.name in WRAPPING_COMMANDS:
            pieces.append("[-- COMMAND...]")
        return pieces

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for heading, terms in self.terms_by_heading().items():
            with formatter.section(heading):
                formatter.write_dl(terms, col_max=24)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        formatter.write(f"\n{self.epilog}\n")

    def terms_by_heading(self) -> dict[str, list[Term]]:
        headings: dict[str, list[Term]] = {"Arguments": [], "Options": []}
        parameter: Any
        for parameter in self.params:
            placeholder = parameter.metavar or "|".join(self.choices(parameter))
            if isinstance(parameter, TyperArgument):
                headings["Arguments"].append((placeholder, self.declaration(parameter).help))
            else:
                heading = parameter.rich_help_panel or "Options"
                headings.setdefault(heading, []).append(_option_term(parameter, placeholder))
        return {heading: terms for heading, terms in headings.items() if terms}

    def declaration(self, parameter: Any) -> Any:
        """The `Option(...)` or `Argument(...)` in a parameter's annotation."""
        return get_args(self._annotations[parameter.name])[-1]

    def item_type(self, parameter: Any) -> Any:
        """The type of one value of a parameter: `str` for `list[str] | None`."""
        annotation = get_args(self._annotations[parameter.name])[0]
        while get_origin(annotation) in (Union, UnionType, list):
            annotation = get_args(annotation)[0]
        return annotation

    def choices(self, parameter: Any) -> tuple[str, ...]:
        """The words that a parameter is limited to, if it is."""
        item_type = self.item_type(parameter)
        if get_origin(item_type) is Literal:
            return get_args(item_type)
        return ()

    @cached_property
    def _annotations(self) -> dict[str, Any]:
        return get_type_hints(self.callback, include_extras=True)


def _option_term(option: Any, placeholder: str) -> Term:
    flags = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
    sentences = [option.help]
    if option.required:
        sentences.append("Required.")
    if option.multiple:
        sentences.append("Repeatable.")
    if option.default:
        sentences.append(f"Default: {option.default}.")
    if option.envvar:
        sentences.append(f"Also read from {option.envvar}.")
    return f"{flags} {placeholder}".rstrip(), " ".join(sentences)
