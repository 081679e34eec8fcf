"""An OAuth token endpoint for the client-credentials grant, whose tokens Kafka's unsecured validator takes."""

import base64
import json
import time
from urllib.parse import parse_qs

from harness.http_stub import Stub
from harness.kafka import PASSWORD, USER

JSON = {"Content-Type": "application/json"}


def _part(content):
    return base64.urlsafe_b64encode(json.dumps(content).encode()).decode().rstrip("=")


class TokenEndpoint(Stub):
    def __init__(self, lifetime=3600):
        self.lifetime = lifetime
        self.last_expiry = 0
        self.granted = {}  # When each expires.
        super().__init__(self._grant)

    def _grant(self, request):
        if (
            request.headers["Authorization"]
            != "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        ):
            return 401, {"error": "invalid_client"}, JSON
        form = parse_qs(request.body.decode())
        if request.method != "POST" or form != {"grant_type": ["client_credentials"], "scope": ["read"]}:
            return 400, {"error": "invalid_request"}, JSON
        now = int(time.time())
        self.last_expiry = now + self.lifetime
        claims = {"sub": USER, "scope": "read", "iat": now, "exp": self.last_expiry}
        token = f"{_part({'alg': 'none'})}.{_part(claims)}."
        self.granted[token] = self.last_expiry
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": self.lifetime}, JSON

    def settings(self, secret=PASSWORD):
        return {
            "sasl.mechanism": "OAUTHBEARER",
            "sasl.oauthbearer.method": "oidc",
            "sasl.oauthbearer.client.id": USER,
            "sasl.oauthbearer.client.secret": secret,
            "sasl.oauthbearer.scope": "read",
            "sasl.oauthbearer.token.endpoint.url": f"{self.url}/token",
        }
