"""Deploys a branch's newest commit, and rolls it back if it does not work.

The checkout changes under this process, so it imports all that it needs beforehand, and runs
`backup`, `doctor` and `restore` as programs of whichever release is checked out at that moment.
"""

import json
from contextlib import suppress

from cli import client
from cli.parts import PYTHON
from cli.service.checkout import Checkout, installed_versions
from cli.service.health import await_service
from cli.service.programs import ProgramFailed, attempt, last_words, run
from cli.service.state import State, WayBack
from cli.service.unit import Manager
from runtime.settings import Settings
from schemas.errors import ClawyardError, Conflict

BACKUP_S = 4 * 3600
# A network that is away for a few rounds is no news.
FETCH_FAILURES = 12


class Deployment:
    def __init__(
        self, settings: Settings, service: Manager, checkout: Checkout, state: State, patience_s: float
    ) -> None:
        self._settings, self._service, self._checkout = settings, service, checkout
        self._state, self._patience_s = state, patience_s

    def step(self) -> str:
        """Says what it did. Whatever the user has to hear of is raised."""
        state, checkout = self._state, self._checkout
        if state.way_back:
            return self._resume(state.way_back)
        if not self._service.active():
            return "The service is stopped, so nothing is deployed."
        try:
            target, state.failed_fetches = checkout.fetch(), 0
        except ProgramFailed as error:
            state.failed_fetches += 1
            if state.failed_fetches < FETCH_FAILURES:
                return f"The branch cannot be fetched just now. {error.message}"
            raise ProgramFailed(
                "The branch cannot be fetched. `git fetch` in the checkout shows why."
            ) from None
        checkout.refuse_drift(target)
        if target == checkout.head():
            state.problem = None
            return f"{checkout.describe(target)} is the newest commit."
        if target == state.rejected:
            return f"{checkout.describe(target)} was rolled back. Push a fix, or add --retry."
        self._deploy(target)
        return self._announce()

    def _resume(self, way_back: WayBack) -> str:
        """A release that has started may have served for days since, so it stays unless it fails."""
        cause = ""
        if way_back.backup:
            try:
                self._prove(way_back)
            except ClawyardError as error:
                self._state.rejected, cause = self._checkout.head(), f" {error.message}"
            else:
                return self._announce()
        raise ClawyardError(f"A deployment was interrupted.{cause} {self._roll_back(way_back)}")

    def _announce(self) -> str:
        self._state.problem = self._state.way_back = None
        done = f"Deployed {self._checkout.describe(self._checkout.head())}"
        with suppress(ClawyardError):  # The ops worker may not be among the parts.
            change = {"section": "changes", "text": done[:500], "by": "deploy"}
            client.call("POST", "/v1/status", change, timeout=30)
        return f"{done}."

    def _deploy(self, target: str) -> None:
        state, checkout, home = self._state, self._checkout, self._settings.home
        known, backup = list(self._failing_checks()), str(home / "before-deploy.zip")
        way_back = WayBack(commit=checkout.head(), pins=installed_versions(), known_faults=known)
        state.way_back = way_back
        state.write(home)
        try:
            # Stopped first: the backup then misses nothing, and no old process imports new code.
            self._service.stop()
            run(*PYTHON, "cli", "backup", backup, "--force", "--no-openclaw", timeout=BACKUP_S)
            checkout.advance(target)
            if checkout.needs_install(way_back.commit, target):
                checkout.install([])
            self._require_no_new_faults([*known, "running"])
            way_back.backup = backup
            state.write(home)
            self._prove(way_back)
        except ClawyardError as error:
            state.rejected = target
            failure = f"Deploying {checkout.describe(target)} failed. {error.message}"
            raise ClawyardError(f"{failure} {self._roll_back(way_back)}") from None

    def _prove(self, way_back: WayBack) -> None:
        self._start()
        self._require_no_new_faults(way_back.known_faults)

    def _roll_back(self, way_back: WayBack) -> str:
        checkout, notes = self._checkout, []
        self._state.way_back, head = None, checkout.head()
        try:
            self._service.stop()
            checkout.retreat(way_back.commit)
            try:
                if checkout.needs_install(way_back.commit, head):
                    checkout.install(way_back.pins)
            except ProgramFailed as error:  # The old libraries are most likely still there.
                notes.append(f"Reinstalling it did not work. {error.message}")
            if way_back.backup:
                printed = run(
                    *PYTHON, "cli", "restore", way_back.backup, "--replace", "--json", timeout=BACKUP_S
                )
                notes += [
                    f"What the new release wrote is in {place}." for place in json.loads(printed)["set_aside"]
                ]
            self._start()
        except ClawyardError as error:
            return f"The roll-back failed too, and Clawyard may be down. {error.message}"
        return " ".join([f"Rolled back to {checkout.describe(way_back.commit)}.", *notes])

    def _start(self) -> None:
        self._service.start()
        await_service(self._settings, self._patience_s, self._service.log)

    def _failing_checks(self) -> dict[str, str]:
        done = attempt(*PYTHON, "cli", "doctor", "--quick", "--json")
        try:
            checks = json.loads(done.stdout)["checks"]
        except ValueError:
            raise ProgramFailed(f"`clawyard doctor` does not run: {last_words(done)}") from None
        return {check["name"]: check["detail"] for check in checks if check["state"] == "fail"}

    def _require_no_new_faults(self, known: list[str]) -> None:
        """A fault that was there before is not the new release's, and must not keep its fix out."""
        if new := [
            f"{name}: {detail}" for name, detail in self._failing_checks().items() if name not in known
        ]:
            raise Conflict(f"The doctor found new faults. {' '.join(new)}")
