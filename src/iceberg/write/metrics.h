#pragma once

#include "iceberg/spec/data_file.h"
#include "iceberg/spec/metadata.h"

namespace parquet {
class FileMetaData;
}

// The counts and bounds that a manifest gives for each column of a Parquet file.
namespace lakepipe::iceberg {

// Parquet's statistics do not count NaNs, so the writer does. By field id.
using NanCounts = std::map<int, int64_t>;

// Counts and bounds of a finished file, as far as the table's write.metadata.metrics properties ask.
std::map<int, ColumnMetrics> CollectMetrics(const TableMetadata& table, const parquet::FileMetaData& footer,
                                            const NanCounts& nans);

// At most `length` code points or bytes that sort at or above `value`; nothing if there is no such text.
std::optional<std::string> TruncateUpperBound(TypeId type, std::string_view value, size_t length);

}  // namespace lakepipe::iceberg
