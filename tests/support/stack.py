"""Real Clawyard processes in a home folder of their own."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from pathlib import Path

import psutil
import pytest
import redis
import yaml

from runtime.home import broker_socket, owner_token, role_token

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared" / "data"
CLAWYARD = [sys.executable, "-P", "-m", "cli"]


def shared(name):
    """A path in the shared data folder. The test is skipped where that folder is missing."""
    if not (SHARED / name).exists():
        pytest.skip(f"needs ../shared/data/{name}, which has its own licence and is not in the repository")
    return SHARED / name


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def eventually(check, timeout=30, every=0.05):
    """The first true value that `check` gives."""
    give_up = time.monotonic() + timeout
    while not (value := check()):
        assert time.monotonic() < give_up, f"still false after {timeout} s"
        time.sleep(every)
    return value


def running(processes):
    """Those that have not ended. One can go between any two questions about it."""
    alive = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            alive += [process] if process.is_running() and process.status() != psutil.STATUS_ZOMBIE else []
    return alive


@dataclass
class Response:
    status: int
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def error(self):
        return self.json["error"]


class Stack:
    """`with Stack(home, "ingress,llm", config) as stack` runs `clawyard up --only ...`."""

    def __init__(self, home, only, config=None, env=None, *, quiet=False):
        self._quiet = quiet
        self.home, self.only, self.port = Path(home), only, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.home.mkdir(parents=True, exist_ok=True)
        # OpenClaw's folder is named, so that no test touches the developer's own.
        self.config = {"openclaw": {"state_dir": str(self.home / "openclaw")}} | (config or {})
        (self.home / "config.yaml").write_text(yaml.safe_dump(self.config, sort_keys=False))
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("CLAWYARD_", "OPENCLAW_")) and not name.endswith("_API_KEY")
        }
        own = {"CLAWYARD_HOME": str(self.home), "CLAWYARD_PORT": str(self.port), "PYTHONPATH": str(ROOT)}
        self.env = inherited | own | (env or {})
        self._log = self.home / "test.log"
        self._log.unlink(missing_ok=True)
        self.processes = []

    def __enter__(self):
        try:
            self.up = self.spawn("up", "--only", self.only)
            eventually(self._is_up, timeout=180)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(15)
            process.kill()
            process.wait()
        if not self._quiet:
            print(self.log[-6000:])

    def _is_up(self):
        assert self.up.poll() is None, self.log
        assert self.log.count("a part ended") < 3, self.log
        return "Clawyard is running" in self.log

    @property
    def log(self):
        return self._log.read_text(errors="replace") if self._log.exists() else ""

    @property
    def redis_url(self):
        return self.env.get("CLAWYARD_REDIS_URL") or f"unix://{broker_socket(self.home)}"

    def redis(self):
        return redis.Redis.from_url(self.redis_url)

    def token(self, role="owner"):
        return role_token(self.env.get("CLAWYARD_TOKEN") or owner_token(self.home), role)

    def spawn(self, *arguments, program=CLAWYARD, env=None):
        """Starts one more process, such as `spawn("worker", "llm")`, that ends with the stack."""
        with self._log.open("ab") as log:
            process = subprocess.Popen(
                [*program, *arguments], env=self.env | (env or {}), stdout=log, stderr=log
            )
        self.processes.append(process)
        return process

    def cli(self, *arguments, check=True, timeout=180, env=None, **options):
        command = [*CLAWYARD, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.env | (env or {}), capture_output=True, text=True, timeout=timeout, **options
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def request(self, method, path, body=None, *, role="owner", headers=None, timeout=180):
        """Bytes are sent as they are, and anything else as JSON. `role=None` sends no token."""
        sent = {"Authorization": f"Bearer {self.token(role)}"} if role else {}
        if body is not None:
            sent["Content-Type"] = (
                "application/octet-stream" if isinstance(body, bytes) else "application/json"
            )
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, body, sent | (headers or {}), method=method)
        try:
            response = urllib.request.urlopen(request, timeout=timeout)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return Response(response.status, response.headers, response.read())

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.request("POST", path, body, **options)

    def healthy(self):
        with suppress(OSError):
            return self.get("/health").status == 200
        return False

    def child(self, part):
        """The supervised process of a part, such as `llm`, `ingress` or `redis`."""

        def find():
            for child in psutil.Process(self.up.pid).children():
                with suppress(psutil.Error):
                    words = child.cmdline()
                    if words and (words[-1] == part or (part == "redis" and "redis" in " ".join(words[:4]))):
                        return child
            return None

        return eventually(find)

    def kill(self, part, how=signal.SIGKILL):
        self.child(part).send_signal(how)
