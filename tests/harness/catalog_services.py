"""Stand-ins for hosted catalogs. Each has its service's habits and words, as its source, its manual or a recording
of it gives them, in front of the reference REST catalog and a real S3 server."""

import json
import re
import time
import urllib.parse
import uuid
from dataclasses import replace

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from harness.google_key import new_service_account, verified_claims
from harness.http_stub import Stub, forward
from harness.lakehouse import KEY, SECRET

TOKEN = "token-Zq7"


def failure(status, kind, message):
    return status, {"error": {"code": status, "type": kind, "message": message}}


def is_signed(request, url, service, region):
    """Whether it has the SigV4 signature that botocore computes."""
    found = re.search(r"SignedHeaders=(.*?), ?Signature=(\w+)", request.headers["Authorization"] or "")
    if not found:
        return False
    names = found[1].split(";")
    headers = {name: request.headers[name] for name in names}
    signed = AWSRequest(request.method, url + request.path, headers, request.body)
    signed.context["timestamp"] = request.headers["X-Amz-Date"]
    signer = SigV4Auth(Credentials(KEY, SECRET), service, region)
    signer.headers_to_sign = lambda one: one.headers
    signer.canonical_headers = lambda _: "\n".join(f"{name}:{headers[name]}" for name in names)
    return (
        signer.signature(signer.string_to_sign(signed, signer.canonical_request(signed)), signed) == found[2]
    )


def refuse_checksum_trailers(request):
    if "aws-chunked" in request.headers.get("Content-Encoding", "") or request.headers["x-amz-trailer"]:
        reason = "aws-chunked encoding is not supported with the specified x-amz-content-sha256 value."
        return store_failure(400, "InvalidArgument", reason)


def store_failure(status, code, message):
    return status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()


class Service:
    """A method named refuse_* gives the service's refusal, or None."""

    path = ""  # Of its URI.
    prefix = ""
    login_path = "/v1/oauth/tokens"
    scope = None  # That a client's credentials must ask for. None if it takes none.
    purges = None  # True or False where a drop must say that.
    lets_clients_delete = True

    def __init__(self, rest):
        self.rest = rest
        self.refused_by_store = []
        self.after_commit = lambda: True  # False hangs up.
        self.store = Stub(self._serve_store)
        self.catalog = Stub(self._serve)
        self.uri = self.catalog.url + self.path
        self.place = rest.s3.place | {"s3.endpoint": self.store.url}
        self.own_keys = rest.s3.settings | self.place

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.catalog.stop()
        self.store.stop()

    def settings(self):
        """What a user writes in CREATE CATALOG, beside the uri."""
        return self.own_keys

    def config(self):
        return {"defaults": {}, "overrides": {"prefix": self.prefix}}

    def namespace_properties(self, name):
        return {}

    def refuse_login(self, request):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {}

    def refuse_create(self, table):
        """It may also change the request."""

    def refuse_drop(self, purge):
        pass

    def refuse_file(self, request):
        pass

    def missing_table(self, answer):
        return answer

    def show(self, request, table):
        """The answer to a create, a load or a commit."""
        return 200, table

    def vended(self, request):
        if "vended-credentials" not in request.headers.get("X-Iceberg-Access-Delegation", ""):
            return {}
        expiry = str(int(time.time() + 3600) * 1000)
        return self.own_keys | {"s3.access-key-id": "vended-1", "s3.session-token-expires-at-ms": expiry}

    def log_in(self, form):
        known = (form.get("client_id"), form.get("client_secret"), form.get("scope"))
        return known == ("me", "Zq7", self.scope)

    def _serve_store(self, request):
        if refusal := self.refuse_file(request):
            self.refused_by_store.append((request.method, request.path, refusal))
            return refusal
        return forward(request, self.rest.s3.url)

    def _serve(self, request):
        path, _, query = request.path.partition("?")
        if path.removeprefix(self.path) == self.login_path:
            if not self.log_in(dict(urllib.parse.parse_qsl(request.body.decode()))):
                return 401, {"error": "invalid_client"}
            return 200, {"access_token": TOKEN, "token_type": "bearer", "expires_in": 3600}
        if refusal := self.refuse_login(request):
            return refusal
        if path == f"{self.path}/v1/config":
            return 200, self.config()
        if not path.startswith(start := f"{self.path}/v1/{self.prefix}/"):
            return 404, b"<UnknownOperationException/>"
        return self._route(request, path.removeprefix(start).split("/"), query)

    def _route(self, request, parts, query):
        if request.method == "POST" and request.headers["Content-Type"] != "application/json":
            return 415, {}
        if request.method == "POST" and parts[2:] == ["tables"]:
            table = json.loads(request.body)
            if refusal := self.refuse_create(table):
                return refusal
            request = replace(request, body=json.dumps(table).encode())
            request.headers.replace_header("Content-Length", str(len(request.body)))
        is_table = len(parts) == 4
        if request.method == "DELETE" and is_table:
            purge = dict(urllib.parse.parse_qsl(query)).get("purgeRequested")
            if refusal := self.refuse_drop(purge):
                return refusal
        status, body, _ = forward(request, self.rest.url, f"/v1/{'/'.join(parts)}?{query}")
        if status == 404 and is_table:
            return self.missing_table((status, body))
        if status != 200:
            return status, body
        answer = json.loads(body)
        if b"add-snapshot" in request.body and not self.after_commit():
            return None
        if len(parts) == 2:
            return 200, {"namespace": answer["namespace"]} | self.namespace_properties(parts[1])
        return self.show(request, answer) if "metadata" in answer else (200, answer)


class Aws(Service):
    path = "/iceberg"
    signing_name = ""

    def signing(self):
        return {
            "rest.sigv4-enabled": "true",
            "rest.signing-name": self.signing_name,
            "rest.signing-region": "eu-west-1",
            "rest.access-key-id": KEY,
            "rest.secret-access-key": SECRET,
            "s3.endpoint": self.store.url,
        }

    def refuse_login(self, request):
        if not is_signed(request, self.catalog.url, self.signing_name, "eu-west-1"):
            return 403, {
                "message": "The request signature we calculated does not match the signature you provided."
            }

    def refuse_file(self, request):
        if "/eu-west-1/s3/" not in request.headers["Authorization"]:
            return store_failure(
                400, "AuthorizationHeaderMalformed", "the region is wrong; expecting 'eu-west-1'"
            )


class Glue(Aws):
    prefix = "catalogs/123456789012"
    signing_name = "glue"
    purges = False

    def settings(self):
        return self.signing() | {"warehouse": "123456789012"}

    def config(self):
        defaults = {"header.Content-Type": "application/x-amz-json-1.1", "prefix": "123456789012"}
        return super().config() | {"defaults": defaults}

    def namespace_properties(self, name):
        return {"properties": {"location": f"s3://lake/glue/{name}/"}}

    def refuse_create(self, table):
        if not table.get("location"):
            reason = "Location information cannot be null while creating an iceberg table"
            return failure(400, "InvalidInputException", reason)
        if table.get("stage-create"):
            return failure(400, "InvalidInputException", "Stage create is not supported")

    def refuse_drop(self, purge):
        if purge == "true":
            return failure(
                400, "InvalidInputException", "PurgeRequested cannot be true for Glue iceberg tables."
            )

    def show(self, request, table):
        table["metadata"]["metadata-log"] = []
        return 200, table | {"config": {"client.region": "eu-west-1"}}


class S3Tables(Aws):
    ARN = "arn:aws:s3tables:eu-west-1:123456789012:bucket/lake"
    prefix = urllib.parse.quote(ARN, safe="")
    signing_name = "s3tables"
    purges = True
    lets_clients_delete = False

    def settings(self):
        return self.signing() | {"warehouse": self.ARN}

    def config(self):
        return {"defaults": {"prefix": self.prefix, "s3.delete-enabled": "false"}, "overrides": {}}

    def refuse_create(self, table):
        if table.get("stage-create") is not False:
            return failure(400, "bad_request", "stage-create is a required field and cannot be null")
        bucket = f"{uuid.uuid4().hex}--table-s3"
        self.rest.s3.client.create_bucket(Bucket=bucket)
        table["location"] = f"s3://{bucket}"

    def refuse_drop(self, purge):
        if purge != "true":
            reason = "DropTable operation failed. S3 Tables only supports dropping tables with purge enabled."
            return failure(400, "bad_request", reason)

    def refuse_file(self, request):
        if request.headers["Expect"]:
            return store_failure(400, "S3TablesUnsupportedHeader", "header: expect value: 100-continue")
        if request.method == "DELETE" or re.search(r"[?&](list-type|delete)\b", request.path):
            return store_failure(403, "AccessDenied", "Access Denied")
        return super().refuse_file(request)


class Nessie(Service):
    path = "/iceberg"
    prefix = "main%7Cwarehouse"
    lets_clients_delete = False

    def settings(self):
        return self.own_keys | {"token": TOKEN}

    def refuse_create(self, table):
        if "stage-create" not in table:
            return failure(400, "WebApplicationException", "HTTP 400 Bad Request")
        table["properties"].setdefault("gc.enabled", "false")

    def show(self, request, table):
        metadata = table["metadata"]
        current = metadata.get("current-snapshot-id")
        metadata["snapshots"] = [one for one in metadata["snapshots"] if one["snapshot-id"] == current]
        for snapshot in metadata["snapshots"]:
            snapshot.pop("parent-snapshot-id", None)
        return 200, table | {
            "metadata": metadata | {"snapshot-log": metadata["snapshot-log"][-1:], "metadata-log": []}
        }


class Polaris(Service):
    """On a store without STS."""

    path = "/api/catalog"
    prefix = "prod"
    scope = "PRINCIPAL_ROLE:ALL"
    purges = False

    def settings(self):
        login = {"warehouse": "prod", "credential": "me:Zq7", "scope": self.scope}
        return self.own_keys | login | {"header.X-Iceberg-Access-Delegation": ""}

    def refuse_drop(self, purge):
        if purge == "true":
            reason = "Unable to purge entity: t. To enable this feature, set the Polaris configuration DROP_WITH_PURGE_ENABLED"
            return failure(403, "ForbiddenException", reason)

    def show(self, request, table):
        if self.vended(request) and b"requirements" not in request.body:
            reason = "Credential vending was requested for table t, but no credentials are available"
            return failure(400, "IllegalArgumentException", reason)
        return 200, table


class Lakekeeper(Service):
    """On a bucket whose policy wants its KMS key."""

    KMS_KEY = "arn:aws:kms:eu-west-1:123456789012:key/1"
    path = "/catalog"
    prefix = "0198a6f2-0000-7000-8000-000000000001"
    login_path = "/realms/lake/protocol/openid-connect/token"
    scope = "lakekeeper"
    is_permitted = True

    def settings(self):
        login = {"credential": "me:Zq7", "oauth2-server-uri": self.catalog.url + self.login_path}
        return login | {"warehouse": "prod", "scope": self.scope}

    def refuse_drop(self, purge):
        assert purge is not None, "this would purge"

    def missing_table(self, _):
        return failure(404, "NoSuchTableException", "Error getting tabular from catalog")

    def refuse_login(self, request):
        if not self.is_permitted and "/tables/" in request.path:
            return self.missing_table(None)
        return super().refuse_login(request)

    def refuse_file(self, request):
        encryption = [
            request.headers[f"x-amz-server-side-encryption{end}"] for end in ("", "-aws-kms-key-id")
        ]
        if request.method == "PUT" and encryption != ["aws:kms", self.KMS_KEY]:
            return store_failure(403, "AccessDenied", "explicit deny in a resource-based policy")

    def _serve_store(self, request):
        # The server behind has no KMS, so this goes on without those headers, and is signed anew.
        if request.method != "PUT" or self.refuse_file(request):
            return super()._serve_store(request)
        bucket, _, key = urllib.parse.unquote(request.path[1:]).partition("/")
        stored = self.rest.s3.client.put_object(Bucket=bucket, Key=key, Body=request.body)
        return 200, b"", {"ETag": stored["ETag"]}

    def show(self, request, table):
        config = self.place | {"s3.sse.type": "kms", "s3.sse.key": self.KMS_KEY}
        keys = [{"prefix": table["metadata"]["location"], "config": self.vended(request)}]
        return 200, table | {"config": config, "storage-credentials": keys}


class Databricks(Service):
    path = "/api/2.1/unity-catalog/iceberg-rest"
    prefix = "catalogs/main"
    login_path = "/oidc/v1/token"
    scope = "all-apis"
    lets_clients_delete = False

    def settings(self):
        login = {"credential": "me:Zq7", "oauth2-server-uri": self.catalog.url + self.login_path}
        return login | {"warehouse": "main", "scope": self.scope}

    def config(self):
        return super().config() | {
            "defaults": {"snapshot-loading-mode": "refs", "s3.delete-enabled": "false"}
        }

    def namespace_properties(self, name):
        return {"properties": {"owner": "me", "location": "not_used"}}

    def refuse_create(self, table):
        folder = f"s3://lake/unity/{uuid.uuid4()}"
        table["location"] = f"{folder}/_iceberg"
        table["properties"] |= {"write.data.path": folder, "gc.enabled": "false"}

    def refuse_file(self, request):
        if request.method == "DELETE":
            return store_failure(403, "AccessDenied", "Access Denied")

    def show(self, request, table):
        return 200, table | {"config": self.vended(request), "storage-credentials": []}


class R2(Service):
    path = "/account/bucket"
    prefix = "6f1d7c1e-0000-4000-8000-000000000001"

    def settings(self):
        return {"warehouse": "account_bucket", "token": TOKEN}

    def refuse_create(self, table):
        table.setdefault("location", f"s3://lake/__r2_data_catalog/{uuid.uuid4()}")
        if "/__r2_data_catalog/" not in table["location"]:
            return 400, {}

    def show(self, request, table):
        return 200, table | {"config": self.vended(request) | {"s3.region": "auto"}}


class BigLake(Service):
    """The reference catalog cannot write to GCS, so these files are on S3. Other tests have tables on GCS."""

    path = "/iceberg/v1/restcatalog"
    prefix = "projects/1234/catalogs/bucket"
    login_path = "/token"

    def settings(self):
        self.account = new_service_account(self.catalog.url + self.login_path)
        return self.own_keys | {
            "warehouse": "gs://bucket",
            "gcp.auth.credentials-json": json.dumps(self.account).replace("\\", "\\\\"),
            "header.x-goog-user-project": "my-project",
            "table-default.lakepipe.maintenance.max-snapshots": "300",
        }

    def log_in(self, form):
        claims = verified_claims(form["assertion"], self.account)
        return (
            form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
            and (claims["iss"], claims["aud"]) == (self.account["client_email"], self.account["token_uri"])
            and claims["scope"] == "https://www.googleapis.com/auth/cloud-platform"
            and time.time() < claims["exp"] <= claims["iat"] + 3600
        )

    def refuse_login(self, request):
        if request.headers["x-goog-user-project"] != "my-project":
            return 403, {
                "error": {
                    "code": 403,
                    "message": "a quota project is required",
                    "status": "PERMISSION_DENIED",
                }
            }
        return super().refuse_login(request)

    def refuse_file(self, request):
        return refuse_checksum_trailers(request)


SERVICES = [Glue, S3Tables, Nessie, Polaris, Lakekeeper, Databricks, R2, BigLake]
