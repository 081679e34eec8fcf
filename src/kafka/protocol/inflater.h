#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>

namespace arrow::util {
class Codec;
class Decompressor;
}  // namespace arrow::util

namespace lakepipe::kafka {

// As a batch's attributes number them.
enum class Compression : uint8_t { kNone, kGzip, kSnappy, kLz4, kZstd };

// Decompresses one batch after the other, a piece at a time, so that a batch may inflate to any size.
// Throws kKafkaUnavailable for damaged data. Not thread-safe.
class Inflater {
 public:
  // Snappy has no streams, so its chunks inflate whole, to `most_chunk_bytes` at most.
  explicit Inflater(size_t most_chunk_bytes);
  ~Inflater();

  // `input` must outlive the reading.
  void Start(Compression compression, std::string_view input);
  // Returns how much of `out` it has filled, which is 0 only at the end.
  size_t Read(std::span<char> out);

 private:
  struct Stream {
    std::unique_ptr<arrow::util::Codec> codec;
    std::shared_ptr<arrow::util::Decompressor> decompressor;
  };

  size_t ReadStream(std::span<char> out);
  size_t ReadSnappy(std::span<char> out);
  std::string_view NextSnappyChunk();
  Stream& stream() { return streams_.at(static_cast<size_t>(compression_)); }

  size_t most_chunk_bytes_;
  std::array<Stream, 5> streams_;
  Compression compression_ = Compression::kNone;
  std::string_view input_;
  bool is_chunked_ = false;
  std::string chunk_;
  std::string_view plain_;  // Needs only to be copied.
};

}  // namespace lakepipe::kafka
