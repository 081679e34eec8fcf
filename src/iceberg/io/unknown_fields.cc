#include "iceberg/io/unknown_fields.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "avro/container.h"

namespace lakepipe::iceberg {
namespace {

// Dropped from the format, or older names of fields that we know.
bool IsObsolete(const Json& field) {
  constexpr std::array kIds = {105, 106, 107, 111};
  return std::ranges::contains(kIds, field.value("field-id", -1));
}

bool HasAvroField(const Json& record, const Json& field) {
  return std::ranges::any_of(record.at("fields"), [&](const Json& known) {
    return known.at("name") == field.at("name") || known.value("field-id", -1) == field.value("field-id", -2);
  });
}

}  // namespace

std::shared_ptr<const Json> UnknownSchemas(const Json& found, const Json& ours) {
  Json unknown = Json::array();
  for (Json field : found.at("fields")) {
    if (IsObsolete(field) || HasAvroField(ours, field)) continue;
    // Our own entries have no value for it.
    const Json& type = field.at("type");
    field["type"] = Json::array({"null", type.is_array() ? type.at(type[0] == "null" ? 1 : 0) : type});
    field["default"] = nullptr;
    unknown.push_back(std::move(field));
  }
  return unknown.empty() ? nullptr : std::make_shared<const Json>(std::move(unknown));
}

UnknownFields TakeUnknown(const std::shared_ptr<const Json>& schemas, const Json& record) {
  if (!schemas) return {};
  Json values = Json::object();
  for (const Json& field : *schemas) {
    const std::string name = field["name"];
    const int id = field.value("field-id", 0);
    values[name] = record.value(id >= avro::kFirstKeyedId ? std::to_string(id) : name, Json());
  }
  return {schemas, std::make_shared<const Json>(std::move(values))};
}

void AddUnknownSchemas(const UnknownFields& unknown, Json& schema) {
  if (!unknown.schemas) return;
  for (const Json& field : *unknown.schemas) {
    if (!HasAvroField(schema, field)) schema["fields"].push_back(field);
  }
}

void AddUnknownValues(const UnknownFields& unknown, Json& record) {
  if (unknown.values) record.update(*unknown.values);
}

}  // namespace lakepipe::iceberg
