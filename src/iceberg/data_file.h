#pragma once

#include <map>
#include <optional>

#include "iceberg/partition.h"

namespace lakepipe::iceberg {

// What is absent is unknown. A wrong figure would hide rows from readers.
struct ColumnMetrics {
  int64_t bytes = 0;
  std::optional<int64_t> values;
  std::optional<int64_t> nulls;
  std::optional<int64_t> nans;
  std::optional<std::string> lower_bound;
  std::optional<std::string> upper_bound;
};

struct DataFile {
  std::string path;
  int64_t records = 0;
  int64_t bytes = 0;
  PartitionValues partition;
  std::map<int, ColumnMetrics> columns;  // By field id.
  std::vector<int64_t> split_offsets;
};

}  // namespace lakepipe::iceberg
