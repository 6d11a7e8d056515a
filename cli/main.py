"""The entry point. Only the command that is run is imported, so that each starts quickly."""

import sys
from http.client import IncompleteRead
from importlib import import_module
from io import TextIOWrapper

import typer

from schemas.errors import ClawyardError

# A command's module in `cli.commands` has its name. It holds a function `command`, or a Typer `app`.
COMMANDS = {
    "up": "Start everything, and keep it running.",
    "ingress": "Run the HTTP front alone.",
    "worker": "Run one worker.",
    "scheduler": "Run the scheduler alone.",
    "service": "Install or remove the launchd or systemd service.",
    "chat": "Talk to the model.",
    "vision": "Enrol and recognise people, pets and things.",
    "kb": "Fill and search the knowledge base.",
    "watch": "Follow feeds, papers and pages.",
    "jobs": "List and run scheduled jobs.",
    "clean": "Clean a table.",
    "acp": "Serve the Agent Client Protocol on standard input and output.",
    "connect": "Make OpenClaw use Clawyard.",
    "disconnect": "Take back what `connect` added.",
    "token": "Print a token.",
    "migrate": "Take over an openclaw-model-bridge install.",
    "doctor": "Check the installation, and say how to fix it.",
    "status": "Show or change the shared status.",
    "slo": "Show the service levels.",
    "console": "Open the web console.",
    "backup": "Write a verified backup.",
    "restore": "Restore a backup.",
}


def _build(chosen: str) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(help="Clawyard: the self-hosted back end of an OpenClaw assistant.")(lambda: None)
    for name, summary in COMMANDS.items():
        module = import_module(f"cli.commands.{name}") if name == chosen else None
        if module is None:
            app.command(name, help=summary)(lambda: None)
        elif hasattr(module, "app"):
            app.add_typer(module.app, name=name, help=summary, no_args_is_help=True)
        else:
            app.command(name)(module.command)
    return app


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # A note can be in a script that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _build(sys.argv[1] if sys.argv[1:] else "")(prog_name="clawyard")
    except ClawyardError as error:
        sys.exit(f"clawyard: {error.message}")
    except (IncompleteRead, ConnectionResetError):
        sys.exit("clawyard: The connection closed before the answer was complete.")
