#include "iceberg/metadata.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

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

std::optional<int64_t> SnapshotIdAt(const Json& json, const char* key) {
  const auto found = json.find(key);
  if (found == json.end() || found->is_null() || found->get<int64_t>() == -1) return std::nullopt;
  return found->get<int64_t>();
}

Snapshot SnapshotFromJson(const Json& json) {
  return {json.at("snapshot-id"),
          SnapshotIdAt(json, "parent-snapshot-id"),
          json.value("sequence-number", int64_t{0}),
          json.at("timestamp-ms"),
          json.at("manifest-list"),
          json.value("summary", Properties())};
}

void AddSnapshot(Json& document, const Snapshot& snapshot) {
  Json json = {{"snapshot-id", snapshot.id},
               {"sequence-number", snapshot.sequence_number},
               {"timestamp-ms", snapshot.timestamp_ms},
               {"manifest-list", snapshot.manifest_list},
               {"summary", snapshot.summary},
               {"schema-id", document["current-schema-id"]}};
  if (snapshot.parent_id) json["parent-snapshot-id"] = *snapshot.parent_id;
  document["snapshots"].push_back(std::move(json));
  document["snapshot-log"].push_back({{"snapshot-id", snapshot.id}, {"timestamp-ms", snapshot.timestamp_ms}});
  document["current-snapshot-id"] = snapshot.id;
  document["last-sequence-number"] = snapshot.sequence_number;
  document["refs"]["main"]["snapshot-id"] = snapshot.id;
  document["refs"]["main"]["type"] = "branch";
}

void AddSchema(Json& document, Schema schema, int last_column_id) {
  const Json& current = FindById(document["schemas"], "schema-id", document["current-schema-id"]);
  for (const Json& known : document["schemas"])
    schema.id = std::max(schema.id, known.at("schema-id").get<int>() + 1);
  Json json = SchemaToJson(schema);
  if (current.contains("identifier-field-ids"))
    json["identifier-field-ids"] = current["identifier-field-ids"];
  document["schemas"].push_back(std::move(json));
  document["current-schema-id"] = schema.id;
  document["last-column-id"] = last_column_id;
}

}  // namespace

TableMetadata::TableMetadata(Json document) : document_(std::make_shared<const Json>(std::move(document))) {
  const Json& json = *document_;
  if (json.at("format-version") != 2) {
    throw Error(kUnsupported, "the table has Iceberg format version {}; only version 2 is supported",
                json.at("format-version").dump());
  }
  uuid_ = json.at("table-uuid");
  location_ = json.at("location");
  definition_ = {
      SchemaFromJson(FindById(json.at("schemas"), "schema-id", json.at("current-schema-id"))),
      PartitionSpecFromJson(FindById(json.at("partition-specs"), "spec-id", json.at("default-spec-id"))),
      json.value("properties", Properties()), json.at("last-column-id")};
}

TableMetadata TableMetadata::Parse(std::string_view text) try {
  return TableMetadata(Json::parse(text));
} catch (const Json::exception& error) {
  throw Error(kCorrupt, "the table's metadata cannot be read: {}", Excerpt(error.what(), 200));
}

TableMetadata TableMetadata::Create(const TableDefinition& definition, const std::string& uuid,
                                    const std::string& location) {
  const Json spec = {{"spec-id", definition.spec.id}, {"fields", PartitionFieldsToJson(definition.spec)}};
  const Json unsorted = {{"order-id", 0}, {"fields", Json::array()}};
  return TableMetadata(Json{
      {"format-version", 2},
      {"table-uuid", uuid},
      {"location", location},
      {"last-sequence-number", 0},
      {"last-updated-ms", NowMillis()},
      {"last-column-id", definition.last_column_id},
      {"schemas", Json::array({SchemaToJson(definition.schema)})},
      {"current-schema-id", definition.schema.id},
      {"partition-specs", Json::array({spec})},
      {"default-spec-id", definition.spec.id},
      {"last-partition-id", kFirstPartitionFieldId - 1 + definition.spec.fields.size()},
      {"sort-orders", Json::array({unsorted})},
      {"default-sort-order-id", 0},
      {"properties", definition.properties},
  });
}

TableMetadata TableMetadata::Apply(const TableUpdate& update, const std::string& own_location) const {
  Json next = *document_;
  for (const auto& [key, value] : update.properties) next["properties"][key] = value;
  if (update.schema) AddSchema(next, *update.schema, update.last_column_id);
  if (update.snapshot) AddSnapshot(next, *update.snapshot);
  // Readers refuse a log whose times step back.
  next["last-updated-ms"] =
      std::max(last_updated_ms(), update.snapshot ? update.snapshot->timestamp_ms : NowMillis());
  Json& log = next["metadata-log"];
  log.push_back({{"metadata-file", own_location}, {"timestamp-ms", last_updated_ms()}});
  const int64_t kept = std::max<int64_t>(1, IntegerProperty("write.metadata.previous-versions-max", 100));
  if (std::ssize(log) > kept) log.erase(log.begin(), log.end() - kept);
  return TableMetadata(std::move(next));
}

std::string TableMetadata::Serialize() const { return document_->dump(); }

std::string TableMetadata::Property(const std::string& key, std::string_view fallback) const {
  const auto found = properties().find(key);
  return found == properties().end() ? std::string(fallback) : found->second;
}

int64_t TableMetadata::IntegerProperty(const std::string& key, int64_t fallback) const {
  return ParseInteger(Property(key)).value_or(fallback);
}

int64_t TableMetadata::last_sequence_number() const { return document_->at("last-sequence-number"); }
int64_t TableMetadata::last_updated_ms() const { return document_->at("last-updated-ms"); }

std::vector<std::string> TableMetadata::PreviousFiles() const {
  std::vector<std::string> files;
  for (const Json& entry : ListAt(*document_, "metadata-log")) files.push_back(entry.at("metadata-file"));
  return files;
}

std::optional<Snapshot> TableMetadata::CurrentSnapshot() const {
  std::optional<Snapshot> head;
  VisitAncestors([&](const Snapshot& snapshot) {
    head = snapshot;
    return false;
  });
  return head;
}

bool TableMetadata::HasSnapshotUpTo(int64_t sequence_number) const {
  return std::ranges::any_of(ListAt(*document_, "snapshots"), [&](const Json& snapshot) {
    return snapshot.value("sequence-number", int64_t{0}) <= sequence_number;
  });
}

void TableMetadata::VisitAncestors(const std::function<bool(const Snapshot&)>& visit) const {
  const Json& snapshots = ListAt(*document_, "snapshots");
  std::optional<int64_t> wanted = SnapshotIdAt(*document_, "current-snapshot-id");
  // Parents usually come just before their children, so each search goes on backwards, round the list.
  size_t at = 0;
  for (size_t misses = 0, visited = 0; wanted && misses < snapshots.size() && visited < snapshots.size();
       ++misses) {
    at = (at == 0 ? snapshots.size() : at) - 1;
    if (snapshots[at].at("snapshot-id").get<int64_t>() != *wanted) continue;
    const Snapshot snapshot = SnapshotFromJson(snapshots[at]);
    if (!visit(snapshot)) return;
    wanted = snapshot.parent_id;
    misses = 0;
    ++visited;
  }
}

}  // namespace lakepipe::iceberg
