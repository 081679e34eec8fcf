#pragma once

#include <arrow/type_fwd.h>
#include <arrow/util/compression.h>

#include <vector>

namespace lakepipe::iceberg {

// How one Parquet column is best written.
struct ColumnEncoding {
  bool uses_dictionary = true;
  bool is_integer = false;
  // Its bytes do not repeat in runs, so zstd's search for those would cost much and save little.
  bool is_unmatchable = false;
  bool is_repeated = false;  // It lies in a list or a map.
};

// One for each leaf of the sample's columns, in Parquet's order.
std::vector<ColumnEncoding> ChooseEncodings(const arrow::RecordBatch& sample);

// zstd with its Huffman coding and no matching. Every reader of zstd reads it.
std::shared_ptr<arrow::util::CodecOptions> EntropyOnlyZstd();

}  // namespace lakepipe::iceberg
