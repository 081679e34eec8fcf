#include "iceberg/spec/schema.h"

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/enum_names.h"
#include "base/error.h"
#include "base/text.h"
#include "iceberg/spec/defaults.h"

namespace lakepipe::iceberg {
namespace {

using enum TypeId;

constexpr const char* kFieldIdKey = "PARQUET:field_id";
constexpr auto kPrimitiveNames = NamesOf<TypeId>({{kBoolean, "boolean"},
                                                  {kInt, "int"},
                                                  {kLong, "long"},
                                                  {kFloat, "float"},
                                                  {kDouble, "double"},
                                                  {kDate, "date"},
                                                  {kTimestamp, "timestamp"},
                                                  {kTimestampTz, "timestamptz"},
                                                  {kString, "string"},
                                                  {kBinary, "binary"},
                                                  {kUuid, "uuid"},
                                                  {kTime, "time"}});

Attributes OtherMembers(const Json& object, std::initializer_list<std::string_view> known) {
  Attributes others;
  for (const auto& [name, value] : object.items()) {
    if (!std::ranges::contains(known, name)) others[name] = value.dump();
  }
  return others;
}

Json WithMembers(Json object, const Attributes& others) {
  for (const auto& [name, text] : others) object[name] = Json::parse(text);
  return object;
}

Json FieldsToJson(const std::vector<Field>& fields);

Json TypeToJson(const Field& field) {
  switch (field.type) {
    case kDecimal: return fmt::format("decimal({}, {})", field.precision, field.scale);
    case kFixed: return fmt::format("fixed[{}]", field.precision);
    case kStruct:
      return WithMembers({{"type", "struct"}, {"fields", FieldsToJson(field.children)}},
                         field.type_attributes);
    case kList:
    case kMap: {
      Json json = {{"type", field.type == kList ? "list" : "map"}};
      for (const Field& child : field.children) {
        json[child.name] = TypeToJson(child);
        json[child.name + "-id"] = child.id;
        if (child.name != "key") json[child.name + "-required"] = child.required;
      }
      return WithMembers(json, field.type_attributes);
    }
    default: return kPrimitiveNames.Of(field.type);
  }
}

Json FieldsToJson(const std::vector<Field>& fields) {
  Json list = Json::array();
  for (const Field& field : fields) {
    list.push_back(WithMembers(
        {{"id", field.id}, {"name", field.name}, {"required", field.required}, {"type", TypeToJson(field)}},
        field.attributes));
    if (!field.doc.empty()) list.back()["doc"] = field.doc;
  }
  return list;
}

std::vector<Field> FieldsFromJson(const Json& list);

Field WithType(Field field, const Json& type) {
  const std::string name = type.is_string() ? type : type.at("type");
  const auto add_child = [&](const std::string& role) {
    field.children.push_back(WithType(
        {.id = type.at(role + "-id"), .name = role, .required = type.value(role + "-required", true)},
        type.at(role)));
  };
  if (type.is_object()) {
    field.type_attributes = OtherMembers(type, {"type", "fields", "element", "element-id", "element-required",
                                                "key", "key-id", "value", "value-id", "value-required"});
  }
  if (const auto primitive = kPrimitiveNames.Find(name)) {
    field.type = *primitive;
  } else if (name.starts_with("decimal(")) {
    const Strings numbers = SplitList(name.substr(8, name.size() - 9));
    field.type = kDecimal;
    field.precision = static_cast<int>(ParseInteger(numbers.at(0)).value());
    field.scale = static_cast<int>(ParseInteger(numbers.at(1)).value());
  } else if (name.starts_with("fixed[")) {
    field.type = kFixed;
    field.precision = static_cast<int>(ParseInteger(name.substr(6, name.size() - 7)).value());
  } else if (name == "struct") {
    field.type = kStruct;
    field.children = FieldsFromJson(type.at("fields"));
  } else if (name == "list") {
    field.type = kList;
    add_child("element");
  } else if (name == "map") {
    field.type = kMap;
    add_child("key");
    add_child("value");
  } else {
    throw Error(kUnsupported, "column {} has the Iceberg type {}, which is not supported", field.name, name);
  }
  if (std::ranges::contains(field.children, kUuid, &Field::type))
    throw Error(kUnsupported, "column {} has the Iceberg type uuid nested in it, which is not supported",
                field.name);
  return field;
}

std::vector<Field> FieldsFromJson(const Json& list) {
  std::vector<Field> fields;
  for (const Json& json : list) {
    fields.push_back(WithType({.id = json.at("id"),
                               .name = json.at("name"),
                               .required = json.at("required"),
                               .doc = json.value("doc", ""),
                               .attributes = OtherMembers(json, {"id", "name", "required", "doc", "type"})},
                              json.at("type")));
  }
  return fields;
}

arrow::FieldVector ToArrowFields(const std::vector<Field>& fields) {
  arrow::FieldVector converted;
  for (const Field& field : fields) converted.push_back(ToArrow(field));
  return converted;
}

std::shared_ptr<arrow::DataType> ToArrowType(const Field& field) {
  switch (field.type) {
    case kBoolean: return arrow::boolean();
    case kInt: return arrow::int32();
    case kLong: return arrow::int64();
    case kFloat: return arrow::float32();
    case kDouble: return arrow::float64();
    case kDate: return arrow::date32();
    case kTimestamp: return arrow::timestamp(arrow::TimeUnit::MICRO);
    case kTimestampTz: return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    case kString:
    case kTime:
    case kUuid: return arrow::utf8();
    case kFixed:
    case kBinary: return arrow::binary();
    case kDecimal: return arrow::decimal128(field.precision, field.scale);
    case kStruct: return arrow::struct_(ToArrowFields(field.children));
    case kList: return arrow::list(ToArrow(field.children[0]));
    case kMap: break;
  }
  return std::make_shared<arrow::MapType>(ToArrow(field.children[0]), ToArrow(field.children[1]));
}

template <typename T>
T FromLittleEndian(std::string_view bytes) {
  T value;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

template <typename T>
std::string LittleEndian(T value) {
  static_assert(std::endian::native == std::endian::little);
  return {std::bit_cast<std::array<char, sizeof value>>(value).data(), sizeof value};
}

}  // namespace

int AssignFieldIds(std::vector<Field>& fields, int last_id) {
  for (Field& field : fields) {
    if (field.id == 0) field.id = ++last_id;
  }
  for (Field& field : fields) last_id = AssignFieldIds(field.children, last_id);
  return last_id;
}

const Field* FindField(const std::vector<Field>& fields, int id, std::vector<int>& path) {
  for (size_t i = 0; i < fields.size(); ++i) {
    path.push_back(static_cast<int>(i));
    if (fields[i].id == id) return &fields[i];
    if (const Field* nested = FindField(fields[i].children, id, path)) return nested;
    path.pop_back();
  }
  return nullptr;
}

const Field* FindField(const std::vector<Field>& fields, int id) {
  std::vector<int> path;
  return FindField(fields, id, path);
}

Strings PathOfField(const std::vector<Field>& fields, int id) {
  std::vector<int> indexes;
  FindField(fields, id, indexes);
  Strings names;
  for (const std::vector<Field>* level = &fields; const int index : indexes) {
    names.push_back((*level)[index].name);
    level = &(*level)[index].children;
  }
  return names;
}

std::set<int> FieldIds(const std::vector<Field>& fields) {
  std::set<int> ids;
  for (const Field& field : fields) {
    ids.insert(field.id);
    ids.merge(FieldIds(field.children));
  }
  return ids;
}

bool CanPromote(const Field& from, const Field& to) {
  if (from.type != to.type)
    return (from.type == kInt && to.type == kLong) || (from.type == kFloat && to.type == kDouble);
  if (from.type == kDecimal) return from.scale == to.scale && from.precision <= to.precision;
  return from.precision == to.precision;
}

static bool CanHoldFields(const std::vector<Field>& fields, const std::vector<Field>& written) {
  const auto is_shown = [&](const Field& old) {
    const auto field = std::ranges::find(fields, old.id, &Field::id);
    return field != fields.end() && CanPromote(old, *field) && (old.required || !field->required) &&
           CanHoldFields(field->children, old.children);
  };
  const auto is_filled = [&](const Field& field) {
    return !field.required || field.attributes.contains(kInitialDefault) ||
           std::ranges::contains(written, field.id, &Field::id);
  };
  return std::ranges::all_of(written, is_shown) && std::ranges::all_of(fields, is_filled);
}

bool CanHold(const Schema& schema, const Schema& written) {
  return CanHoldFields(schema.fields, written.fields);
}

Json SchemaToJson(const Schema& schema) {
  Json json = {{"type", "struct"}, {"schema-id", schema.id}, {"fields", FieldsToJson(schema.fields)}};
  if (!schema.identifier_field_ids.empty()) json["identifier-field-ids"] = schema.identifier_field_ids;
  return WithMembers(json, schema.attributes);
}

Schema SchemaFromJson(const Json& json) {
  return {json.value("schema-id", 0), FieldsFromJson(json.at("fields")),
          json.value("identifier-field-ids", std::vector<int>()),
          OtherMembers(json, {"type", "schema-id", "fields", "identifier-field-ids"})};
}

std::shared_ptr<arrow::Field> ToArrow(const Field& field) {
  return arrow::field(field.name, ToArrowType(field), !field.required,
                      arrow::key_value_metadata({kFieldIdKey}, {std::to_string(field.id)}));
}

std::shared_ptr<arrow::Schema> ToArrow(const Schema& schema) {
  return arrow::schema(ToArrowFields(schema.fields));
}

int FieldIdOf(const arrow::Field& field) {
  if (!field.HasMetadata()) return -1;
  return static_cast<int>(ParseInteger(field.metadata()->Get(kFieldIdKey).ValueOr("")).value_or(-1));
}

bool IsNan(const Datum& value) {
  return std::holds_alternative<double>(value) && std::isnan(std::get<double>(value));
}

std::string EncodeDatum(TypeId type, const Datum& value) {
  switch (type) {
    case kBoolean: return LittleEndian(static_cast<int8_t>(std::get<int64_t>(value)));
    case kInt:
    case kDate: return LittleEndian(static_cast<int32_t>(std::get<int64_t>(value)));
    case kFloat: return LittleEndian(static_cast<float>(std::get<double>(value)));
    case kDouble: return LittleEndian(std::get<double>(value));
    case kDecimal: return EncodeDecimal(std::get<Int128>(value));
    case kString:
    case kFixed:
    case kUuid:
    case kBinary: return std::get<std::string>(value);
    default: return LittleEndian(std::get<int64_t>(value));
  }
}

Datum DecodeDatum(TypeId type, std::string_view bytes) {
  const bool is_narrow = bytes.size() == sizeof(int32_t);
  const bool is_wide = bytes.size() == sizeof(int64_t);
  switch (type) {
    case kString:
    case kUuid:
    case kFixed:
    case kBinary: return std::string(bytes);
    case kBoolean: return bytes.size() == 1 ? Datum(int64_t{bytes[0] != 0}) : Datum();
    case kDecimal: return bytes.empty() ? Datum() : Datum(DecodeDecimal(bytes));
    case kFloat:
    case kDouble:
      if (is_narrow) return double{FromLittleEndian<float>(bytes)};
      return is_wide ? Datum(FromLittleEndian<double>(bytes)) : Datum();
    case kInt:
    case kDate:
    case kLong:
      if (is_narrow) return int64_t{FromLittleEndian<int32_t>(bytes)};
      [[fallthrough]];
    default: return is_wide ? Datum(FromLittleEndian<int64_t>(bytes)) : Datum();
  }
}

std::string EncodeDecimal(Int128 unscaled, size_t width) {
  if (width == 0) {
    width = 1;
    for (Int128 rest = unscaled >> 7; rest != 0 && rest != -1; rest >>= 8) ++width;
  }
  std::string bytes = LittleEndian(unscaled).substr(0, width);
  std::ranges::reverse(bytes);
  return bytes;
}

}  // namespace lakepipe::iceberg
