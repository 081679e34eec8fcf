#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "iceberg/spec/partition.h"
#include "iceberg/spec/sequence_number.h"

namespace lakepipe::iceberg {

using Properties = std::map<std::string, std::string>;

struct Snapshot {
  int64_t id = 0;
  std::optional<int64_t> parent_id;
  SequenceNumber sequence_number = SequenceNumber::kNone;
  int64_t timestamp_ms = 0;
  std::string manifest_list;
  Properties summary;
  // The row ids that it took, from format version 3 on.
  std::optional<int64_t> first_row_id;
  int64_t added_rows = 0;
  std::optional<int> schema_id;
};

// A branch or a tag, with the retention that it sets for itself.
struct Reference {
  int64_t snapshot_id = 0;
  bool is_branch = true;
  std::optional<int64_t> min_snapshots;
  std::optional<int64_t> max_snapshot_age_ms;
  std::optional<int64_t> max_age_ms;
};

struct TableDefinition {
  Schema schema;
  PartitionSpec spec;
  Properties properties;
  int last_column_id = 0;
  int format_version = 2;
  SortOrder sort_order;
};

// Changes that land together or not at all.
struct TableUpdate {
  std::optional<Snapshot> snapshot;  // Becomes the head of main.
  std::optional<Schema> schema;
  int last_column_id = 0;
  Properties properties;
  std::vector<int64_t> removed_snapshots;
  std::vector<std::string> removed_references;
  std::optional<PartitionSpec> spec;
  std::optional<SortOrder> sort_order;
  std::optional<int> format_version;
  std::map<std::string, Reference> references;  // Setting main rolls the table back.
  std::vector<std::string> removed_properties;
};

// One immutable version of a table's metadata. What we do not model is carried over unchanged.
class TableMetadata {
 public:
  // Throws kCorrupt or kUnsupported.
  static TableMetadata Parse(std::string_view text);
  static TableMetadata FromJson(Json document);
  static TableMetadata Create(const TableDefinition& definition, const std::string& uuid,
                              const std::string& location);
  // `own_location` is this version's file, which enters the next version's log.
  TableMetadata Apply(const TableUpdate& update, const std::string& own_location) const;
  std::string Serialize() const;
  // The table as it was at that snapshot, with the schema of that time unless it is a branch's.
  TableMetadata AsOf(int64_t snapshot_id, bool keep_schema) const;

  // Gives the update's schema, spec and sort order the ids of equal ones that the table has, or new ids.
  TableUpdate Numbered(TableUpdate update) const;

  const std::string& uuid() const { return uuid_; }
  int format_version() const { return definition_.format_version; }
  bool has_row_lineage() const { return format_version() >= 3; }
  int64_t next_row_id() const;
  int last_partition_id() const;
  const std::string& location() const { return location_; }
  TableDefinition definition() const;
  // What makes it that. Properties that `wanted` lacks are removed.
  TableUpdate UpdateTo(const TableDefinition& wanted) const;
  const Schema& schema() const { return definition_.schema; }
  const PartitionSpec& spec() const { return definition_.spec; }
  const Properties& properties() const { return definition_.properties; }
  int last_column_id() const { return definition_.last_column_id; }
  std::string Property(const std::string& key, std::string_view fallback = "") const;
  int64_t IntegerProperty(const std::string& key, int64_t fallback) const;
  std::string data_location() const { return Property("write.data.path", location_ + "/data"); }
  std::string metadata_location() const { return Property("write.metadata.path", location_ + "/metadata"); }

  // A name without its suffix, which tells our files of this table from all others.
  std::string NewFileName() const;
  bool IsOurFile(std::string_view name) const;

  // The newest schema that has all these fields. Old files may refer to one that was dropped.
  Schema SchemaWith(const std::vector<int>& field_ids) const;
  std::optional<Schema> FindSchema(int schema_id) const;
  // Read when asked for, so that an unknown transform in it stops only those who sort.
  SortOrder sort_order() const;
  bool HasSortOrder(int order_id) const;
  Partitioner PartitionerOf(int spec_id) const;
  PartitionSpec SpecWithId(int spec_id) const;
  std::vector<PartitionSpec> specs() const;

  SequenceNumber last_sequence_number() const;
  int64_t last_updated_ms() const;
  std::vector<std::string> PreviousFiles() const;
  std::optional<Snapshot> CurrentSnapshot() const;
  // Null if it has expired.
  const Snapshot* FindSnapshot(int64_t id) const;
  // Of every branch, and of none.
  std::vector<const Snapshot*> snapshots() const;
  std::map<std::string, Reference> references() const;
  // The head of main at that time, if the log reaches back so far.
  std::optional<int64_t> SnapshotIdAt(int64_t timestamp_ms) const;
  // On any branch, or on none.
  bool HasSnapshotUpTo(SequenceNumber sequence_number) const;
  // From the head of main towards the oldest retained ancestor, until `visit` returns false.
  void VisitAncestors(const std::function<bool(const Snapshot&)>& visit) const;

 private:
  // A commit shares the snapshots with the version before, and writes their text as it is.
  struct StoredSnapshot : Snapshot {
    std::string text;
  };
  using StoredSnapshots = std::vector<std::shared_ptr<const StoredSnapshot>>;

  static std::shared_ptr<const StoredSnapshot> Store(const Json& snapshot);
  TableMetadata(Json document, StoredSnapshots snapshots);

  std::shared_ptr<const Json> document_;  // Without the snapshots.
  StoredSnapshots snapshots_;
  std::string uuid_;
  std::string location_;
  TableDefinition definition_;
};

// Parts of an update, in the form that metadata files and REST catalogs share.
Json SnapshotToJson(const Snapshot& snapshot);
Json ReferenceToJson(const Reference& reference);

}  // namespace lakepipe::iceberg
