"""The routes of a schema registry that Confluent's serializers and lakepipe use."""

import json
import urllib.parse
import uuid

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from harness.http_stub import Stub


class Registry(Stub):
    def __init__(self):
        super().__init__(self.route)
        self.schemas = []
        self.subjects = {}
        self.client = SchemaRegistryClient({"url": self.url})
        self.option = f"schema_registry.endpoint = '{self.url}'"

    def register(self, subject, schema):
        schema = {key: schema[key] for key in ("schema", "schemaType", "references") if schema.get(key)}
        if schema not in self.schemas:
            self.schemas.append(schema)
        id = self.schemas.index(schema) + 1
        versions = self.subjects.setdefault(subject, [])
        versions += [] if id in versions else [id]
        return self.version(subject, versions.index(id) + 1)

    def version(self, subject, number):
        id = self.subjects[subject][number - 1]
        return self.schemas[id - 1] | {
            "subject": subject,
            "version": number,
            "id": id,
            "guid": str(uuid.UUID(int=id)),
        }

    def route(self, request):
        try:
            match (
                request.method,
                [urllib.parse.unquote(part) for part in request.path.split("?")[0].split("/")[1:]],
            ):
                case "POST", ["subjects", subject, *_]:
                    return 200, self.register(subject, json.loads(request.body))
                case "GET", ["schemas", kind, id]:
                    return 200, self.schemas[(int(id) if kind == "ids" else uuid.UUID(id).int) - 1]
                case "GET", ["subjects", subject, "versions", number]:
                    return 200, self.version(
                        subject, len(self.subjects[subject]) if number == "latest" else int(number)
                    )
        except LookupError:
            return 404, {"error_code": 40403, "message": "not found"}
        return 404, {"error_code": 404, "message": "no such route"}

    def avro(self, topic, fields, records):
        """Serializes records of a schema with these fields."""
        schema = {
            "type": "record",
            "name": "event",
            "fields": [{"name": name, "type": type} for name, type in fields.items()],
        }
        serialize = AvroSerializer(self.client, json.dumps(schema))
        return [serialize(record, context(topic)) for record in records]


def context(topic, headers=None):
    return SerializationContext(topic, MessageField.VALUE, headers)
