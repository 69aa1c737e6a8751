"""How a command's usage and options are worded, for `--help` and the man pages alike."""

from typing import Any

from typer.core import TyperCommand

# These run what follows `--`, which they find in their context's `obj`.
WRAPPING = ("record", "replay")

# A name, and what it means.
Term = tuple[str, str]


class DescribedCommand(TyperCommand):
    """Typer's own help shows Python's types, and breaks an example across lines."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        names = [
            f"{p.metavar}" if p.required else f"[{p.metavar}]"
            for p in self.params
            if p.param_type_name == "argument"
        ]
        return ["[OPTIONS]", *names] + ["[-- COMMAND...]"] * (self.name in WRAPPING)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for title, terms in self.terms_by_heading().items():
            with formatter.section(title):
                formatter.write_dl(terms, col_max=24)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        formatter.write(f"\n{self.epilog}\n")

    def terms_by_heading(self) -> dict[str, list[Term]]:
        headings: dict[str, list[Term]] = {"Arguments": [], "Options": []}
        for parameter in self.params:
            heading, term = _described(parameter)
            headings.setdefault(heading, []).append(term)
        return headings


def _described(parameter: Any) -> tuple[str, Term]:
    value = parameter.metavar or "|".join(parameter.type_descriptor.choices or ())
    if parameter.param_type_name == "argument":
        return "Arguments", (value, parameter.help)
    flags = ", ".join([*sorted(parameter.opts, key=len), *parameter.secondary_opts])
    notes = (
        parameter.help,
        parameter.required and "Required.",
        parameter.multiple and "Repeatable.",
        parameter.default and f"Default: {parameter.default}.",
        parameter.envvar and f"Also read from {parameter.envvar}.",
    )
    term = f"{flags} {value}".rstrip(), " ".join(filter(None, notes))
    return parameter.rich_help_panel or "Options", term
