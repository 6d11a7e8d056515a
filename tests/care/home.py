"""A home folder whose commands run in the test's own process, which spares each a second of imports."""

import io
import json
import os
import shlex
import shutil
import stat
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from structlog.testing import capture_logs

from cli.main import main
from runtime.database import Database
from runtime.settings import load_settings
from tests.care import manager
from tests.support.stack import Stack


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Home(Stack):
    """Also a stack, inside a `with` block."""

    def __init__(self, home, config=None, env=None, only="ingress", *, quiet=False):
        super().__init__(home, only, config, env, quiet=quiet)
        self.home.chmod(0o700)

    def run(self, *arguments, check=True):
        out, err, code = io.StringIO(), io.StringIO(), 0
        with (
            mock.patch.dict(os.environ, self.env, clear=True),
            # It would tie the whole test process's log to this one call's output.
            mock.patch("cli.commands.doctor.configure_logs"),
            capture_logs(),
            mock.patch.object(sys, "argv", ["clawyard", *map(str, arguments)]),
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            try:
                main()
            except SystemExit as end:
                code = 1 if isinstance(end.code, str) else end.code or 0
                err.write(end.code if isinstance(end.code, str) else "")
        assert not check or code == 0, out.getvalue() + err.getvalue()
        return Done(code, out.getvalue(), err.getvalue())

    def refusal(self, *arguments):
        done = self.run(*arguments, check=False)
        assert done.code, done.out
        return done.err

    def check(self, name):
        """What the doctor says of one check."""
        done = self.run("doctor", name, "--json", check=False)
        result = SimpleNamespace(**done.json["checks"][0])
        assert bool(done.code) == (result.state == "fail")
        assert bool(result.fix) == (result.state in ("fail", "warn"))
        return result

    def settings(self):
        with mock.patch.dict(os.environ, self.env, clear=True):
            settings = load_settings()
            assert settings.home == self.home
            return settings

    @contextmanager
    def database(self):
        database = Database(self.settings())
        try:
            database.migrate()
            with database.transaction() as connection:
                yield connection
        finally:
            database.engine.dispose()


def stand_in(folder, name, script):
    """A shell script in place of a program that is not ours."""
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return folder / name


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@contextmanager
def user_with(program, folder, **env):
    """The variables of a user whose PATH holds no service manager but the stand-in for `program`."""
    programs = folder / "bin"
    stand_in(programs, program, f'exec {shlex.quote(sys.executable)} -P {shlex.quote(manager.__file__)} "$@"')
    for real in filter(None, map(shutil.which, ["git", "redis-server"])):
        (programs / Path(real).name).symlink_to(real)
    try:
        yield {"HOME": str(folder), "PATH": str(programs), "XDG_CONFIG_HOME": "", **env}
    finally:
        for mark in folder.glob("*.active"):
            manager.stop(mark)
