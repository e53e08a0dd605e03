"""The wire against servers that do what the scripted model does not: TLS, hints, odd headers, early refusals."""

import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from deskbell.providers.endpoint import Endpoint
from deskbell.providers.faults import ModelFault
from deskbell.providers.step import Interrupt, Interrupted
from deskbell.providers.wire import Lines, Wire


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if self.path == "/silent":
            self.server.heard.set()
            self.rfile.read(1)
            return
        self.server.headers = self.headers
        self.wfile.write(b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n")
        body = f'{{"path": "{self.path}", "port": {self.client_address[1]}}}'.encode()
        self.send_response(308 if self.path == "/old" else 200)
        for name, value in {"Content-Length": len(body), "X-Region": "Zürich", "Location": "/new"}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    certify = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=model -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*certify.split(), "-keyout", "key", "-out", "certificate"], cwd=tmp_path, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket, server.heard = tls.wrap_socket(server.socket, server_side=True), threading.Event()
        server.certificate = tmp_path / "certificate"
        server.wire = Wire(Lines(), Endpoint(f"https://127.0.0.1:{server.server_port}", "key", "m"), Interrupt(), 30)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def trusted(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate"))
    return server


def test_each_request_gets_its_own_reply_on_one_connection(trusted):
    first, second = (trusted.wire.send("get", path) for path in ("/a", "/b"))
    assert (first["path"], second["path"], first["port"]) == ("/a", "/b", second["port"])


def test_a_redirect_names_the_new_address(trusted):
    with pytest.raises(ModelFault, match="moved to /new"):
        trusted.wire.send("get", "/old")


def test_stop_ends_the_wait_on_a_silent_server(trusted):
    threading.Thread(target=lambda: trusted.heard.wait() and trusted.wire.interrupt.fire(), daemon=True).start()
    with pytest.raises(Interrupted):
        trusted.wire.send("get", "/silent")


def test_an_untrusted_certificate_is_not_tried_again(server):
    with pytest.raises(ModelFault, match="SSL_CERT_FILE") as refusal:
        server.wire.send("get", "/a")
    assert not refusal.value.curable


@pytest.mark.parametrize("proxy", ["https://user:secret@127.0.0.1:9", "http://user:se/cret@127.0.0.1:9"])
def test_a_proxy_that_cannot_be_used_safely_is_refused(trusted, monkeypatch, proxy):
    monkeypatch.setenv("no_proxy", "elsewhere")
    monkeypatch.setenv("https_proxy", proxy)
    with pytest.raises(ModelFault, match="HTTPS_PROXY must be like"):
        trusted.wire.send("get", "/a")


def test_a_server_gets_its_own_key_and_query_and_nothing_meant_for_openai(server, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "private")
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    endpoint = Endpoint(f"https://127.0.0.1:{server.server_port}/v1?version=2", "key", "m")
    assert Wire(Lines(), endpoint, Interrupt(), 30).send("get", "/a?b=1")["path"] == "/v1/a?b=1&version=2"
    assert server.headers["Authorization"] == "Bearer key" and "private" not in str(server.headers)
