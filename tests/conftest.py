import os
import signal

import pytest
from hypothesis import settings

from cassette.store.credentials import met_while_recording

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Likewise for a hang-up under nohup. A handler ignores it too, but no command inherits one.
if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

_CLIENT_SETTINGS = ("_PROXY", "_API_KEY", "_BASE_URL", "_API_URL", "_AUTH_TOKEN")
_CLIENT_FAMILIES = ("AWS_", "GOOGLE_", "GEMINI_", "OLLAMA_", "AIMOCK_", "CASSETTE_", "FORCE_COLOR")


@pytest.fixture(autouse=True)
def no_earlier_credentials():
    """Recordings in one process share what they learn, which would make tests depend on order."""
    met_while_recording.cache_clear()


@pytest.fixture(autouse=True, scope="session")
def offline_environment(tmp_path_factory):
    """No test sees the developer's keys or proxies, and no SDK looks for cloud credentials."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().endswith(_CLIENT_SETTINGS) or name.startswith(_CLIENT_FAMILIES):
                patch.delenv(name)
        for name, value in {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_GCE_CHECK": "true",
            "OTEL_SDK_DISABLED": "true",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "HF_HUB_OFFLINE": "1",
            "XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache")),
        }.items():
            patch.setenv(name, value)
        yield
