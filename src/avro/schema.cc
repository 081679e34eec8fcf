#include "avro/schema.h"

#include <nlohmann/json.hpp>

#include "base/enum_names.h"
#include "base/limits.h"
#include "base/text.h"

namespace lakepipe::avro {
namespace {

constexpr auto kKinds = NamesOf<Node::Kind>({{Node::kNull, "null"},
                                             {Node::kBoolean, "boolean"},
                                             {Node::kInt, "int"},
                                             {Node::kLong, "long"},
                                             {Node::kFloat, "float"},
                                             {Node::kDouble, "double"},
                                             {Node::kBytes, "bytes"},
                                             {Node::kString, "string"},
                                             {Node::kFixed, "fixed"},
                                             {Node::kEnum, "enum"},
                                             {Node::kRecord, "record"},
                                             {Node::kArray, "array"},
                                             {Node::kMap, "map"}});

Strings AliasesOf(const Json& named) {
  Strings aliases;
  for (const Json& alias : named.value("aliases", Json())) {
    if (alias.is_string()) aliases.push_back(alias);
  }
  return aliases;
}

}  // namespace

void RequireDepth(int depth) {
  if (depth > limits::kAvroDepth) throw Error(kCorrupt, "Avro data nests deeper than {}", limits::kAvroDepth);
}

const Node& Schema::Parse(const std::string& text) try {
  const auto bounded = [](int depth, Json::parse_event_t, const Json&) {
    RequireDepth(depth / 4);
    return true;
  };
  return Compile(Json::parse(text, bounded), "", 0);
} catch (const Json::exception& error) {
  throw Error(kCorrupt, "an Avro schema cannot be read: {}", Excerpt(error.what(), 200));
}

std::string_view NameOf(Node::Kind kind) { return kind == Node::kUnion ? "union" : kKinds.Of(kind); }

const Node& Schema::Compile(const Json& json, const std::string& name_space, int depth) {
  RequireDepth(depth);
  if (json.is_array()) {
    Node& node = nodes_.emplace_back(Node::kUnion);
    for (const Json& branch : json) node.children.push_back(&Compile(branch, name_space, depth + 1));
    return node;
  }
  if (json.is_object() && !json.at("type").is_string()) return Compile(json["type"], name_space, depth + 1);
  const std::string type = json.is_object() ? json["type"] : json;
  const auto kind = kKinds.Find(type == "error" ? "record" : type);
  if (!kind) {
    for (const std::string& name : {name_space + "." + type, type, "." + type}) {
      if (named_.contains(name)) return *named_[name];
    }
    throw Error(kCorrupt, "unknown Avro type {}", Excerpt(type));
  }

  Node& node = nodes_.emplace_back(*kind);
  if (json.is_string() && !node.is_named() && !node.is_nested()) return node;
  node.logical_type = json.value("logicalType", "");
  node.connect_name = json.value("connect.name", "");
  for (const Json parameters = json.value("connect.parameters", Json::object());
       const auto& [name, value] : parameters.items()) {
    if (value.is_string()) node.connect_parameters[name] = value;
  }
  if (node.logical_type == "decimal") {
    node.precision = json.value("precision", 0);
    node.scale = json.value("scale", 0);
  }
  std::string inner = name_space;
  if (node.is_named()) {
    std::string name = json.at("name");
    if (!name.contains('.'))
      name =
          (json.contains("namespace") && json["namespace"].is_string() ? json["namespace"].get<std::string>()
                                                                       : name_space) +
          "." + name;
    inner = name.substr(0, name.rfind('.'));
    named_[name] = &node;
    node.full_name = name;
    node.aliases = AliasesOf(json);
  }
  if (node.kind == Node::kFixed) node.size = json.at("size");
  if (node.kind == Node::kEnum) node.names = json.at("symbols");
  if (node.is_collection())
    node.children = {&Compile(json.at(node.kind == Node::kArray ? "items" : "values"), inner, depth + 1)};
  for (const Json& field : node.kind == Node::kRecord ? json.at("fields") : Json::array()) {
    node.names.push_back(field.at("name"));
    node.field_aliases.push_back(AliasesOf(field));
    node.field_ids.push_back(field.value("field-id", -1));
    node.children.push_back(&Compile(field.at("type"), inner, depth + 1));
  }
  return node;
}

void Input::Skip(const Node& type, int depth) {
  RequireDepth(depth);
  switch (type.kind) {
    case Node::kNull: break;
    case Node::kBoolean: Take(1); break;
    case Node::kFloat: Take(sizeof(float)); break;
    case Node::kDouble: Take(sizeof(double)); break;
    case Node::kFixed: Take(type.size); break;
    case Node::kBytes:
    case Node::kString: Bytes(); break;
    case Node::kUnion: Skip(*type.children[Index(type.children.size())], depth + 1); break;
    case Node::kRecord:
      for (const Node* field : type.children) Skip(*field, depth + 1);
      break;
    case Node::kArray:
    case Node::kMap:
      Blocks([&] {
        if (type.kind == Node::kMap) Bytes();
        Skip(*type.children[0], depth + 1);
      });
      break;
    default: Long();
  }
}

}  // namespace lakepipe::avro
