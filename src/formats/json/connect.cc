#include "formats/json/connect.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/names.h"
#include "base/text.h"
#include "formats/values/digits.h"
#include "formats/values/logical_types.h"
#include "formats/values/value_types.h"

namespace lakepipe::formats {
namespace {

constexpr int kDeepestSchema = 32;

// These take null for a node that is not there.
const JsonNode* Member(const JsonNode* object, std::string_view key) {
  if (object == nullptr || object->value.kind != JsonValue::kObject) return nullptr;
  for (const JsonNode* child = object->first_child(); child != object->next(); child = child->next()) {
    if (child->key == key) return child;
  }
  return nullptr;
}

std::string_view TextAt(const JsonNode* object, std::string_view key) {
  const JsonNode* member = Member(object, key);
  return member == nullptr ? "" : member->value.text;
}

std::vector<const JsonNode*> Children(const JsonNode* parent) {
  std::vector<const JsonNode*> children;
  if (parent == nullptr) return children;
  for (const JsonNode* child = parent->first_child(); child != parent->next(); child = child->next())
    children.push_back(child);
  return children;
}

std::optional<int> IntegerAt(const JsonNode* object, std::string_view key) {
  const auto number = ParseInteger(TextAt(object, key));
  return number && std::in_range<int>(*number) ? std::optional<int>(*number) : std::nullopt;
}

LogicalType LogicalOf(const JsonNode* schema) {
  LogicalType type = LogicalNamed(TextAt(schema, "name"));
  if (type.kind == LogicalType::kDecimal || type.kind == LogicalType::kBits)
    type.size = IntegerAt(Member(schema, "parameters"), type.kind == LogicalType::kBits ? "length" : "scale");
  return type;
}

std::optional<ValueType> TypeOf(const JsonNode* schema, int depth) {
  static const std::map<std::string_view, ValueType> kPlain = {
      {"boolean", Plain(ScalarType::kBoolean)},   {"int8", Plain(ScalarType::kInteger, 32)},
      {"int16", Plain(ScalarType::kInteger, 32)}, {"int32", Plain(ScalarType::kInteger, 32)},
      {"int64", Plain(ScalarType::kInteger, 64)}, {"float", Plain(ScalarType::kFloat)},
      {"double", Plain(ScalarType::kDouble)},     {"bytes", Plain(ScalarType::kBinary)},
      {"string", Plain(ScalarType::kString)}};
  if (auto column =
          ColumnFor(LogicalOf(schema), IntegerAt(Member(schema, "parameters"), "connect.decimal.precision")))
    return column;
  const std::string_view name = TextAt(schema, "type");
  if (const auto plain = kPlain.find(name); plain != kPlain.end()) return plain->second;
  if (depth >= kDeepestSchema) return Plain(ScalarType::kJson);
  if (name == "array") return TypeOf(Member(schema, "items"), depth + 1).transform(ArrayOf);
  if (name == "map") {
    const auto key = TypeOf(Member(schema, "keys"), depth + 1);
    const auto value = TypeOf(Member(schema, "values"), depth + 1);
    return key && value && key->shape == ValueType::kScalar ? MapOf(*key, *value) : Plain(ScalarType::kJson);
  }
  ValueType fields{ValueType::kStruct};
  for (const JsonNode* field : Children(Member(schema, "fields"))) {
    if (FieldNamed(fields, TextAt(field, "field")) == nullptr)
      AddField(fields, TextAt(field, "field"), TypeOf(field, depth + 1));
  }
  return UnlessEmpty(std::move(fields));
}

std::optional<std::string> SpellDecimal(std::string_view base64, std::optional<int> scale) {
  const auto bytes = FromBase64(base64);
  return bytes && scale ? DecimalText(*bytes, *scale) : std::nullopt;
}

std::optional<std::string> SpellBitsFor(const JsonNode& node, const LogicalType& type,
                                        const ScalarType& wanted) {
  const auto bytes = wanted.kind == ScalarType::kBinary ? std::nullopt : FromBase64(node.value.text);
  if (!bytes) return std::nullopt;
  return wanted.is_numeric() ? BitsAsNumber(*bytes) : JsonQuote(SpellBits(type, *bytes));
}

// Nothing if the value is best left as it is.
std::optional<std::string> Spell(const JsonNode& node, const JsonNode* schema, const ValueType* column) {
  const ScalarType wanted = column == nullptr ? ScalarType() : column->scalar;
  const bool is_string = node.value.kind == JsonValue::kString;
  switch (const LogicalType type = LogicalOf(schema); type.kind) {
    case LogicalType::kNone: {
      // The schema says that this decimal is text, and not base64. No base64 ends in a space.
      const bool is_doubted =
          wanted.logical.kind == LogicalType::kDecimalOrText && TextAt(schema, "type") == "string";
      return is_string && is_doubted ? std::optional(JsonQuote(std::string(node.value.text) + " "))
                                     : std::nullopt;
    }
    case LogicalType::kZoned: return std::nullopt;
    case LogicalType::kJson:
      if (!is_string || column == nullptr || wanted.kind != ScalarType::kJson ||
          wanted.logical.kind == type.kind)
        return std::nullopt;
      return AsJsonText(node.value.text);
    case LogicalType::kBits:
      return is_string && wanted.logical.kind != type.kind ? SpellBitsFor(node, type, wanted) : std::nullopt;
    case LogicalType::kDecimal:
      if (!is_string || wanted.kind == ScalarType::kBinary) return std::nullopt;
      return SpellDecimal(node.value.text, type.size);
    case LogicalType::kScaledDecimal:
      if (column != nullptr && column->shape == ValueType::kStruct) return std::nullopt;
      return SpellDecimal(TextAt(&node, "value"), IntegerAt(&node, "scale"));
    default: {
      const auto count = wanted.is_numeric() ? std::nullopt : ParseInteger(node.value.text);
      return count ? std::optional(JsonQuote(SpellCount(type, *count))) : std::nullopt;
    }
  }
}

const ValueType* PartOf(const ValueType* column, std::string_view key) {
  if (column == nullptr || column->shape == ValueType::kScalar) return nullptr;
  if (column->shape != ValueType::kStruct) return &column->children.back();
  const size_t place = PlaceIn(column->names, key);
  return place == column->names.size() ? nullptr : &column->children[place];
}

class PayloadWriter {
 public:
  std::string Take() { return std::move(out_); }

  void Write(const JsonNode& node, const JsonNode* schema, const ValueType* column) {
    const std::string_view type = TextAt(schema, "type");
    const JsonValue::Kind kind = node.value.kind;
    if (const auto spelt = Spell(node, schema, column)) {
      out_ += *spelt;
    } else if (type == "struct" && kind == JsonValue::kObject) {
      WriteStruct(node, schema, column);
    } else if (type == "map" && kind == JsonValue::kArray && column != nullptr &&
               column->shape == ValueType::kMap && std::ranges::all_of(Children(&node), IsPair)) {
      WritePairs(node, schema, *column);
    } else if ((type == "array" && kind == JsonValue::kArray) ||
               (type == "map" && kind == JsonValue::kObject)) {
      WriteItems(node, Member(schema, type == "map" ? "values" : "items"), column);
    } else {
      out_ += node.value.raw;
    }
  }

 private:
  static bool IsPair(const JsonNode* node) {
    return node->value.kind == JsonValue::kArray && Children(node).size() == 2 &&
           !node->first_child()->value.absent();
  }

  void Separate() { out_ += out_.back() == '{' || out_.back() == '[' ? "" : ","; }

  void WriteMember(std::string_view key, const JsonNode& value, const JsonNode* schema,
                   const ValueType* owner) {
    Separate();
    out_ += JsonQuote(key) + ":";
    Write(value, schema, PartOf(owner, key));
  }

  void WriteStruct(const JsonNode& object, const JsonNode* schema, const ValueType* column) {
    std::map<std::string_view, const JsonNode*> fields;
    for (const JsonNode* field : Children(Member(schema, "fields")))
      fields.emplace(TextAt(field, "field"), field);
    auto missing = fields;
    out_ += '{';
    for (const JsonNode* member : Children(&object)) {
      const auto field = fields.find(member->key);
      WriteMember(member->key, *member, field == fields.end() ? nullptr : field->second, column);
      missing.erase(member->key);
    }
    // A null that was sent stays one.
    for (const auto& [name, field] : missing) {
      if (const JsonNode* fallback = Member(field, "default")) WriteMember(name, *fallback, field, column);
    }
    out_ += '}';
  }

  void WriteItems(const JsonNode& parent, const JsonNode* item_schema, const ValueType* column) {
    const bool is_map = parent.value.kind == JsonValue::kObject;
    out_ += is_map ? '{' : '[';
    for (const JsonNode* item : Children(&parent)) {
      Separate();
      if (is_map) out_ += JsonQuote(item->key) + ":";
      Write(*item, item_schema, PartOf(column, item->key));
    }
    out_ += is_map ? '}' : ']';
  }

  // A map whose keys are not text comes as an array of pairs.
  void WritePairs(const JsonNode& pairs, const JsonNode* schema, const ValueType& column) {
    out_ += '{';
    for (const JsonNode* pair : Children(&pairs)) {
      const JsonNode& key = *pair->first_child();
      const std::string text =
          Spell(key, Member(schema, "keys"), column.children.data()).value_or(std::string(key.value.raw));
      Separate();
      out_ += (text.starts_with('"') ? text : JsonQuote(text)) + ":";
      Write(*key.next(), Member(schema, "values"), &column.children.back());
    }
    out_ += '}';
  }

  std::string out_;
};

}  // namespace

std::optional<ConnectEnvelope> ConnectEnvelope::Examine(const JsonNode& message) {
  const JsonNode* second = message.first_child()->next();
  if (second == message.next() || second->next() != message.next()) return std::nullopt;
  const JsonNode* schema = Member(&message, "schema");
  const JsonNode* payload = Member(&message, "payload");
  if (schema == nullptr || payload == nullptr) return std::nullopt;
  if (schema->value.kind != JsonValue::kNull && schema->value.kind != JsonValue::kObject) return std::nullopt;
  return ConnectEnvelope(*schema, *payload);
}

ValueType ConnectEnvelope::Columns() const {
  const auto type = TypeOf(schema_, 0);
  return type && type->shape == ValueType::kStruct ? *type : ValueType{ValueType::kStruct};
}

std::string ConnectEnvelope::Payload(const ValueType& columns) const {
  PayloadWriter writer;
  writer.Write(*payload_, schema_, &columns);
  return writer.Take();
}

bool DescribesEnvelope(const ValueType& columns) {
  const bool has_payload = PartOf(&columns, "payload") != nullptr;
  return has_payload && columns.names.size() == (PartOf(&columns, "schema") != nullptr ? 2 : 1);
}

}  // namespace lakepipe::formats
