"""What a run takes from a stdio server's command and environment, and what it gives back."""

import os
from pathlib import Path
from tempfile import gettempdir

from cassette.http.stdio import Introduction
from cassette.matching.server_names import Folders, server_name
from cassette.redact.commands import variables_of
from cassette.session import Session
from cassette.store.credentials import secrets_of


def learn_secrets(session: Session, server: Introduction) -> None:
    variables = [*server.environment.items(), *variables_of(server.command)]
    session.redactor.learn(secrets_of(variables, session.options.keep or ()))


def path_on_tape(session: Session, server: Introduction) -> str:
    here = os.getcwd()
    # A test may have changed the working folder, which leaves PWD as it was.
    projects = [_project_of(Path(each)) for each in (here, os.environ.get("PWD", here))]
    temporary = [gettempdir(), os.path.realpath(gettempdir()), "/tmp"]
    folders = Folders(
        projects=list(map(_as_prefix, projects)),
        temporary=list(map(_as_prefix, temporary)),
        home=_as_prefix(os.path.expanduser("~")),
    )
    folder = "" if server.folder == here else server.folder
    return "/" + server_name(server.command, folder, folders, session.redactor)


def own_environment(session: Session, server: Introduction, *, restores: bool) -> dict[str, str]:
    """The server's environment without the variables that would lead its calls to the run.

    If it `restores` them, the user's own values take their place.
    """
    environment = dict(server.environment)
    for name, (ours, hidden) in session.hosts.laid_over.items():
        if environment.get(name) != ours:
            continue
        if hidden is None or not restores:
            del environment[name]
        else:
            environment[name] = hidden
    return environment


def _project_of(folder: Path) -> Path:
    """The repository that a folder is in, or else the folder itself."""
    for each in (folder, *folder.parents):
        if os.path.exists(each / ".git"):
            return each
    return folder


def _as_prefix(folder: Path | str) -> str:
    return Path(folder).as_posix().rstrip("/") + "/"
