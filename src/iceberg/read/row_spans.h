#pragma once

#include "iceberg/read/predicate.h"

namespace parquet {
class ParquetFileReader;
}

// Holds a predicate against a Parquet file's statistics of row groups and of pages.
namespace lakepipe::iceberg {

// Rows of one row group, counted from its first.
struct RowSpan {
  int64_t begin = 0;
  int64_t end = 0;
};

// In order, and far apart.
std::vector<RowSpan> SpansThatMayMatch(parquet::ParquetFileReader& file, int row_group,
                                       const Predicate& filter);

}  // namespace lakepipe::iceberg
