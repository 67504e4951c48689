"""Real web servers. Each closes idle connections after `KEEP_ALIVE` seconds, and logs the run ids it gets."""

import contextlib
import os
import signal
import socket
import sys
from pathlib import Path

from e2e.harness.process import Process, free_port
from e2e.harness.tools import ROOT, tool

KEEP_ALIVE = 2  # gunicorn's default
NAMES = "gunicorn", "uvicorn", "nginx", "node"
_NGINX = """
user root root;  # only root may set it; for anyone else it is ignored
daemon off; master_process off; pid {folder}/nginx.pid;
events {{ worker_connections 4096; }}
http {{
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    log_format ids $http_recur_run_id;
    access_log {log} ids;
    keepalive_timeout {keep_alive}s;
    server {{ listen 127.0.0.1:{port} backlog=2048; return 200 ok; }}
}}
"""
_NODE = """
const [port, log, seconds] = process.argv.slice(1);
const options = {keepAliveTimeout: seconds * 1000, keepAliveTimeoutBuffer: 0};
require("http").createServer(options, (request, response) => {
  require("fs").appendFileSync(log, request.headers["recur-run-id"] + "\\n");
  request.resume().on("end", () => response.end("ok"));
}).listen(port, "127.0.0.1", 2048);
"""


def _note(run_id):
    with open(os.environ["ARRIVALS"], "a") as log:
        log.write(f"{run_id}\n")


def wsgi(environ, start_response):
    """At /sloppy it answers 204 with a body, which gunicorn sends in a packet of its own."""
    environ["wsgi.input"].read()
    _note(environ["HTTP_RECUR_RUN_ID"])
    start_response(
        "204 No Content" if environ["PATH_INFO"] == "/sloppy" else "200 OK", [("Content-Length", "2")]
    )
    return [b"{}"]


async def asgi(scope, _, send):
    _note(dict(scope["headers"])[b"recur-run-id"].decode())
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": b"ok"})


class WebServer(contextlib.AbstractContextManager):
    def __init__(self, name, folder):
        self.port, self._log = free_port(), Path(folder, f"{name}.arrivals")
        self.url = f"http://127.0.0.1:{self.port}"
        self._log.touch()
        self._signal = signal.SIGINT if name == "gunicorn" else signal.SIGKILL  # it has a worker to end
        env = {"ARRIVALS": str(self._log), "PYTHONPATH": str(ROOT), "HOME": str(folder)}
        self._process = Process(self._command(name, Path(folder)), Path(folder, f"{name}.log"), env)

    def _command(self, name, folder):
        if name == "gunicorn":
            return [
                sys.executable,
                "-m",
                name,
                "--threads=8",
                f"--bind=127.0.0.1:{self.port}",
                f"{__name__}:wsgi",
            ]
        if name == "uvicorn":
            options = [
                f"--port={self.port}",
                f"--timeout-keep-alive={KEEP_ALIVE}",
                "--lifespan=off",
                "--no-access-log",
            ]
            return [sys.executable, "-m", name, *options, f"{__name__}:asgi"]
        if name == "node":
            return [tool(name), "-e", _NODE, self.port, self._log, KEEP_ALIVE]
        config = folder / "nginx.conf"
        config.write_text(_NGINX.format(folder=folder, log=self._log, port=self.port, keep_alive=KEEP_ALIVE))
        return [tool(name), "-e", "stderr", "-c", config]

    def __enter__(self):
        self._process.start().until(
            lambda: socket.create_connection(("127.0.0.1", self.port)).close() or True, ignore=OSError
        )
        return self

    def __exit__(self, *_):
        self._process.stop(self._signal)

    def run_ids(self):
        return self._log.read_text().split()
