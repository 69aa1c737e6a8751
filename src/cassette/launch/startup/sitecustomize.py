"""Runs as each Python under cassette starts, and then runs the `sitecustomize` that it hides.

It has clients that pin certifi's roots accept the run's CA. It has the sockets bear signals in a
sealed run, and leads them to the proxy in any other. Each is done when the program imports the
module in question. That Python need not have cassette, nor be the one that cassette runs on.
"""

import importlib
import importlib.machinery
import os
import sys
from types import ModuleType

_HERE = os.path.dirname(os.path.abspath(__file__))


def _trust_beside_certifi(ssl: ModuleType) -> None:
    real = ssl.SSLContext.load_verify_locations
    certificate = os.environ["CASSETTE_CA"]

    def load_verify_locations(
        context: object, cafile: object = None, capath: object = None, cadata: object = None
    ) -> None:
        real(context, cafile, capath, cadata)
        # A daemon may outlive the file.
        if str(cafile).endswith("cacert.pem") and os.path.exists(certificate):
            real(context, certificate)

    ssl.SSLContext.load_verify_locations = load_verify_locations


def _our_module(name: str) -> ModuleType:
    """Loaded under another name, so that the program's own cassette, if any, is not disturbed."""
    package = ModuleType("_cassette_startup")
    package.__path__ = [os.path.dirname(os.path.dirname(_HERE))]
    sys.modules.setdefault(package.__name__, package)
    return importlib.import_module(package.__name__ + "." + name)


def _lead_to_proxy() -> None:
    import json

    module = _our_module("launch.socket_patch")
    told = json.loads(_ROUTES)
    program = " ".join(["python", *map(os.path.basename, sys.argv[:1])])
    patch = module.SocketPatch(tuple(told["proxy"]), program)
    patch.install(module.Routes(told["passed"], set(map(tuple, told["served"]))))


def _patch_sockets(_socket_module: ModuleType) -> None:
    """A run that is not sealed may lie within one that is."""
    if _SEALED:
        _our_module("launch.seal.interruptions").install()
    if _ROUTES:
        _lead_to_proxy()


def _run_the_hidden_one() -> None:
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        from importlib.util import module_from_spec

        module = module_from_spec(spec)
        sys.modules["sitecustomize"] = module
        spec.loader.exec_module(module)


_after_import = _our_module("launch.imports").after_import
_ROUTES = os.environ.get("CASSETTE_ROUTES", "")
_SEALED = "CASSETTE_SEALED" in os.environ
if "CASSETTE_CA" in os.environ:
    _after_import("ssl", _trust_beside_certifi)
if (_SEALED or _ROUTES) and sys.hexversion >= 0x03090000:
    _after_import("socket", _patch_sockets)
_run_the_hidden_one()
