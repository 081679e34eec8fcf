#pragma once

#include <arrow/util/compression.h>

#include <optional>

namespace lakepipe::iceberg {

struct PageCodec {
  arrow::Compression::type type = arrow::Compression::UNCOMPRESSED;
  int level = arrow::util::kUseDefaultCompressionLevel;
};

// Compresses the pages of one file. Not thread-safe.
class PageCompressor {
 public:
  // What has been learnt of one column's pages: whether zstd's search for matches pays. In ids, hashes and
  // random numbers it takes most of the time and finds next to nothing.
  using SeeksMatches = std::optional<bool>;

  explicit PageCompressor(const PageCodec& codec);

  bool is_on() const { return usual_ != nullptr; }
  std::shared_ptr<arrow::Buffer> Compress(std::string_view page, SeeksMatches& seeks_matches);

 private:
  std::unique_ptr<arrow::util::Codec> usual_;
  std::unique_ptr<arrow::util::Codec> matchless_;  // If there is the choice.
};

}  // namespace lakepipe::iceberg
