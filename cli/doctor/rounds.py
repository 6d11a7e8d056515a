"""The list of checks, and how they are run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cli.doctor import chat, host, models, openclaw, stores, upkeep
from cli.doctor.exam import Exam, Fail, Finding, Skip
from runtime.logs import whereabouts
from runtime.settings import load_settings
from schemas.errors import ClawyardError

Check = Callable[[Exam], str]

_IN_ORDER: tuple[Check, ...] = (
    *(host.settings, host.permissions, host.token, host.exposure, host.disk, host.libraries),
    *(stores.redis, stores.database, stores.migrations, stores.chroma),
    *(chat.running, chat.port, chat.keys, chat.providers, chat.fallback, chat.turn),
    *(models.faces, models.models, models.accelerator, stores.index, host.agents),
    *(openclaw.openclaw, openclaw.plugin, openclaw.channels, openclaw.alerts, openclaw.delivery),
    *(upkeep.jobs, upkeep.incidents, upkeep.backup, upkeep.service, upkeep.deployment),
)
CHECKS = {check.__name__: check for check in _IN_ORDER}
SLOW = ("faces", "accelerator")
CORRECT = "Correct that, and run `clawyard doctor` again."


@dataclass
class Result:
    name: str
    state: str
    detail: str
    fix: str | None = None


def examine(names: list[str]) -> Iterator[Result]:
    try:
        exam = Exam(load_settings())
    except (ClawyardError, OSError) as error:
        yield Result("settings", Fail.state, str(error), CORRECT)
        yield from (
            Result(name, Skip.state, "It needs the settings.") for name in names if name != "settings"
        )
        return
    for name in names:
        yield _run(name, exam)


def _run(name: str, exam: Exam) -> Result:
    try:
        return Result(name, "ok", CHECKS[name](exam))
    except Finding as finding:
        return Result(name, finding.state, finding.detail, finding.fix)
    except (ClawyardError, OSError) as error:
        return Result(name, Fail.state, str(error), CORRECT)
    except Exception as error:
        # A check that could not finish has not passed, and must not keep the others from running.
        return Result(name, Fail.state, f"The check broke off: {whereabouts(error)}.", "Please report this.")
