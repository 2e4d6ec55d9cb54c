"""The process that Terraform starts: the handshake, the gRPC server and signals."""

import base64
import datetime
import os
import shutil
import signal
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from fleetkeel import logs
from fleetkeel.engine.clock import SystemClock
from fleetkeel.provider.protocol import messages_pb2 as pb
from fleetkeel.provider.protocol.service import Service

COOKIE = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"
SERVICE = "tfplugin6.Provider"
# Far above any -parallelism, so that StopProvider never queues behind applies that are waiting.
_MAX_CALLS = 1024
_MAX_MESSAGE_BYTES = 256 << 20


def serve() -> None:
    if os.environ.get("TF_PLUGIN_MAGIC_COOKIE") != COOKIE:
        sys.exit("This is a plugin that Terraform or OpenTofu starts. See `fleetkeel install`.")
    # Ctrl-C reaches us as well as Terraform, which answers it with StopProvider.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    clock, finished = SystemClock(), threading.Event()
    # CI systems send this to the whole process group. Stop, but live to return the state.
    signal.signal(signal.SIGTERM, lambda *_: clock.interrupt())
    logs.send_to_terraform()
    server = grpc.server(
        ThreadPoolExecutor(_MAX_CALLS),
        handlers=[_provider_calls(Service(clock)), _shutdown_call(finished)],
        options=[("grpc.max_receive_message_length", _MAX_MESSAGE_BYTES)],
    )
    # grpcio cannot verify the CLIs' P-521 client certificates; the folder's mode 0700 stands in.
    folder = tempfile.mkdtemp(prefix="fleetkeel-")
    try:
        # A socket's path is limited to about 100 bytes, and we share Terraform's directory.
        socket = min(f"{folder}/s", os.path.relpath(f"{folder}/s"), key=len)
        certificate = _listen(server, f"unix:{socket}")
        server.start()
        print(f"1|6|unix|{socket}|grpc|{certificate}", flush=True)
        parent = os.getppid()
        while not finished.wait(1) and os.getppid() == parent:
            pass
        clock.interrupt()
        server.stop(grace=0.05).wait()
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)  # Terraform waits for the exit, and tearing down botocore takes a while.


def _provider_calls(service: Service) -> grpc.GenericRpcHandler:
    def handle(method: str, response_type: Any, request: Any, _: Any) -> Any:
        return service.call(method, request, response_type)

    handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
        method: grpc.unary_unary_rpc_method_handler(
            partial(handle, method, call.Response),
            call.Request.FromString,
            call.Response.SerializeToString,
        )
        for method, call in vars(pb).items()
        if hasattr(call, "Request")
    }
    return grpc.method_handlers_generic_handler(SERVICE, handlers)


def _shutdown_call(finished: threading.Event) -> grpc.GenericRpcHandler:
    def shut_down(*_: Any) -> bytes:
        finished.set()
        return b""

    handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
        "Shutdown": grpc.unary_unary_rpc_method_handler(shut_down)
    }
    return grpc.method_handlers_generic_handler("plugin.GRPCController", handlers)


def _listen(server: grpc.Server, address: str) -> str:
    """Returns the certificate as the handshake spells it."""
    if not os.environ.get("PLUGIN_CLIENT_CERT"):  # TF_DISABLE_PLUGIN_TLS
        server.add_insecure_port(address)
        return ""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    now = datetime.datetime.now(datetime.UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(hours=1))
        .not_valid_after(now + datetime.timedelta(days=30))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    credentials = grpc.ssl_server_credentials([(private, certificate.public_bytes(pem))])
    server.add_secure_port(address, credentials)
    der = certificate.public_bytes(serialization.Encoding.DER)
    return base64.b64encode(der).decode().rstrip("=")
