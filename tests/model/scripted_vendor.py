"""A stand-in for the vendors themselves, for an agent that has a login and no key. It is a proxy
that answers every tunnel itself: with the scripted model, and with an issuer of tokens that can
each be renewed only once."""

from __future__ import annotations

import base64
import json
import ssl
import subprocess
import time

from scripted_model import Handler, ScriptedModel

HOSTS = ["api.anthropic.com", "platform.claude.com", "chatgpt.com", "auth.openai.com"]
ACCOUNT = "made-up-account"
ROUTING = {
    "id": ACCOUNT,
    "workspace_backend_origin": "https://chatgpt.com",
    "account_routing_override": "NO_CONSTRAINT",
}
SCOPE = "user:inference"
YEAR = 365 * 24 * 3600


def token(generation: int) -> str:
    """Generation 0 has expired."""
    claims = {
        "exp": int(time.time()) // YEAR * YEAR + (2 * YEAR if generation else 0),
        "generation": generation,
        "https://api.openai.com/auth": {"chatgpt_account_id": ACCOUNT, "chatgpt_plan_type": "pro"},
    }
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.eA"


class Vendor(ScriptedModel):
    def __init__(self, context: ssl.SSLContext) -> None:
        """The context has a certificate for HOSTS."""
        super().__init__(token(1))
        self.RequestHandlerClass = VendorHandler
        self.renewals: list[bool] = []  # Whether each was granted.
        self.context = context


class VendorHandler(Handler):
    server: Vendor

    def do_CONNECT(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.request = self.server.context.wrap_socket(self.connection, server_side=True)
        self.setup()
        self.close_connection = False

    def do_GET(self) -> None:
        if self.headers["Upgrade"]:
            self.send_json(426, {})
        elif "/accounts/check" in self.path:
            self.send_json(200, {"accounts": [ROUTING]})
        else:
            self.send_json(404, {})

    def read_body(self) -> bytes:
        body = super().read_body()
        is_packed = self.headers["Content-Encoding"] == "zstd"
        return subprocess.check_output(["zstd", "-d"], input=body) if is_packed else body

    def given_key(self) -> str:
        return self.bearer()

    def do_POST(self) -> None:
        if self.path.endswith("/oauth/token"):
            self.renew(self.read_body().decode())
        else:
            self.path = self.path.replace("/backend-api/codex/", "/v1/")
            super().do_POST()

    def renew(self, request: str) -> None:
        generation = sum(self.server.renewals)
        self.server.renewals.append(f"renew-{generation}" in request)
        if not self.server.renewals[-1]:
            self.send_json(400, {"error": "invalid_grant"})
            return
        self.server.key = token(generation + 1)
        tokens = {"access_token": self.server.key, "id_token": self.server.key, "expires_in": YEAR}
        self.send_json(200, tokens | {"refresh_token": f"renew-{generation + 1}", "scope": SCOPE})
