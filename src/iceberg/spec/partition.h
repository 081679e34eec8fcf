#pragma once

#include <string>
#include <vector>

#include "iceberg/spec/schema.h"

namespace lakepipe::iceberg {

struct Transform {
  enum Kind { kIdentity, kYear, kMonth, kDay, kHour, kVoid, kBucket, kTruncate };
  Kind kind = kIdentity;
  int width = 0;  // The number of buckets, or the length to truncate to.

  bool has_width() const { return kind == kBucket || kind == kTruncate; }
  bool is_by_time() const { return kind == kYear || kind == kMonth || kind == kDay || kind == kHour; }

  // Iceberg's spelling, such as "bucket[16]".
  std::string ToString() const;
  static Transform Parse(std::string_view text);
  std::string_view name() const;
  bool AppliesTo(TypeId type) const;
  TypeId ResultType(TypeId source) const;
  Datum Apply(TypeId source, Datum value) const;
  bool operator==(const Transform&) const = default;
};

struct PartitionField {
  int source_id = 0;
  int field_id = 0;
  std::string name;
  Transform transform;

  bool operator==(const PartitionField&) const = default;
};

struct PartitionSpec {
  int id = 0;
  std::vector<PartitionField> fields;
};

struct SortField {
  int source_id = 0;
  Transform transform;
  bool descending = false;
  bool nulls_first = true;

  bool operator==(const SortField&) const = default;
};

// Id 0 has no fields, and means unsorted.
struct SortOrder {
  int id = 0;
  std::vector<SortField> fields;
};

using PartitionValues = std::vector<Datum>;

inline constexpr int kFirstPartitionFieldId = 1000;

Json PartitionFieldsToJson(const PartitionSpec& spec);
PartitionSpec PartitionSpecFromJson(const Json& json);
Json PartitionSpecToJson(const PartitionSpec& spec);
Json SortOrderToJson(const SortOrder& order);
SortOrder SortOrderFromJson(const Json& json);

// A primitive value of an array that has the type's layout in memory.
Datum DatumAt(const arrow::ArrayData& array, int64_t row, TypeId type);

// A spec applied to a schema.
class Partitioner {
 public:
  Partitioner(const Schema& schema, const PartitionSpec& spec);

  // The type of each partition value, under the partition field's id and name.
  const std::vector<Field>& fields() const { return results_; }
  void Compute(const arrow::RecordBatch& batch, int64_t row, PartitionValues& values) const;
  // Adds bytes that are equal just for equal values.
  void AppendKey(const PartitionValues& values, std::string& key) const;
  // Such as "day=2026-03-02/shop=7/". Only a convention: readers go by the manifest.
  std::string Directory(const PartitionValues& values) const;
  // The same for people, without escapes or the last slash.
  std::string Describe(const PartitionValues& values) const;

 private:
  struct Source {
    std::vector<int> path;  // Child indexes from the schema's root.
    TypeId type;
    Transform transform;
  };
  std::vector<Source> sources_;
  std::vector<Field> results_;
};

}  // namespace lakepipe::iceberg
