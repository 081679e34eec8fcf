"""The two forms in which Confluent's registry gives a Protobuf schema, after its class ProtobufSchema."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf import text_format
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.type import date_pb2

# Where protoc finds google/type.
SITE = Path(date_pb2.__file__).parents[2]


def protoc(folder, *arguments):
    command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"-I{SITE}", *arguments]
    subprocess.run(command, cwd=folder, check=True)


def _features(options):
    if not options.HasField("features"):
        return []
    return [f"features = {{ {text_format.MessageToString(options.features, as_one_line=True)} }}"]


def _field(file, field):
    # A group loses its form, and becomes a field of its message's type.
    type = field.type_name or Field.Type.Name(field.type).removeprefix("TYPE_").lower()
    label = Field.Label.Name(field.label).removeprefix("LABEL_").lower()
    is_implied = file.syntax in ("proto3", "editions") or field.HasField("oneof_index")
    if label == "optional" and is_implied and not field.proto3_optional:
        label = ""
    options = _features(field.options)
    return f"{label} {type} {field.name} = {field.number}{f' [{options[0]}]' if options else ''};"


def _enum(enum):
    return [f"enum {enum.name} {{", *(f"{value.name} = {value.number};" for value in enum.value), "}"]


def _message(file, message):
    lines = [f"message {message.name} {{"]
    if message.options.map_entry:
        lines.append("option map_entry = true;")
    oneofs = {}
    for field in message.field:
        is_member = field.HasField("oneof_index") and not field.proto3_optional
        (oneofs.setdefault(field.oneof_index, []) if is_member else lines).append(_field(file, field))
    for index, members in oneofs.items():
        lines += [f"oneof {message.oneof_decl[index].name} {{", *members, "}"]
    return [*lines, *_types(file, message.nested_type, message.enum_type), "}"]


def _types(file, messages, enums):
    return [
        *(line for message in messages for line in _message(file, message)),
        *(line for enum in enums for line in _enum(enum)),
    ]


def printed(file):
    """What it stores of a descriptor: fields before oneofs before types, and a map's entries as a message."""
    lines = ['edition = "2023";' if file.syntax == "editions" else f'syntax = "{file.syntax or "proto2"}";']
    lines += [f"package {file.package};"] if file.package else []
    for index, name in enumerate(file.dependency):
        lines.append(f'import {"public " if index in file.public_dependency else ""}"{name}";')
    lines += [f"option {option};" for option in _features(file.options)]
    return "\n".join(lines + _types(file, file.message_type, file.enum_type))


def _move_entries(messages):
    """It puts the entries of `map<>` after the other types, and gives them a capital only if it finds a `_`."""
    for message in messages:
        _move_entries(message.nested_type)
        entries = {one.name: one for one in message.nested_type if one.options.map_entry}
        for field in message.field:
            if (entry := entries.get(field.type_name.rpartition(".")[2])) and "_" not in field.name:
                entry.name = field.type_name = f"{field.name}Entry"
        message.nested_type.sort(key=lambda one: one.options.map_entry)


def compiled(text):
    """Its descriptor of text with no references. Its own parser takes any custom option, so protoc sees none."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "default").write_text(re.sub(r"option \(.*?;", "", text))
        protoc(folder, "--descriptor_set_out=set", "default")
        [file] = FileDescriptorSet.FromString((Path(folder) / "set").read_bytes()).file
    _move_entries(file.message_type)
    return file
