// Columns for a JSON Schema. What it leaves open becomes a JSON column.

#include <nlohmann/json.hpp>

#include "base/limits.h"
#include "formats/registry/schema_readers.h"
#include "formats/values/value_types.h"

namespace lakepipe::formats {
namespace {

// Properties keep their order.
using Document = nlohmann::ordered_json;

constexpr int kDeepest = 32;

Document ParseSchema(const std::string& text) {
  return Document::parse(
      text, [](int depth, Document::parse_event_t, const Document&) { return depth < limits::kJsonDepth; });
}

class TypeFinder {
 public:
  explicit TypeFinder(const WriterSchema& schema) {
    for (const auto& [name, text] : schema.references) documents_[name] = ParseSchema(text);
  }

  ValueType Find(const Document& schema, const Document& root) {
    if (!schema.is_object() || std::ranges::contains(path_, &schema) || std::ssize(path_) > kDeepest ||
        ++types_ > 20 * limits::kColumns)
      return Plain(ScalarType::kJson);
    path_.push_back(&schema);
    ValueType type = Convert(schema, root);
    path_.pop_back();
    return type;
  }

 private:
  ValueType Referenced(const std::string& reference, const Document& root) {
    const size_t hash = std::min(reference.find('#'), reference.size());
    const Document& document = hash == 0 ? root : documents_[reference.substr(0, hash)];
    const Document::json_pointer pointer(reference.substr(std::min(hash + 1, reference.size())));
    return document.contains(pointer) ? Find(document[pointer], document) : Plain(ScalarType::kJson);
  }

  ValueType Convert(const Document& schema, const Document& root) {
    if (schema.contains("$ref")) return Referenced(schema["$ref"], root);
    for (const char* key : {"oneOf", "anyOf", "allOf"}) {
      if (!schema.contains(key) || schema.contains("properties")) continue;
      std::optional<ValueType> all;
      for (const Document& choice : schema[key]) {
        if (!choice.is_object() || choice.value("type", Document()) != "null")
          all ? Reconcile(*all, Find(choice, root)) : void(all = Find(choice, root));
      }
      return all.value_or(Plain(ScalarType::kJson));
    }
    std::vector<Document> names;
    for (const Document& name : schema.value("type", Document())) {
      if (name != "null") names.push_back(name);
    }
    const Document name = names.size() == 1 ? names[0] : Document();
    if (name == "boolean") return Plain(ScalarType::kBoolean);
    if (name == "integer") return Plain(ScalarType::kInteger, 64);
    if (name == "number") return Plain(ScalarType::kDouble);
    if (const Document format = schema.value("format", Document()); name == "string")
      return Plain(format == "date-time" ? ScalarType::kTimestamp
                   : format == "date"    ? ScalarType::kDate
                                         : ScalarType::kString);
    if (name == "array" && schema.contains("items")) return ArrayOf(Find(schema["items"], root));
    if (!schema.contains("properties") || schema["properties"].empty()) {
      const bool map = name == "object" && schema.value("additionalProperties", Document()).is_object();
      return map ? MapOf(Plain(ScalarType::kString), Find(schema["additionalProperties"], root))
                 : Plain(ScalarType::kJson);
    }
    ValueType fields{ValueType::kStruct};
    for (const auto& [key, property] : schema["properties"].items())
      AddSchemaField(fields, key, Find(property, root));
    return fields;
  }

  std::map<std::string, Document> documents_;
  std::vector<const Document*> path_;
  size_t types_ = 0;
};

}  // namespace

ValueType JsonSchemaType(const WriterSchema& schema) try {
  const Document root = ParseSchema(schema.text);
  const ValueType type = TypeFinder(schema).Find(root, root);
  return type.shape == ValueType::kStruct ? type : ValueType{ValueType::kStruct};
} catch (const Document::exception& error) {
  throw Error(kCorrupt, "the JSON Schema cannot be read: {}", error.what());
}

}  // namespace lakepipe::formats
