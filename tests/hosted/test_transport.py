"""Certificates and proxies, which the SDKs' clients would otherwise look after."""

import ssl
import subprocess

from metal.backends.hosted.openai import OpenAIBackend
from tests.support.server import Server


def test_a_certificate_is_checked_against_those_that_the_user_trusts(connect, monkeypatch):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    )
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    with Server(tls=context) as server:
        refused = connect(OpenAIBackend, url=server.url)()
        assert (refused.reason, "certificate" in refused.message, server.requests) == ("connection", True, [])
        monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
        assert connect(OpenAIBackend, url=server.url)().text == "positive"


def test_a_proxy_is_used_unless_the_host_is_exempt(connect, server, monkeypatch):
    with Server() as proxy:
        monkeypatch.setenv("http_proxy", proxy.root.replace("//", "//me:secret@"))
        for exempt in ("", "127.0.0.1"):
            monkeypatch.setenv("no_proxy", exempt)
            assert connect(OpenAIBackend)().text == "positive"
    assert (proxy.paths, server.paths) == ([f"{server.url}/chat/completions"], ["/v1/chat/completions"])
    assert "proxy-authorization" in proxy.headers[0].keys() - server.headers[0].keys()
