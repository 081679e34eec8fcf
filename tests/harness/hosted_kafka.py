"""A real broker that has permissions, and takes tokens as Amazon MSK and Confluent Cloud do."""

import base64
import datetime as dt
import time
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from harness.http_stub import Stub
from harness.kafka import USER, Kafka, node_settings
from harness.kafka_node import KafkaNode
from harness.token_endpoint import TokenEndpoint
from harness.wait import until

REGION = "eu-north-1"
# Each is a user of its own. The characters that URLs escape are the ones that signers get wrong.
LASTING = Credentials("AKIDLASTING", "lasting/s3cret+key")
TEMPORARY = Credentials("ASIDTEMPORARY", "temporary/s3cret+key", "session/t0ken+=~ *")
AWS_USERS = {keys.access_key: keys for keys in (LASTING, TEMPORARY)}
EXTENSIONS = {"logicalCluster=lkc-1", "identityPoolId=pool-1"}


def signer_of(token):
    """The id of the key and the token's expiry, if botocore signs the same URL in the same way. It sends nothing."""
    url = urlsplit(base64.urlsafe_b64decode(token + "=" * (-len(token) % 4)).decode())
    given = dict(parse_qsl(url.query))
    keys = AWS_USERS[given["X-Amz-Credential"].split("/")[0]]
    request = AWSRequest(
        "GET", f"https://kafka.{REGION}.amazonaws.com/", params={"Action": "kafka-cluster:Connect"}
    )
    # What add_auth() does, at the token's time in place of now.
    request.context["timestamp"] = given["X-Amz-Date"]
    signer = SigV4QueryAuth(keys, "kafka-cluster", REGION, expires=900)
    signer._modify_request_before_signing(request)
    to_sign = signer.string_to_sign(request, signer.canonical_request(request))
    signer._inject_signature_to_request(request, signer.signature(to_sign, request))
    expected = urlsplit(request.url)
    assert given.pop("User-Agent").startswith("lakepipe/") and not set(token) & set("+/=")
    assert (url[:3], given) == (expected[:3], dict(parse_qsl(expected.query)))
    signed_at = dt.datetime.strptime(given["X-Amz-Date"], "%Y%m%dT%H%M%S%z").timestamp()
    assert signed_at <= time.time() < signed_at + 900
    return keys.access_key, signed_at + 900


class HostedKafka(Kafka):
    """OAUTHBEARER on the listener SASLTLS is judged here. Clients on PLAIN may do anything."""

    def __init__(self, folder):
        self.tokens = TokenEndpoint()
        self.logins = []  # The tokens that were accepted.
        self._judge = Stub(self._judge_login)
        super().__init__(folder)

    def _configure(self, controller_port):
        listener = "listener.name.sasltls.oauthbearer"
        settings = node_settings(1, f"127.0.0.1:{controller_port}", self.addresses, self.folder) | {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            f"{listener}.sasl.server.callback.handler.class": "AskingValidator",
            # Sessions then end with their tokens.
            f"{listener}.connections.max.reauth.ms": 3_600_000,
        }
        login = f"{listener}.sasl.jaas.config"
        settings[login] = settings[login].replace(";", f' judge="{self._judge.url}";')
        self._node = KafkaNode(self.folder, settings, heap="320m")
        self._node.add_class(Path(__file__).with_name("AskingValidator.java"))

    def _judge_login(self, request):
        token, *extensions = request.body.decode().split("\n")
        is_oauth = token in self.tokens.granted
        if request.path == "/extensions":
            return 200 if set(extensions) == (EXTENSIONS if is_oauth else set()) else 401, b""
        try:
            user, expiry = (USER, self.tokens.granted[token]) if is_oauth else signer_of(token)
        except (AssertionError, LookupError, ValueError):
            return 401, b""
        self.logins.append(token)
        return 200 if time.time() < expiry else 401, f"{user} {int(expiry * 1000)}".encode()

    def grant(self, user, *, topic=None, group=None, operation=AclOperation.READ, prefixed=False):
        kind, name = (ResourceType.TOPIC, topic) if topic else (ResourceType.GROUP, group)
        pattern = ResourcePatternType.PREFIXED if prefixed else ResourcePatternType.LITERAL
        parts = (kind, name, pattern, f"User:{user}", "*", operation, AclPermissionType.ALLOW)
        for created in self.admin.create_acls([AclBinding(*parts)]).values():
            created.result()
        until(lambda: self.admin.describe_acls(AclBindingFilter(*parts)).result(), "the permission")

    def close(self):
        self.stop()
        self._judge.stop()
        self.tokens.stop()
