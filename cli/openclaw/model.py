"""Makes Clawyard OpenClaw's model."""

from typing import Any

from cli import client
from cli.config_file import read_secrets
from cli.openclaw.files import Receipt
from cli.openclaw.plan import Plan
from schemas.errors import ClawyardError

PROVIDER = "clawyard"
MODEL = f"{PROVIDER}/default"
DEFAULT_GATEWAY_PORT = 18789


def prove_turn(token: str) -> str:
    """Runs a turn as OpenClaw would, and names the provider that answered."""
    turn = {"model": "default", "messages": [{"role": "user", "content": "Reply with the word: ready"}]}
    try:
        with client.request(
            "POST", "/v1/chat/completions", turn, headers={"Authorization": f"Bearer {token}"}
        ) as reply:
            return reply.headers["X-Clawyard-Provider"]
    except ClawyardError as error:
        raise ClawyardError(f"A test turn failed, so OpenClaw is left as it is. {error.message}") from None


def add_model(plan: Plan, catalog: dict[str, Any]) -> None:
    providers = {provider["name"]: provider for provider in catalog["providers"]}
    members = [providers[name] for name in catalog["routes"]["default"]]
    sees = "vision" in catalog["routes"] or any(member["vision"] for member in members)
    model: dict[str, Any] = {
        "id": "default",
        "name": "Clawyard",
        "input": ["text", "image"] if sees else ["text"],
    }
    if members[0]["context"]:
        model["contextWindow"] = members[0]["context"]
    entry = {
        "baseUrl": f"{plan.url}/v1",
        "apiKey": plan.token,
        "api": "openai-completions",
        "models": [model],
    }
    for key, value in entry.items():  # One by one, so that keys which the user added to the entry stay.
        plan.set(["models", "providers", PROVIDER, key], value)

    chosen = plan.get("agents.defaults.model", {})
    if isinstance(chosen, str):
        plan.set("agents.defaults.model", chosen := {"primary": chosen})
    previous = [chosen.get("primary"), *chosen.get("fallbacks", [])]
    plan.set("agents.defaults.model.primary", MODEL)
    if fallbacks := [name for name in dict.fromkeys(previous) if name and name != MODEL]:
        plan.set("agents.defaults.model.fallbacks", fallbacks)
    if plan.get("agents.defaults.models"):  # Where this list exists, only its models may be used.
        plan.set(["agents", "defaults", "models", MODEL], {})


def add_gateway(plan: Plan) -> None:
    """Lets Clawyard reach the gateway, which is how it sends to chat channels."""
    settings, token = plan.settings.openclaw, plan.get("gateway.auth.token")
    ours = [change.get("value") for change in Receipt.read(plan.settings).own_changes]
    if settings.gateway_url and settings.gateway_url not in ours:
        return
    if not isinstance(token, str) or token.startswith("${"):
        plan.note(
            "openclaw.json does not hold the gateway's token itself. For Clawyard to send to your chats, set "
            f"openclaw.gateway_url in config.yaml, and {settings.gateway_token_env} in secrets.env."
        )
        return
    plan.own.set("openclaw.gateway_url", f"ws://127.0.0.1:{plan.get('gateway.port', DEFAULT_GATEWAY_PORT)}")
    if read_secrets(plan.settings.home).get(settings.gateway_token_env) != token:
        plan.secrets[settings.gateway_token_env] = token
