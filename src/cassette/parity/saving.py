"""Writes snapshots as DIR/BACKEND/CASE.json, so that `diff` takes two files or two folders."""

import json
import os
import re
from collections.abc import Iterable
from itertools import count

from cassette.parity.runs import Trial
from cassette.store.files import write_atomically

_LONGEST_NAME = 60


def save_snapshots(folder: str, trials: list[Trial]) -> int:
    saved = 0
    names = _file_names(trial.script.case.case_id for trial in trials)
    for trial, name in zip(trials, names, strict=True):
        backends = _file_names(side.spec.short_name for side in trial.sides)
        for side, backend in zip(trial.sides, backends, strict=True):
            if side.snapshot:
                # The standard encoder keeps NaN, which `diff` reads.
                text = json.dumps(side.snapshot, ensure_ascii=False, indent=1) + "\n"
                file = os.path.join(folder, backend, f"{name}.json")
                write_atomically(file, text.encode(errors="backslashreplace"))
                saved += 1
    return saved


def _file_names(labels: Iterable[str]) -> list[str]:
    """No label becomes a path, and no two names are alike, even where case does not count."""
    names: dict[str, str] = {}
    for label in labels:
        stem = re.sub(r"\W+", "-", label).strip("-")[:_LONGEST_NAME] or "unnamed"
        numbered = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
        name = next(name for name in numbered if name.casefold() not in names)
        names[name.casefold()] = name
    return list(names.values())
