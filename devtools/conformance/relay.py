"""What Terraform starts as the abridged hashicorp/aws: `relay.py PROGRAM FOLDER`.

A call that has a file in FOLDER is answered from it. Every other goes to the real PROGRAM, unread.
This runs several times in each Terraform command, so it imports nothing of ours.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

SERVICE = "tfplugin5.Provider"
SHUTDOWN = "/plugin.GRPCController/Shutdown"
_MAX_CALLS = 256
_ANY_SIZE = [("grpc.max_receive_message_length", -1)]
# The provider lives for seconds, and collecting its garbage would take a third of them.
_GO = {"GOGC": "off", "GOMEMLIMIT": "1GiB"}
_PLUGIN = {"PLUGIN_PROTOCOL_VERSIONS": "5", "TF_LOG_SDK": "off"}


class Provider:
    """The real program. It starts at the first call."""

    def __init__(self, program: str, environment: Mapping[str, str]) -> None:
        self._program, self._environment = program, environment
        self._process: subprocess.Popen | None = None
        self._lock = threading.Lock()

    def call(self, method: str, request: bytes) -> bytes:
        with self._lock:
            if self._process is None:
                self._start()
        return self._channel.unary_unary(method)(request)

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            Path(self._socket).unlink(missing_ok=True)

    def _start(self) -> None:
        environment = {**self._environment, **_GO, **_PLUGIN}
        self._process = subprocess.Popen(
            [self._program], env=environment, stdout=subprocess.PIPE, text=True
        )
        self._socket = self._process.stdout.readline().split("|")[3]
        self._channel = grpc.insecure_channel(f"unix:{self._socket}", _ANY_SIZE)


class Relay(grpc.GenericRpcHandler):
    def __init__(self, provider: Provider, answers: Path) -> None:
        self._provider, self._answers = provider, answers
        self.finished = threading.Event()

    def service(self, call: grpc.HandlerCallDetails) -> grpc.RpcMethodHandler | None:
        if call.method != SHUTDOWN and not call.method.startswith(f"/{SERVICE}/"):
            return None
        return grpc.unary_unary_rpc_method_handler(
            lambda request, context: self._answer(call.method, request, context)
        )

    def _answer(self, method: str, request: bytes, context: grpc.ServicerContext) -> bytes:
        if method == SHUTDOWN:
            self.finished.set()
            return b""
        stored = self._answers / method.rpartition("/")[2]
        if stored.exists():
            return stored.read_bytes()
        try:
            return self._provider.call(method, request)
        except grpc.RpcError as error:
            context.abort(error.code(), error.details())


def main(program: str, answers: str) -> None:
    if os.environ.get("PLUGIN_CLIENT_CERT"):
        sys.exit("The abridged hashicorp/aws has no TLS. Set TF_DISABLE_PLUGIN_TLS=1.")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # As every plugin does.
    provider = Provider(program, os.environ)
    relay = Relay(provider, Path(answers))
    server = grpc.server(ThreadPoolExecutor(_MAX_CALLS), [relay], options=_ANY_SIZE)
    # Not TMPDIR, which may be too long for a socket's path.
    folder, parent = tempfile.mkdtemp(prefix="relay-", dir="/tmp"), os.getppid()
    try:
        server.add_insecure_port(f"unix:{folder}/socket")
        server.start()
        print(f"1|5|unix|{folder}/socket|grpc|", flush=True)
        while not relay.finished.wait(1) and os.getppid() == parent:
            pass
        server.stop(grace=0.05).wait()
    finally:
        provider.stop()
        shutil.rmtree(folder)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
