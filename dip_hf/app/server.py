"""Accept connections, and hand each to a new process without reading from it.

An upload or a key is then only ever in the memory of that process, and in its private folder.
Ending the process cancels a run, and leaves nothing of it.
"""

import multiprocessing
import os
import select
import shutil
import signal
import socket
import socketserver
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from dip_hf.app.exchange import IDLE_SECONDS, converse
from dip_hf.common.errors import DipError

MOST_CONNECTIONS, MOST_RUNS = 32, 4
LONGEST_PUBLIC_RUN = 300
FOLDER_PREFIX = "dip-hf-app-"
# Each process then starts with these loaded.
PRELOADED = ["dip_hf.app.exchange", "dip_hf.app.actions", "sklearn.linear_model", "scipy.stats"]


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = os.name == "posix"
    daemon_threads, request_queue_size = True, MOST_CONNECTIONS

    def __init__(self, address: tuple[str, int], *, public: bool) -> None:
        super().__init__(address, socketserver.BaseRequestHandler)
        forks = "forkserver" in multiprocessing.get_all_start_methods()
        self.processes: Any = multiprocessing.get_context("forkserver" if forks else "spawn")
        self.processes.set_forkserver_preload(PRELOADED)
        self.public, self.connections = public, threading.Semaphore(MOST_CONNECTIONS)
        self.runs, self.running = threading.Semaphore(MOST_RUNS), dict[Any, str]()

    def finish_request(self, request: Any, client_address: Any) -> None:
        # Browsers open connections that they never use.
        if not select.select([request], [], [], IDLE_SECONDS)[0]:
            return
        with self.connections, suppress(OSError):
            is_run = request.recv(4, socket.MSG_PEEK) == b"POST"
            has_room = is_run and self.runs.acquire(timeout=2)
            try:
                self._in_a_process(request, has_room)
            finally:
                if has_room:
                    self.runs.release()

    def _in_a_process(self, connection: socket.socket, has_room: bool) -> None:
        folder = tempfile.mkdtemp(prefix=f"{FOLDER_PREFIX}{os.getpid()}-")
        arguments = (connection, Path(folder), self.public, has_room)
        process = self.processes.Process(target=converse, args=arguments)
        try:
            process.start()
            self.running[process] = folder
            process.join(LONGEST_PUBLIC_RUN if self.public else None)
        finally:
            self.end(process, folder)

    def end(self, process: Any, folder: str) -> None:
        if process.is_alive():
            process.kill()
            process.join()
        shutil.rmtree(folder, ignore_errors=True)
        self.running.pop(process, None)


def _remove_leftovers() -> None:
    """Of an app that was killed together with its runs."""
    for folder in Path(tempfile.gettempdir()).glob(f"{FOLDER_PREFIX}*-*"):
        try:
            # On Windows, this call would end the process.
            if os.name == "posix":
                os.kill(int(folder.name.removeprefix(FOLDER_PREFIX).partition("-")[0]), 0)
        except ProcessLookupError:
            shutil.rmtree(folder, ignore_errors=True)
        except OSError, ValueError, OverflowError:
            continue


def _listening(host: str, ports: Iterable[int], *, public: bool) -> _Server:
    for port in ports:
        with suppress(OSError, OverflowError):
            return _Server((host, port), public=public)
    raise DipError(f"Cannot listen on port {port}. Name another.")


def serve(host: str, ports: Iterable[int], *, public: bool) -> None:
    _remove_leftovers()
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _listening(host, ports, public=public) as server, suppress(KeyboardInterrupt):
        print(
            f"The app is at http://{host}:{server.server_address[1]}. Ctrl-C stops it.", flush=True
        )
        try:
            server.serve_forever()
        finally:
            for process, folder in list(server.running.items()):
                server.end(process, folder)
