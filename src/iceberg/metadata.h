#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "iceberg/partition.h"

namespace lakepipe::iceberg {

using Properties = std::map<std::string, std::string>;

struct Snapshot {
  int64_t id = 0;
  std::optional<int64_t> parent_id;
  int64_t sequence_number = 0;
  int64_t timestamp_ms = 0;
  std::string manifest_list;
  Properties summary;
};

struct TableDefinition {
  Schema schema;
  PartitionSpec spec;
  Properties properties;
  int last_column_id = 0;
};

// Changes that land together or not at all.
struct TableUpdate {
  std::optional<Snapshot> snapshot;  // Becomes the head of main.
  std::optional<Schema> schema;
  int last_column_id = 0;
  Properties properties;
};

// One immutable version of a table's metadata. What we do not model is carried over unchanged.
class TableMetadata {
 public:
  // Throws kCorrupt or kUnsupported.
  static TableMetadata Parse(std::string_view text);
  static TableMetadata Create(const TableDefinition& definition, const std::string& uuid,
                              const std::string& location);
  // `own_location` is this version's file, which enters the next version's log.
  TableMetadata Apply(const TableUpdate& update, const std::string& own_location) const;
  std::string Serialize() const;

  const std::string& uuid() const { return uuid_; }
  const std::string& location() const { return location_; }
  const Schema& schema() const { return definition_.schema; }
  const PartitionSpec& spec() const { return definition_.spec; }
  const Properties& properties() const { return definition_.properties; }
  int last_column_id() const { return definition_.last_column_id; }
  std::string Property(const std::string& key, std::string_view fallback = "") const;
  int64_t IntegerProperty(const std::string& key, int64_t fallback) const;
  std::string data_location() const { return Property("write.data.path", location_ + "/data"); }
  std::string metadata_location() const { return Property("write.metadata.path", location_ + "/metadata"); }

  int64_t last_sequence_number() const;
  int64_t last_updated_ms() const;
  std::vector<std::string> PreviousFiles() const;
  std::optional<Snapshot> CurrentSnapshot() const;
  // On any branch, or on none.
  bool HasSnapshotUpTo(int64_t sequence_number) const;
  // From the head of main towards the oldest retained ancestor, until `visit` returns false.
  void VisitAncestors(const std::function<bool(const Snapshot&)>& visit) const;

 private:
  explicit TableMetadata(Json document);

  std::shared_ptr<const Json> document_;
  std::string uuid_;
  std::string location_;
  TableDefinition definition_;
};

}  // namespace lakepipe::iceberg
