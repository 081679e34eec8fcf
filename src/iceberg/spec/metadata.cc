#include "iceberg/spec/metadata.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "base/clock.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "iceberg/spec/table.h"

namespace lakepipe::iceberg {
namespace {

const Json& ListAt(const Json& document, const char* key) {
  static const Json kEmpty = Json::array();
  const auto found = document.find(key);
  return found == document.end() || found->is_null() ? kEmpty : *found;
}

const Json& FindById(const Json& list, const char* key, const Json& id) {
  for (const Json& item : list) {
    if (item.at(key) == id) return item;
  }
  throw Error(kCorrupt, "the table's metadata has no entry with {} {}", key, id.dump());
}

std::optional<int64_t> NumberAt(const Json& json, const char* key) {
  const auto found = json.find(key);
  if (found == json.end() || found->is_null() || found->get<int64_t>() == -1) return std::nullopt;
  return found->get<int64_t>();
}

void MoveMain(Json& document, int64_t snapshot_id, int64_t timestamp_ms) {
  document["snapshot-log"].push_back({{"snapshot-id", snapshot_id}, {"timestamp-ms", timestamp_ms}});
  document["current-snapshot-id"] = snapshot_id;
  document["refs"]["main"]["snapshot-id"] = snapshot_id;
  document["refs"]["main"]["type"] = "branch";
}

// The id of an entry that `is_same`, or else one that none has.
int IdAmong(const Json& list, const char* key, int least, const std::function<bool(const Json&)>& is_same) {
  for (const Json& entry : list) {
    if (is_same(entry)) return entry.at(key);
    least = std::max(least, entry.at(key).get<int>() + 1);
  }
  return least;
}

// Makes it the current one of its list.
void Adopt(Json& document, const char* list, const char* key, const char* current, const Json& entry) {
  const auto has_id = [&](const Json& known) { return known.at(key) == entry[key]; };
  if (std::ranges::none_of(ListAt(document, list), has_id)) document[list].push_back(entry);
  document[current] = entry[key];
}

void ApplyLayout(Json& document, const TableUpdate& update) {
  if (update.format_version) {
    document["format-version"] = *update.format_version;
    document.emplace("next-row-id", 0);
    if (!NumberAt(document, "current-snapshot-id")) document.erase("current-snapshot-id");
  }
  if (update.schema) {
    Adopt(document, "schemas", "schema-id", "current-schema-id", SchemaToJson(*update.schema));
    document["last-column-id"] = update.last_column_id;
  }
  if (update.spec) {
    Adopt(document, "partition-specs", "spec-id", "default-spec-id", PartitionSpecToJson(*update.spec));
    for (const PartitionField& field : update.spec->fields)
      document["last-partition-id"] = std::max(document.value("last-partition-id", 0), field.field_id);
  }
  if (update.sort_order)
    Adopt(document, "sort-orders", "order-id", "default-sort-order-id", SortOrderToJson(*update.sort_order));
}

void ForgetSnapshots(Json& document, const std::set<int64_t>& ids) {
  const auto is_gone = [&](const Json& entry) { return ids.contains(entry.at("snapshot-id")); };
  // A log with a hole would answer a time inside it with the wrong snapshot.
  if (document.contains("snapshot-log") && document["snapshot-log"].is_array()) {
    auto& log = document["snapshot-log"].get_ref<Json::array_t&>();
    log.erase(log.begin(), std::find_if(log.rbegin(), log.rend(), is_gone).base());
  }
  for (const char* key : {"statistics", "partition-statistics"}) {
    if (!ListAt(document, key).empty()) std::erase_if(document[key].get_ref<Json::array_t&>(), is_gone);
  }
}

[[noreturn]] void ThrowUnreadable(const Json::exception& error) {
  throw Error(kCorrupt, "the table's metadata cannot be read: {}", Excerpt(error.what(), 200));
}

}  // namespace

std::shared_ptr<const TableMetadata::StoredSnapshot> TableMetadata::Store(const Json& json) {
  Snapshot snapshot{json.at("snapshot-id"),
                    NumberAt(json, "parent-snapshot-id"),
                    json.value("sequence-number", SequenceNumber::kNone),
                    json.at("timestamp-ms"),
                    json.value("manifest-list", ""),
                    json.value("summary", Properties()),
                    NumberAt(json, "first-row-id"),
                    NumberAt(json, "added-rows").value_or(0),
                    NumberAt(json, "schema-id")};
  return std::make_shared<const StoredSnapshot>(std::move(snapshot), json.dump());
}

TableMetadata::TableMetadata(Json document, StoredSnapshots snapshots)
    : document_(std::make_shared<const Json>(std::move(document))), snapshots_(std::move(snapshots)) {
  const Json& json = *document_;
  uuid_ = json.at("table-uuid");
  location_ = json.at("location");
  while (location_.ends_with('/')) location_.pop_back();
  definition_ = {SchemaFromJson(FindById(json.at("schemas"), "schema-id", json.at("current-schema-id"))),
                 SpecWithId(json.at("default-spec-id")), json.value("properties", Properties()),
                 json.at("last-column-id"), json.at("format-version")};
  // As in Java. An object store would take two slashes for a folder without a name.
  for (auto& [key, value] : definition_.properties) {
    const bool is_folder = key == "write.data.path" || key == "write.metadata.path";
    while (is_folder && value.size() > 1 && value.ends_with('/')) value.pop_back();
  }
}

TableMetadata TableMetadata::FromJson(Json document) try {
  if (document.at("format-version") != 2 && document["format-version"] != 3) {
    throw Error(kUnsupported, "the table has Iceberg format version {}; only versions 2 and 3 are supported",
                document["format-version"].dump());
  }
  StoredSnapshots snapshots;
  for (const Json& snapshot : ListAt(document, "snapshots")) snapshots.push_back(Store(snapshot));
  document.erase("snapshots");
  return {std::move(document), std::move(snapshots)};
} catch (const Json::exception& error) {
  ThrowUnreadable(error);
}

TableMetadata TableMetadata::Parse(std::string_view text) try {
  return FromJson(Json::parse(text));
} catch (const Json::exception& error) {
  ThrowUnreadable(error);
}

TableMetadata TableMetadata::Create(const TableDefinition& definition, const std::string& uuid,
                                    const std::string& location) {
  Json document = {
      {"format-version", definition.format_version},
      {"table-uuid", uuid},
      {"location", location},
      {"last-sequence-number", 0},
      {"last-updated-ms", NowMillis()},
      {"last-column-id", definition.last_column_id},
      {"schemas", Json::array({SchemaToJson(definition.schema)})},
      {"current-schema-id", definition.schema.id},
      {"partition-specs", Json::array({PartitionSpecToJson(definition.spec)})},
      {"default-spec-id", definition.spec.id},
      {"last-partition-id", kFirstPartitionFieldId - 1 + definition.spec.fields.size()},
      {"sort-orders", Json::array({SortOrderToJson(definition.sort_order)})},
      {"default-sort-order-id", definition.sort_order.id},
      {"properties", definition.properties},
  };
  if (definition.format_version >= 3) document["next-row-id"] = 0;
  return FromJson(std::move(document));
}

TableMetadata TableMetadata::Apply(const TableUpdate& update, const std::string& own_location) const {
  Json next = *document_;
  for (const auto& [key, value] : update.properties) next["properties"][key] = value;
  for (const std::string& key : update.removed_properties) next["properties"].erase(key);
  ApplyLayout(next, Numbered(update));
  // Readers refuse a log whose times step back.
  const int64_t now_ms =
      std::max(last_updated_ms(), update.snapshot ? update.snapshot->timestamp_ms : NowMillis());
  StoredSnapshots snapshots = snapshots_;
  if (const auto& snapshot = update.snapshot) {
    snapshots.push_back(Store(SnapshotToJson(*snapshot)));
    MoveMain(next, snapshot->id, snapshot->timestamp_ms);
    next["last-sequence-number"] = snapshot->sequence_number;
    if (snapshot->first_row_id) next["next-row-id"] = *snapshot->first_row_id + snapshot->added_rows;
  }
  for (const auto& [name, reference] : update.references) {
    name == "main" ? MoveMain(next, reference.snapshot_id, now_ms)
                   : void(next["refs"][name] = ReferenceToJson(reference));
  }
  for (const std::string& name : update.removed_references) next["refs"].erase(name);
  if (const std::set<int64_t> removed(update.removed_snapshots.begin(), update.removed_snapshots.end());
      !removed.empty()) {
    std::erase_if(snapshots, [&](const auto& snapshot) { return removed.contains(snapshot->id); });
    ForgetSnapshots(next, removed);
  }
  next["last-updated-ms"] = now_ms;
  Json& log = next["metadata-log"];
  log.push_back({{"metadata-file", own_location}, {"timestamp-ms", last_updated_ms()}});
  const int64_t kept = std::max<int64_t>(1, IntegerProperty("write.metadata.previous-versions-max", 100));
  if (std::ssize(log) > kept) log.erase(log.begin(), log.end() - kept);
  return {std::move(next), std::move(snapshots)};
}

Table WithUpdate(Table table, const TableUpdate& update) {
  table.metadata = std::make_shared<const TableMetadata>(table.metadata->Apply(update, table.metadata_file));
  return table;
}

std::string TableMetadata::Serialize() const {
  std::string text = document_->dump();
  text.back() = ',';
  text += R"("snapshots":[)";
  for (const auto& snapshot : snapshots_)
    text.append(snapshot == snapshots_[0] ? "" : ",").append(snapshot->text);
  return text + "]}";
}

TableMetadata TableMetadata::AsOf(int64_t snapshot_id, bool keep_schema) const {
  Json past = *document_;
  past["current-snapshot-id"] = snapshot_id;
  if (const auto schema_id = FindSnapshot(snapshot_id)->schema_id; schema_id && !keep_schema)
    past["current-schema-id"] = *schema_id;
  return {std::move(past), snapshots_};
}

Json SnapshotToJson(const Snapshot& snapshot) {
  Json json = {{"snapshot-id", snapshot.id},
               {"sequence-number", snapshot.sequence_number},
               {"timestamp-ms", snapshot.timestamp_ms},
               {"manifest-list", snapshot.manifest_list},
               {"summary", snapshot.summary}};
  if (snapshot.schema_id) json["schema-id"] = *snapshot.schema_id;
  if (snapshot.parent_id) json["parent-snapshot-id"] = *snapshot.parent_id;
  if (snapshot.first_row_id)
    json.update({{"first-row-id", *snapshot.first_row_id}, {"added-rows", snapshot.added_rows}});
  return json;
}

Json ReferenceToJson(const Reference& reference) {
  Json json = {{"snapshot-id", reference.snapshot_id}, {"type", reference.is_branch ? "branch" : "tag"}};
  if (reference.min_snapshots) json["min-snapshots-to-keep"] = *reference.min_snapshots;
  if (reference.max_snapshot_age_ms) json["max-snapshot-age-ms"] = *reference.max_snapshot_age_ms;
  if (reference.max_age_ms) json["max-ref-age-ms"] = *reference.max_age_ms;
  return json;
}

// A REST catalog numbers them in this way, whatever it is sent.
TableUpdate TableMetadata::Numbered(TableUpdate update) const {
  const auto has_fields = [](const Json& wanted) {
    return [fields = wanted["fields"]](const Json& known) { return known.at("fields") == fields; };
  };
  if (auto& wanted = update.schema) {
    wanted->id = IdAmong(document_->at("schemas"), "schema-id", 0, [&](const Json& json) {
      try {
        const Schema known = SchemaFromJson(json);
        return known.fields == wanted->fields && known.identifier_field_ids == wanted->identifier_field_ids;
      } catch (const Error&) {
        return false;  // It has a type that we lack.
      }
    });
  }
  if (auto& wanted = update.spec)
    wanted->id =
        IdAmong(document_->at("partition-specs"), "spec-id", 0, has_fields(PartitionSpecToJson(*wanted)));
  if (auto& wanted = update.sort_order) {
    wanted->id = wanted->fields.empty() ? 0
                                        : IdAmong(ListAt(*document_, "sort-orders"), "order-id", 1,
                                                  has_fields(SortOrderToJson(*wanted)));
  }
  return update;
}

TableDefinition TableMetadata::definition() const {
  TableDefinition definition = definition_;
  definition.sort_order = sort_order();
  return definition;
}

TableUpdate TableMetadata::UpdateTo(const TableDefinition& wanted) const {
  TableUpdate update{.last_column_id = wanted.last_column_id};
  if (wanted.schema.fields != schema().fields ||
      wanted.schema.identifier_field_ids != schema().identifier_field_ids)
    update.schema = wanted.schema;
  if (wanted.spec.fields != spec().fields) update.spec = wanted.spec;
  if (wanted.sort_order.fields != sort_order().fields) update.sort_order = wanted.sort_order;
  if (wanted.format_version != format_version()) update.format_version = wanted.format_version;
  std::ranges::set_difference(wanted.properties, properties(),
                              std::inserter(update.properties, update.properties.end()));
  for (const auto& [key, value] : properties()) {
    if (!wanted.properties.contains(key)) update.removed_properties.push_back(key);
  }
  return update;
}

int64_t TableMetadata::next_row_id() const { return NumberAt(*document_, "next-row-id").value_or(0); }

int TableMetadata::last_partition_id() const {
  return document_->value("last-partition-id", kFirstPartitionFieldId - 1);
}

std::optional<Schema> TableMetadata::FindSchema(int schema_id) const {
  for (const Json& json : document_->at("schemas")) {
    if (json.at("schema-id") == schema_id) return SchemaFromJson(json);
  }
  return std::nullopt;
}

bool TableMetadata::HasSortOrder(int order_id) const {
  return std::ranges::any_of(ListAt(*document_, "sort-orders"),
                             [&](const Json& order) { return order.at("order-id") == order_id; });
}

SortOrder TableMetadata::sort_order() const {
  const int id = document_->value("default-sort-order-id", 0);
  return id == 0 ? SortOrder() : SortOrderFromJson(FindById(document_->at("sort-orders"), "order-id", id));
}

std::string TableMetadata::NewFileName() const { return fmt::format("lp{:.8}-{}", uuid_, NewUuid()); }

bool TableMetadata::IsOurFile(std::string_view name) const {
  return name.contains(fmt::format("lp{:.8}-", uuid_));
}

Schema TableMetadata::SchemaWith(const std::vector<int>& field_ids) const {
  const auto has_all = [&](const Schema& one) {
    return std::ranges::all_of(field_ids, [&](int id) { return FindField(one.fields, id) != nullptr; });
  };
  if (has_all(schema())) return schema();
  for (const Json& json : document_->at("schemas") | std::views::reverse) {
    if (Schema older = SchemaFromJson(json); has_all(older)) return older;
  }
  throw Error(kCorrupt, "no schema of the table has the fields that its files refer to");
}

PartitionSpec TableMetadata::SpecWithId(int spec_id) const {
  return PartitionSpecFromJson(FindById(document_->at("partition-specs"), "spec-id", spec_id));
}

std::vector<PartitionSpec> TableMetadata::specs() const {
  std::vector<PartitionSpec> all;
  for (const Json& json : document_->at("partition-specs")) all.push_back(PartitionSpecFromJson(json));
  return all;
}

Partitioner TableMetadata::PartitionerOf(int spec_id) const {
  const PartitionSpec wanted = SpecWithId(spec_id);
  std::vector<int> sources;
  for (const PartitionField& field : wanted.fields) sources.push_back(field.source_id);
  return {SchemaWith(sources), wanted};
}

std::string TableMetadata::Property(const std::string& key, std::string_view fallback) const {
  const auto found = properties().find(key);
  return found == properties().end() ? std::string(fallback) : found->second;
}

int64_t TableMetadata::IntegerProperty(const std::string& key, int64_t fallback) const {
  return ParseInteger(Property(key)).value_or(fallback);
}

SequenceNumber TableMetadata::last_sequence_number() const { return document_->at("last-sequence-number"); }
int64_t TableMetadata::last_updated_ms() const { return document_->at("last-updated-ms"); }

std::vector<std::string> TableMetadata::PreviousFiles() const {
  std::vector<std::string> files;
  for (const Json& entry : ListAt(*document_, "metadata-log")) files.push_back(entry.at("metadata-file"));
  return files;
}

std::optional<Snapshot> TableMetadata::CurrentSnapshot() const {
  const auto id = NumberAt(*document_, "current-snapshot-id");
  if (!id) return std::nullopt;
  if (const Snapshot* head = FindSnapshot(*id)) return *head;
  throw Error(kCorrupt, "the table's current snapshot {} is not in its metadata", *id);
}

const Snapshot* TableMetadata::FindSnapshot(int64_t id) const {
  const auto found = std::find_if(snapshots_.rbegin(), snapshots_.rend(),
                                  [&](const auto& snapshot) { return snapshot->id == id; });
  return found == snapshots_.rend() ? nullptr : found->get();
}

std::vector<const Snapshot*> TableMetadata::snapshots() const {
  std::vector<const Snapshot*> all;
  for (const auto& snapshot : snapshots_) all.push_back(snapshot.get());
  return all;
}

std::map<std::string, Reference> TableMetadata::references() const {
  std::map<std::string, Reference> found;
  for (const auto& [name, json] : ListAt(*document_, "refs").items()) {
    found[name] = {json.at("snapshot-id"), json.at("type") == "branch",
                   NumberAt(json, "min-snapshots-to-keep"), NumberAt(json, "max-snapshot-age-ms"),
                   NumberAt(json, "max-ref-age-ms")};
  }
  if (const auto head = NumberAt(*document_, "current-snapshot-id")) found.try_emplace("main", *head);
  return found;
}

std::optional<int64_t> TableMetadata::SnapshotIdAt(int64_t timestamp_ms) const {
  std::optional<int64_t> id;
  for (const Json& entry : ListAt(*document_, "snapshot-log")) {
    if (entry.at("timestamp-ms") <= timestamp_ms) id = entry.at("snapshot-id");
  }
  return id;
}

bool TableMetadata::HasSnapshotUpTo(SequenceNumber sequence_number) const {
  return std::ranges::any_of(
      snapshots_, [&](const auto& snapshot) { return snapshot->sequence_number <= sequence_number; });
}

void TableMetadata::VisitAncestors(const std::function<bool(const Snapshot&)>& visit) const {
  std::optional<int64_t> wanted = NumberAt(*document_, "current-snapshot-id");
  // Parents usually come just before their children, so each search goes on backwards, round the list.
  size_t at = 0;
  for (size_t misses = 0, visited = 0; wanted && misses < snapshots_.size() && visited < snapshots_.size();
       ++misses) {
    at = (at == 0 ? snapshots_.size() : at) - 1;
    if (snapshots_[at]->id != *wanted) continue;
    if (!visit(*snapshots_[at])) return;
    wanted = snapshots_[at]->parent_id;
    misses = 0;
    ++visited;
  }
}

}  // namespace lakepipe::iceberg
