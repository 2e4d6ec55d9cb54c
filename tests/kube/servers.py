"""Small loopback servers for the client's tests: an API server over TLS, proxies and a relay."""

import base64
import contextlib
import datetime
import ipaddress
import json
import select
import socket
import ssl
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, StreamRequestHandler

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def encoded(text):
    return base64.b64encode(text.encode()).decode()


class Identity:
    """A key and its certificate. Like those of older clusters, it has no key identifiers."""

    def __init__(self, name, issuer=None):
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        signer, now = issuer or self, datetime.datetime.now(datetime.UTC)
        names = [x509.DNSName(name), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        certificate = (
            x509.CertificateBuilder(signer._name, self._name, self._key.public_key(), 1)
            .not_valid_before(now - datetime.timedelta(days=1))
            .not_valid_after(now + datetime.timedelta(days=1))
            .add_extension(x509.BasicConstraints(issuer is None, None), critical=True)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .sign(signer._key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        self.certificate = certificate.public_bytes(pem).decode()
        self.key = self._key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ).decode()


class _Running(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Some tests fail a TLS handshake on purpose."""


@dataclass
class Request:
    path: str
    body: str
    authorization: str | None
    client: str | None
    """The name in the client's certificate."""
    port: int
    headers: Message


class TlsServer(_Running):
    def __init__(self, handler, folder):
        super().__init__(handler)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.authority = Identity("authority")
        self.authority_file = folder / "authority.pem"
        self.authority_file.write_text(self.authority.certificate)
        own = Identity("api.internal", self.authority)
        (folder / "server.pem").write_text(own.certificate + own.key)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "server.pem")
        context.load_verify_locations(cadata=self.authority.certificate)
        context.verify_mode = ssl.CERT_OPTIONAL
        self.socket = context.wrap_socket(self.socket, True, do_handshake_on_connect=False)


class ApiServer(TlsServer):
    """Records each request, and replies with the status and body that `answer` gives.

    It may give a mapping of headers as well. A body that is a list is sent as those chunks. None
    among them breaks the connection.
    """

    def __init__(self, folder):
        super().__init__(_Api, folder)
        self.requests = []
        self.answer = lambda request: (200, {"kind": "Status"})


class PlainApiServer(_Running):
    """An ApiServer without TLS. It also stands in for the proxy of an http:// server."""

    def __init__(self):
        super().__init__(_Api)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answer = lambda request: (200, {"kind": "Status"})


class _Api(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        peer = isinstance(self.server, TlsServer) and self.connection.getpeercert()
        request = Request(
            self.path,
            self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(),
            self.headers["Authorization"],
            peer["subject"][0][0][1] if peer else None,
            self.client_address[1],
            self.headers,
        )
        self.server.requests.append(request)
        status, body, *headers = self.server.answer(request)
        self.send_response(status)
        for name, value in dict(*headers).items():
            self.send_header(name, value)
        self.send_header("Audit-Id", f"audit-{len(self.server.requests)}")
        if isinstance(body, list):
            self._stream(body)
            return
        data = json.dumps(body).encode()
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, chunks):
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in [*chunks, ""]:
            if chunk is None:
                self.close_connection = True
                return
            self.wfile.write(f"{len(chunk):x}\r\n{chunk}\r\n".encode())

    do_POST = do_PATCH = do_GET

    def log_message(self, *_):
        pass


class Relay(_Running):
    """Passes bytes to a loopback port and back, until a test drops or hangs what is open."""

    def __init__(self, port):
        super().__init__(_Relayed)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.target = ("127.0.0.1", port)
        self.open, self.hung = set(), set()
        self.hangs_new_connections = False

    def drop(self):
        for connection in list(self.open):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def hang(self):
        self.hangs_new_connections = True
        self.hung.update(list(self.open))


class _Relayed(BaseRequestHandler):
    def handle(self):
        relay, client = self.server, self.request
        relay.open.add(client)
        if relay.hangs_new_connections:
            relay.hung.add(client)
        with socket.create_connection(relay.target) as server:
            other = {client: server, server: client}
            while ready := select.select(list(other), [], [], 30)[0]:
                if not (data := ready[0].recv(65536)):
                    return
                if client not in relay.hung:
                    other[ready[0]].sendall(data)

    def finish(self):
        self.server.open.discard(self.request)


class Proxy(_Running):
    """Speaks HTTP CONNECT or SOCKS 5. Whatever is asked for, it connects to `target`."""

    def __init__(self, scheme, target):
        super().__init__(_Socks if scheme == "socks5" else _Connect)
        self.address = f"127.0.0.1:{self.server_port}"
        self.target = target
        self.asked = []
        """The host and the login of each connection."""

    def relay(self, client):
        with socket.create_connection(self.target.server_address) as server:
            other = {client: server, server: client}
            while ready := select.select(list(other), [], [], 30)[0]:
                if not (data := ready[0].recv(65536)):
                    return
                other[ready[0]].sendall(data)


class _Connect(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        login = base64.b64decode(self.headers.get("Proxy-Authorization", "").removeprefix("Basic"))
        self.server.asked.append((self.path.partition(":")[0], login.decode()))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.server.relay(self.connection)

    def log_message(self, *_):
        pass


class _Socks(StreamRequestHandler):
    def handle(self):
        self._counted(skip=1)
        self.wfile.write(b"\x05\x02")
        login = f"{self._counted(skip=1)}:{self._counted()}"
        self.wfile.write(b"\x01\x00")
        self.server.asked.append((self._counted(skip=4), login))
        self.rfile.read(2)
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        self.server.relay(self.connection)

    def _counted(self, skip=0):
        return self.rfile.read(self.rfile.read(skip + 1)[-1]).decode()
