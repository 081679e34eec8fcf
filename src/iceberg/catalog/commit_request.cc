#include "iceberg/catalog/commit_request.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace lakepipe::iceberg {
namespace {

void AddLayout(const TableMetadata& base, const TableUpdate& update, Json& requirements, Json& updates) {
  // Files are written for a schema, and a change of layout is planned against the present one.
  if (update.schema || update.snapshot || update.spec || update.sort_order)
    requirements.push_back({{"type", "assert-current-schema-id"}, {"current-schema-id", base.schema().id}});
  if (update.format_version)
    updates.push_back({{"action", "upgrade-format-version"}, {"format-version", *update.format_version}});
  if (update.schema) {
    requirements.push_back(
        {{"type", "assert-last-assigned-field-id"}, {"last-assigned-field-id", base.last_column_id()}});
    const bool is_new = !base.FindSchema(update.schema->id);
    if (is_new) {
      updates.push_back({{"action", "add-schema"},
                         {"schema", SchemaToJson(*update.schema)},
                         {"last-column-id", update.last_column_id}});
    }
    updates.push_back({{"action", "set-current-schema"}, {"schema-id", is_new ? -1 : update.schema->id}});
  }
  if (update.spec) {
    requirements.push_back({{"type", "assert-default-spec-id"}, {"default-spec-id", base.spec().id}});
    requirements.push_back({{"type", "assert-last-assigned-partition-id"},
                            {"last-assigned-partition-id", base.last_partition_id()}});
    const bool is_new = !std::ranges::contains(base.specs(), update.spec->id, &PartitionSpec::id);
    if (is_new) updates.push_back({{"action", "add-spec"}, {"spec", PartitionSpecToJson(*update.spec)}});
    updates.push_back({{"action", "set-default-spec"}, {"spec-id", is_new ? -1 : update.spec->id}});
  }
  if (const auto& order = update.sort_order) {
    const bool is_known = base.HasSortOrder(order->id);
    if (!is_known) updates.push_back({{"action", "add-sort-order"}, {"sort-order", SortOrderToJson(*order)}});
    updates.push_back({{"action", "set-default-sort-order"}, {"sort-order-id", is_known ? order->id : -1}});
  }
}

}  // namespace

Json CommitRequest(const TableMetadata& base, const TableUpdate& update) {
  Json requirements = Json::array({{{"type", "assert-table-uuid"}, {"uuid", base.uuid()}}});
  const auto require_reference = [&](const std::string& name, const Json& id) {
    requirements.push_back({{"type", "assert-ref-snapshot-id"}, {"ref", name}, {"snapshot-id", id}});
  };
  // No requirement can test a property, but positions change only together with main.
  if (!base.CurrentSnapshot()) require_reference("main", nullptr);
  auto references = base.references();
  for (const auto& [name, reference] : references) {
    if (name == "main" || !update.removed_snapshots.empty() || update.references.contains(name))
      require_reference(name, reference.snapshot_id);
  }
  Json updates = Json::array();
  AddLayout(base, base.Numbered(update), requirements, updates);
  const auto set_reference = [&](const std::string& name, const Reference& reference) {
    updates.emplace_back(ReferenceToJson(reference))
        .update({{"action", "set-snapshot-ref"}, {"ref-name", name}});
  };
  for (const auto& [name, reference] : update.references) {
    if (!references.contains(name)) require_reference(name, nullptr);
    set_reference(name, reference);
  }
  if (update.snapshot) {
    updates.push_back({{"action", "add-snapshot"}, {"snapshot", SnapshotToJson(*update.snapshot)}});
    references["main"].snapshot_id = update.snapshot->id;
    set_reference("main", references["main"]);
  }
  if (!update.removed_properties.empty()) {
    updates.push_back({{"action", "remove-properties"}, {"removals", update.removed_properties}});
  }
  for (const std::string& name : update.removed_references)
    updates.push_back({{"action", "remove-snapshot-ref"}, {"ref-name", name}});
  // Older servers take one snapshot an update.
  for (const int64_t id : update.removed_snapshots)
    updates.push_back({{"action", "remove-snapshots"}, {"snapshot-ids", Json::array({id})}});
  Properties changed = update.properties;
  std::erase_if(changed, [&](const auto& entry) {
    return base.properties().contains(entry.first) && base.Property(entry.first) == entry.second;
  });
  if (!changed.empty()) updates.push_back({{"action", "set-properties"}, {"updates", changed}});
  return {{"requirements", requirements}, {"updates", updates}};
}

}  // namespace lakepipe::iceberg
