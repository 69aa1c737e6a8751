"""A real MariaDB, from the system's package, on loopback."""

import getpass
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from support.redis_server import refusing_port, unavailable


@contextmanager
def mariadb_server():
    """The port of a new server, whose `root` needs no password."""
    installer = shutil.which("mariadb-install-db")
    if installer is None:
        unavailable("MariaDB is not installed")
    base = Path(installer).resolve().parents[1]
    server = shutil.which("mariadbd") or base / "sbin" / "mariadbd"
    with refusing_port() as port:
        address = ["--bind-address=127.0.0.1", f"--port={port}", "--socket=socket"]
    with TemporaryDirectory() as folder:
        options = ["--no-defaults", f"--basedir={base}", f"--datadir={folder}/data"]
        create = [installer, *options, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(create, check=True, capture_output=True)
        log = Path(folder, "log.err")
        log.touch()
        options += [f"--user={getpass.getuser()}", f"--log-error={log}"]
        options += ["--character-set-server=utf8mb4", "--innodb-flush-log-at-trx-commit=0"]
        with subprocess.Popen([server, *options, *address]) as process:
            try:
                while "ready for connections" not in log.read_text():
                    assert process.poll() is None, log.read_text()
                    time.sleep(0.02)
                yield port
            finally:
                process.kill()
