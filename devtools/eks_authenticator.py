"""Reviews tokens for the API server as EKS does, but checks the signature itself instead of STS."""

import base64
import hashlib
import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

PREFIX = "k8s-aws-v1."


def is_valid(token, cluster, secret="sandbox"):
    if not token.startswith(PREFIX) or "=" in token:
        return False
    url = urlsplit(base64.urlsafe_b64decode(token.removeprefix(PREFIX) + "==").decode())
    query = dict(parse_qsl(url.query))
    signature, scope = query.pop("X-Amz-Signature"), query["X-Amz-Credential"].partition("/")[2]
    request = [
        "GET",
        "/",
        urlencode(sorted(query.items()), quote_via=quote),
        f"host:{url.netloc}\nx-k8s-aws-id:{cluster}\n",
        "host;x-k8s-aws-id",
        hashlib.sha256(b"").hexdigest(),
    ]
    digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{query['X-Amz-Date']}\n{scope}\n{digest}"):
        key = hmac.digest(key, part.encode(), "sha256")
    return query["Action"] == "GetCallerIdentity" and key.hex() == signature


class EksAuthenticator(ThreadingHTTPServer):
    def __init__(self, cluster, user):
        super().__init__(("127.0.0.1", 0), _Review)
        self.cluster, self.user = cluster, user
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Review(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        review["status"] = {
            "authenticated": is_valid(review["spec"]["token"], self.server.cluster),
            "user": {"username": self.server.user},
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())

    def log_message(self, *_):
        pass
