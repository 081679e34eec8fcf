"""The routes of Confluent's schema registry that its serializers and lakepipe use, after its source."""

import base64
import binascii
import collections
import json
import re
import urllib.parse
import uuid

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from harness import proto_text
from harness.http_stub import Stub

NO_ROUTE = 404, {"error_code": 404, "message": "HTTP 404 Not Found"}


class Missing(Exception):
    pass


def context_of(subject):
    """`:.name:` for a subject that starts so, and nothing for the default context."""
    return "".join(re.findall(r"^:\.[^:]+:", subject))


class Registry(Stub):
    def __init__(self):
        super().__init__(self.route)
        self.has_guids = True  # Since version 8.
        self.schemas = collections.defaultdict(list, {"": []})  # By context. An id is a place there, from 1.
        self.subjects = {}  # The id of each version.
        self._descriptors = {}  # By the text that each was stored as.
        self._guids = {}
        self.client = SchemaRegistryClient({"url": self.url})
        self.option = f"schema_registry.endpoint = '{self.url}'"

    def _stored(self, posted):
        schema = {key: posted[key] for key in ("schema", "schemaType", "references") if posted.get(key)}
        if schema.get("schemaType") != "PROTOBUF":
            return schema
        try:
            file = FileDescriptorProto.FromString(base64.b64decode(schema["schema"], validate=True))
        except binascii.Error:
            return schema
        text = proto_text.printed(file)
        self._descriptors[text] = file
        return schema | {"schema": text}

    def register(self, subject, posted):
        schema, known = self._stored(posted), self.schemas[context_of(subject)]
        if schema not in known:
            known.append(schema)
        id = known.index(schema) + 1
        versions = self.subjects.setdefault(subject, [])
        versions += [] if id in versions else [id]
        return self._version(subject, versions.index(id) + 1)

    def _version(self, subject, number):
        id = self.subjects[subject][number - 1]
        schema = self.schemas[context_of(subject)][id - 1]
        found = schema | {"subject": subject, "version": number, "id": id}
        if self.has_guids:
            found["guid"] = str(uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(schema)))
            self._guids.setdefault(found["guid"], found)
        return found

    def _spellings(self, subject):
        """A subject that names no context is looked for in each, the default first."""
        names = [subject] if context_of(subject) else [name + subject for name in self.schemas]
        return [name for name in names if name in self.subjects]

    def _by_version(self, subject, number):
        for name in self._spellings(subject):
            count = len(self.subjects[name])
            if number in ("latest", "-1") or int(number) <= count:
                return self._version(name, count if number in ("latest", "-1") else int(number))
        raise Missing(40402 if self._spellings(subject) else 40401)

    def _by_id(self, id, subject):
        """Without a subject that has the id, it is the default context's."""
        others = [name for name in self.subjects if context_of(name) == context_of(subject)]
        for name in [*self._spellings(subject), *others]:
            if id in self.subjects[name]:
                found = self._version(name, self.subjects[name].index(id) + 1)
                hidden = ("id",) if subject and self.has_guids else ("id", "subject", "version")
                return {key: value for key, value in found.items() if key not in hidden}
        raise Missing(40403)

    def _by_guid(self, guid):
        if guid not in self._guids:
            raise Missing(40403)
        return {key: value for key, value in self._guids[guid].items() if key != "id"}

    def _formatted(self, found, format):
        if format != "serialized" or found.get("schemaType") != "PROTOBUF":
            return found
        file = self._descriptors.get(found["schema"]) or proto_text.compiled(found["schema"])
        file.name = "default"
        return found | {"schema": base64.b64encode(file.SerializeToString()).decode()}

    def route(self, request):
        url = urllib.parse.urlsplit(request.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        parts, prefix = [urllib.parse.unquote(part) for part in url.path.split("/")[1:]], ""
        if parts[0] == "contexts":
            parts, prefix = parts[2:], f":{parts[1]}:"

        def qualified(subject):
            return subject if context_of(subject) else prefix + subject

        try:
            match request.method, parts:
                case "POST", ["subjects", subject, *_]:
                    found = self.register(qualified(subject), json.loads(request.body))
                case "GET", ["schemas", "ids", id]:
                    found = self._by_id(int(id), qualified(query.get("subject", "")))
                case "GET", ["schemas", "guids", guid] if self.has_guids:
                    found = self._by_guid(guid)
                case "GET", ["subjects", subject, "versions", number]:
                    found = self._by_version(qualified(subject), number)
                case _:
                    return NO_ROUTE
        except Missing as missing:
            return 404, {"error_code": missing.args[0], "message": "not found"}
        return 200, self._formatted(found, query.get("format"))

    def client_in(self, context):
        return SchemaRegistryClient({"url": f"{self.url}/contexts/{context}"})

    def avro(self, topic, fields, records, client=None):
        """Serializes records of a schema with these fields."""
        schema = {
            "type": "record",
            "name": "event",
            "fields": [{"name": name, "type": type} for name, type in fields.items()],
        }
        serialize = AvroSerializer(client or self.client, json.dumps(schema))
        return [serialize(record, context(topic)) for record in records]


def context(topic, headers=None):
    return SerializationContext(topic, MessageField.VALUE, headers)
