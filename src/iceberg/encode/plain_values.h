#pragma once

#include <parquet/statistics.h>

#include <string>

// What is done with a page's values, by their physical type. They come as AppendPlain() puts them, and
// aligned.
namespace lakepipe::iceberg {

// Returns how many are NaN, which Parquet's statistics pass over.
int64_t UpdateStatistics(parquet::Statistics& statistics, std::string_view values, int64_t nulls);
void MergeStatistics(parquet::Statistics& into, const parquet::Statistics& from);
// `encoding` is PLAIN, or for integers DELTA_BINARY_PACKED.
void AppendEncoded(const parquet::ColumnDescriptor& column, parquet::Encoding::type encoding,
                   std::string_view values, std::string& out);

}  // namespace lakepipe::iceberg
