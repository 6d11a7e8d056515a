import sys
from typing import Annotated

import typer

from cli.output import AsJson, print_json, say
from cli.parts import PARTS, require
from cli.service.alerts import tell
from cli.service.checkout import Checkout
from cli.service.deploy import Deployment
from cli.service.environment import unsaved_secrets
from cli.service.health import await_service, is_up
from cli.service.install import installed_branch, installed_parts, put_in_place, remove_units, units_of
from cli.service.managers import installed_service, manager_of
from cli.service.state import State
from runtime.home import claim, home_folder
from runtime.settings import load_settings
from schemas.errors import ClawyardError, Conflict

app = typer.Typer()

Wait = Annotated[float, typer.Option(min=0, help="Seconds that the parts get to start.")]


@app.command()
def install(
    only: Annotated[
        str | None, typer.Option(help=f"Run just these, from {','.join(PARTS)}; '' runs all again.")
    ] = None,
    deploy: Annotated[
        str | None,
        typer.Option(metavar="BRANCH", help="Deploy this branch of origin automatically; '' ends that."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the files and write none.")] = False,
    wait: Wait = 180,
    as_json: AsJson = False,
) -> None:
    """Run Clawyard as a service of your user. Run this again after moving it or changing a key.

    It then keeps the parts and the branch that it was given before.
    """
    settings = load_settings()
    parts = (installed_parts(settings.home) if only is None else only).replace(",", " ").split()
    for part in parts:
        require(part)
    if deploy:
        checkout = Checkout(deploy)
        checkout.refuse_drift(checkout.fetch())
    service = manager_of(settings.home)
    units = units_of(settings, parts, installed_branch(settings.home) if deploy is None else deploy)
    files = {str(path): text for one, unit in units.items() for path, text in one.files(unit).items()}
    secrets = unsaved_secrets(settings)
    if not dry_run:
        put_in_place(settings.home, units, secrets, parts)
        await_service(settings, wait, service.log)

    if as_json:
        print_json({"files": files, "saved": list(secrets), "log": service.log, "advice": service.advice()})
        return
    for path, text in files.items():
        say(f"Would write {path}:\n\n{text}" if dry_run else f"Wrote {path}")
    if secrets:
        say(
            f"{'Would save' if dry_run else 'Saved'} in {settings.home / 'secrets.env'}: {', '.join(secrets)}"
        )
    if not dry_run:
        say(f"Clawyard is running. Its log: {service.log}\n{service.advice() or ''}".rstrip())


@app.command()
def uninstall(as_json: AsJson = False) -> None:
    """Stop the service and remove it. The home folder stays as it is."""
    names = [manager.name for manager in remove_units(home_folder())]
    if as_json:
        print_json({"removed": names})
    else:
        say(f"Removed {' and '.join(names)}." if names else f"No service is installed for {home_folder()}.")


@app.command()
def stop() -> None:
    """Stop the service, letting running turns end. It starts again at the next login or boot."""
    installed_service(home_folder()).stop()


@app.command()
def start(wait: Wait = 180) -> None:
    """Start the service, and wait until it can take work."""
    settings, service = load_settings(), installed_service(home_folder())
    service.start()
    await_service(settings, wait, service.log)


@app.command()
def restart(wait: Wait = 180) -> None:
    """Stop the service and start it, as after a change of the settings."""
    load_settings()  # A mistake in them must not cost the running service.
    stop()
    start(wait)


@app.command("deploy")
def deploy_branch(
    branch: Annotated[str, typer.Argument(help="The branch of origin to follow.")] = "main",
    retry: Annotated[bool, typer.Option("--retry", help="Try a rolled-back commit again.")] = False,
    wait: Wait = 180,
    as_json: AsJson = False,
) -> None:
    """Deploy the branch's newest commit now, and roll it back if it does not work."""
    settings, outcome = load_settings(), None
    service, checkout = installed_service(settings.home), Checkout(branch)
    with claim(settings.home / "deploy.lock") as alone:
        if not alone:
            raise Conflict("Another deployment is under way.")
        state = State.read(settings.home)
        state.rejected = None if retry else state.rejected
        try:
            outcome = Deployment(settings, service, checkout, state, wait).step()
        except ClawyardError as error:
            state.problem, state.told = error.message, state.told and state.problem == error.message
        state.write(settings.home)
        if state.problem and not state.told:
            state.told = tell(settings, state.problem, critical=not is_up(settings.home))
            state.write(settings.home)
    if as_json:
        print_json({"ok": bool(outcome), "outcome": outcome or state.problem})
    else:
        say(outcome or state.problem)
    sys.exit(0 if outcome else 1)
