#pragma once

#include <arrow/util/compression.h>

#include <atomic>
#include <deque>

namespace lakepipe::iceberg {

struct PageCodec {
  arrow::Compression::type type = arrow::Compression::UNCOMPRESSED;
  int level = arrow::util::kUseDefaultCompressionLevel;
};

// Whether zstd's search for matches pays in one kind of page. In ids, hashes and random numbers it takes most
// of the time and finds next to nothing.
enum class Matching : uint8_t { kUntried, kPays, kFutile };

// What has been learnt of each column, for all files of one schema that a writer makes.
struct CompressionLessons {
  struct Column {
    std::atomic<Matching> in_codes = Matching::kUntried;
    std::atomic<Matching> in_values = Matching::kUntried;
  };
  std::deque<Column> columns;
};

// Compresses the pages of one file. Not thread-safe.
class PageCompressor {
 public:
  explicit PageCompressor(const PageCodec& codec);

  bool is_on() const { return usual_ != nullptr; }
  std::shared_ptr<arrow::Buffer> Compress(std::string_view page, std::atomic<Matching>& matching);

 private:
  std::unique_ptr<arrow::util::Codec> usual_;
  std::unique_ptr<arrow::util::Codec> matchless_;  // If there is the choice.
};

}  // namespace lakepipe::iceberg
