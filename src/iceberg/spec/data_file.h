#pragma once

#include <concepts>
#include <map>
#include <memory>
#include <optional>

#include "iceberg/spec/partition.h"
#include "iceberg/spec/sequence_number.h"

namespace lakepipe::iceberg {

// Keeps clean-up away from a new file, until its commit has named it or has failed.
using Lease = std::shared_ptr<const void>;

// What is absent is unknown. A wrong figure would hide rows from readers.
struct ColumnMetrics {
  std::optional<int64_t> bytes;
  std::optional<int64_t> values;
  std::optional<int64_t> nulls;
  std::optional<int64_t> nans;
  std::optional<std::string> lower_bound;
  std::optional<std::string> upper_bound;
};

// Fields of a manifest's or a list's record that we do not know, which are written back.
struct UnknownFields {
  std::shared_ptr<const Json> schemas;  // An array of Avro fields, or null.
  std::shared_ptr<const Json> values;
};

struct DataFile {
  std::string path;
  int64_t records = 0;
  int64_t bytes = 0;
  PartitionValues partition;
  std::map<int, ColumnMetrics> columns;  // By field id.
  std::vector<int64_t> split_offsets;
  Lease lease;  // While it is new.

  // The rest is known of a file that a manifest lists.
  enum Content { kData, kPositionDeletes, kEqualityDeletes };
  enum Status { kExisting, kAdded, kDeleted };

  Content content = kData;
  Status status = kAdded;
  std::string format = "PARQUET";
  int spec_id = 0;
  std::shared_ptr<const std::string> manifest;  // Its path.
  // Absent ones are inherited from the commit.
  std::optional<int64_t> snapshot_id;
  std::optional<SequenceNumber> sequence_number;
  std::optional<SequenceNumber> file_sequence_number;
  std::vector<int> equality_ids;
  std::optional<int> sort_order_id;
  std::optional<std::string> key_metadata;
  std::optional<std::string> referenced_data_file;
  std::optional<int64_t> first_row_id;
  // Where a deletion vector is in its file.
  std::optional<int64_t> content_offset;
  std::optional<int64_t> content_bytes;
  UnknownFields unknown_in_entry;
  UnknownFields unknown_in_file;

  bool is_vector() const { return format == "PUFFIN"; }
  // Tells it from every other entry, since vectors share files.
  std::string id() const { return content_offset ? path + "#" + std::to_string(*content_offset) : path; }
};

// Deleted rows count too.
template <std::derived_from<DataFile> File>
int64_t TotalRecords(const std::vector<File>& files) {
  int64_t records = 0;
  for (const DataFile& file : files) records += file.records;
  return records;
}

}  // namespace lakepipe::iceberg
