"""A network of hosts under .test, all on loopback, and a provider that any SDK can talk to."""

import os
import select
import socket
import ssl
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import trustme

from support.upstream import Upstream, upstream

ANSWER = "Hello from upstream"


def provider(call):
    """One body that holds each API's fields."""
    message = {"role": "assistant", "content": ANSWER}
    blocks = {"role": "assistant", "content": [{"type": "text", "text": ANSWER}]}
    call.reply(
        {
            "id": f"call-{len(call.server.seen)}",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "content": blocks["content"],
            "candidates": [{"content": {"parts": [{"text": ANSWER}]}}],
            "output": {"message": {"role": "assistant", "content": [{"text": ANSWER}]}},
            "message": blocks if call.seen.target.endswith("/v2/chat") else message,
            "finish_reason": "COMPLETE",
        }
    )


@dataclass
class Network:
    """`env` makes `proxy` the user's outward proxy, and has clients trust `secure`."""

    secure: Upstream
    plain: Upstream
    proxy: Upstream
    env: dict

    @property
    def tunnels(self):
        return [seen.target for seen in self.proxy.seen if seen.method == "CONNECT"]

    def forget(self):
        for server in (self.secure, self.plain, self.proxy):
            server.seen.clear()


@contextmanager
def network(folder, script=provider):
    """The proxy leads every name under .test to `secure`, or answers plain HTTP by `script`."""
    ca = trustme.CA()
    ca.cert_pem.write_to_path(roots := os.path.join(folder, "roots.pem"))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    names = ("api.example.test", "other.example.test", "bedrock.example.test", "127.0.0.1")
    ca.issue_cert(*names).configure_cert(tls)

    def outward_proxy(call):
        target = call.seen.target
        if not (urlsplit(target if "://" in target else f"//{target}").hostname).endswith(".test"):
            call.reply(b"", 403)
        elif call.seen.method == "CONNECT":
            call.head(200, [])
            _splice(call.connection, secure.server_port)
            call.die()
        else:
            script(call)

    with upstream(script, tls) as secure, upstream(script) as plain, upstream(outward_proxy) as out:
        out.RequestHandlerClass = type("Proxy", (out.RequestHandlerClass,), {})
        out.RequestHandlerClass.do_CONNECT = out.RequestHandlerClass.handle_any
        trust = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE")
        env = {"HTTPS_PROXY": out.url, "HTTP_PROXY": out.url, "NO_PROXY": "127.0.0.1"}
        yield Network(secure, plain, out, env | dict.fromkeys(trust, roots))


def _splice(client, port):
    with socket.create_connection(("127.0.0.1", port)) as server:
        while True:
            for ready in select.select([client, server], [], [])[0]:
                if not (data := ready.recv(65536)):
                    return
                (server if ready is client else client).sendall(data)
