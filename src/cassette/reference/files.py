"""Every generated file of the repository."""

from pathlib import Path

from cassette.reference.manpages import man_pages
from cassette.reference.picture import diagnosis_picture
from cassette.reference.schemas import schemas
from cassette.render.lint_manual import manual_of

_RULES_HEADING = "\n## Rules\n\n"


def generated_files(root: Path) -> dict[Path, str]:
    lint_page = root / "docs" / "lint.md"
    prose = lint_page.read_text(encoding="utf-8").partition(_RULES_HEADING)[0]
    return {
        **{root / "man" / name: text for name, text in man_pages()},
        **{root / "src" / "cassette" / "schemas" / name: text for name, text in schemas()},
        lint_page: prose + _RULES_HEADING + manual_of("all"),
        root / "docs" / "diagnosis.svg": diagnosis_picture(root / "samples"),
    }
