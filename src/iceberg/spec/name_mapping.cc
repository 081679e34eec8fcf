#include "iceberg/spec/name_mapping.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace lakepipe::iceberg {
namespace {

constexpr int kDeepestJson = 400;

std::vector<NameMapping> FromJson(const Json& list) {
  std::vector<NameMapping> fields;
  for (const Json& json : list.get_ref<const Json::array_t&>()) {
    NameMapping& field = fields.emplace_back();
    field.names = json.at("names").get<Strings>();
    if (json.contains("field-id") && !json["field-id"].is_null()) field.id = json["field-id"];
    if (json.contains("fields") && !json["fields"].is_null()) field.children = FromJson(json["fields"]);
  }
  return fields;
}

Json ToJson(const std::vector<NameMapping>& fields) {
  Json list = Json::array();
  for (const NameMapping& field : fields) {
    Json& json = list.emplace_back(Json::object());
    json["names"] = field.names;
    if (field.id >= 0) json["field-id"] = field.id;
    if (!field.children.empty()) json["fields"] = ToJson(field.children);
  }
  return list;
}

std::string MappedName(TypeId parent, size_t index, const Field& field) {
  if (parent == TypeId::kList) return "element";
  if (parent == TypeId::kMap) return index == 0 ? "key" : "value";
  return field.name;
}

// A new field takes its name from any older one that had it, as in Iceberg's Java library.
void AddNewFields(NameMapping& mapping, TypeId type, const std::vector<Field>& fields) {
  for (size_t i = 0; i < fields.size(); ++i) {
    const Field& field = fields[i];
    if (!std::ranges::contains(mapping.children, field.id, &NameMapping::id)) {
      const std::string name = MappedName(type, i, field);
      for (NameMapping& older : mapping.children) std::erase(older.names, name);
      std::erase_if(mapping.children, [](const NameMapping& older) { return older.names.empty(); });
      mapping.children.push_back({field.id, {name}});
    }
    NameMapping& known = *std::ranges::find(mapping.children, field.id, &NameMapping::id);
    // After a renaming, files have either name.
    if (type == TypeId::kStruct && mapping.Child(field.name).names.empty()) known.names.push_back(field.name);
    AddNewFields(known, field.type, field.children);
  }
}

std::optional<NameMapping> MappingFor(const TableMetadata& table, const Schema& schema) try {
  if (!table.properties().contains(kNameMappingProperty)) return std::nullopt;
  const auto bounded = [](int depth, Json::parse_event_t, const Json&) { return depth < kDeepestJson; };
  NameMapping root{.children = FromJson(Json::parse(table.Property(kNameMappingProperty), bounded))};
  AddNewFields(root, TypeId::kStruct, schema.fields);
  return root;
} catch (const Json::exception&) {
  // Only a file that needs the mapping should fail.
  return std::nullopt;
}

}  // namespace

const NameMapping& NameMapping::Child(std::string_view name) const {
  static const NameMapping kUnknown;
  const auto found = std::ranges::find_if(
      children, [&](const NameMapping& child) { return std::ranges::contains(child.names, name); });
  return found == children.end() ? kUnknown : *found;
}

std::shared_ptr<const NameMapping> NameMappingOf(const TableMetadata& table) {
  auto mapping = MappingFor(table, table.schema());
  return mapping ? std::make_shared<const NameMapping>(*std::move(mapping)) : nullptr;
}

TableUpdate WithNewFieldsMapped(const TableMetadata& table, TableUpdate update) {
  if (!update.schema) return update;
  if (const auto mapping = MappingFor(table, *update.schema))
    update.properties[kNameMappingProperty] = ToJson(mapping->children).dump();
  return update;
}

}  // namespace lakepipe::iceberg
