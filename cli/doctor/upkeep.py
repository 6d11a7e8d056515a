"""What runs unattended: jobs, backups, the service and deployment."""

import time
from pathlib import Path

import sqlalchemy as sa

from cli.doctor.exam import Exam, Fail, Skip, Warn
from cli.service.environment import unsaved_secrets
from cli.service.managers import find_manager
from cli.service.state import State
from runtime import registry
from runtime.tables.ops import incidents as incident_rows
from workers.ops.backup import archive, disk
from workers.ops.backup.create import backups_in
from workers.ops.backup.workspace import BackupFailed
from workers.ops.redact import redact

STALE_DAYS = 2
REINSTALL = "Run `clawyard service install` again."


def jobs(exam: Exam) -> str:
    if not (enabled := [job for job in exam.read(registry.states) if job.enabled]):
        raise Skip("No job is scheduled.")
    if failing := [job for job in enabled if job.failures]:
        raise Warn(
            " ".join(f"{job.name} failed: {redact(job.error or '')}" for job in failing[:3]),
            f"Put that right, then try it with `clawyard jobs run {failing[0].name}`.",
        )
    if late := [job.name for job in enabled if job.late_s > exam.settings.ops.watchdog.job_late_s]:
        raise Warn(f"Overdue: {', '.join(late[:5])}.", "Start the scheduler and the job's worker.")
    return f"None of {len(enabled)} scheduled jobs is failing or late."


def incidents(exam: Exam) -> str:
    still_open = sa.select(incident_rows.c.summary).where(incident_rows.c.closed_at.is_(None))
    if summaries := exam.read(lambda connection: connection.scalars(still_open).all()):
        raise Warn(f"{len(summaries)} open. {' '.join(summaries[:3])}", "`clawyard console` has the details.")
    return "No incident is open."


def backup(exam: Exam) -> str:
    if not (folder := exam.settings.backup.folder):
        raise Warn("No backups are made.", "Set `backup.folder` in config.yaml to a folder on another disk.")
    try:
        disk.require_ready(folder, exam.home)
    except BackupFailed as error:
        raise Fail(
            error.message, "Check the disk. On a Mac, a service needs Full Disk Access for it."
        ) from None
    if not (backups := backups_in(exam.settings, folder)):
        raise Warn(f"{folder} holds no backup of this home yet.", "Run `clawyard backup`.")
    try:
        archive.read_back(backups[0])
    except BackupFailed as error:
        raise Fail(error.message, "Check the disk, and run `clawyard backup`.") from None
    hours = (time.time() - backups[0].stat().st_mtime) / 3600
    if hours > 24 * STALE_DAYS:
        raise Warn(f"The newest backup is {hours / 24:.0f} days old.", "Run `clawyard jobs run backup`.")
    return f"The newest of {len(backups)} backups in {folder} is {hours:.0f} hours old."


def service(exam: Exam) -> str:
    if not (manager := find_manager(exam.home)) or not manager.installed:
        raise Skip("No service is installed, so Clawyard does not come back after a reboot.")
    if not (program := Path(manager.command()[0])).exists():
        raise Fail(f"The service runs {program}, which is gone.", REINSTALL)
    if unsaved := unsaved_secrets(exam.settings):
        raise Warn(f"The service does not have this shell's {', '.join(unsaved)}.", REINSTALL)
    if not manager.active():
        raise Warn("The service is stopped.", "Run `clawyard service start`.")
    return f"{manager.name} is installed and active."


def deployment(exam: Exam) -> str:
    if not State.path(exam.home).exists():
        raise Skip("Nothing has been deployed from git.")
    if problem := State.read(exam.home).problem:
        raise Warn(problem, "Put that right, then run `clawyard service deploy BRANCH --retry`.")
    return "The latest round of deployment had no trouble."
