#include "iceberg/encode/page_compressor.h"

#include <arrow/buffer.h>

#include "base/arrow/status.h"

namespace lakepipe::iceberg {
namespace {

// A smaller page would not show the matches that lie far apart.
constexpr size_t kLeastTrialBytes = size_t{32} << 10;
// What a column may grow to, for compressing about three times as fast.
constexpr int64_t kAllowedPercent = 112;

// As zstd.h numbers them.
enum ZstdParameter : uint16_t { kWindowLog = 101, kHashLog = 102, kLiteralCompression = 1002 };
constexpr int kFastestZstdLevel = -(1 << 17);

std::unique_ptr<arrow::util::Codec> NewZstd(int level, std::vector<std::pair<int, int>> parameters) {
  arrow::util::ZstdCodecOptions options;
  options.compression_level = level;
  options.compression_context_params = std::move(parameters);
  return Unwrap(arrow::util::Codec::Create(arrow::Compression::ZSTD, options));
}

std::shared_ptr<arrow::Buffer> Compressed(arrow::util::Codec& codec, std::string_view bytes) {
  const auto* input = reinterpret_cast<const uint8_t*>(bytes.data());
  std::string output;
  arrow::Result<int64_t> size;
  output.resize_and_overwrite(codec.MaxCompressedLen(std::ssize(bytes), input), [&](char* out, size_t room) {
    size =
        codec.Compress(std::ssize(bytes), input, static_cast<int64_t>(room), reinterpret_cast<uint8_t*>(out));
    return size.ok() ? *size : 0;
  });
  Check(size.status());
  output.shrink_to_fit();
  return arrow::Buffer::FromString(std::move(output));
}

}  // namespace

PageCompressor::PageCompressor(const PageCodec& codec) {
  // Whoever raises the level wants the smallest files.
  if (codec.type != arrow::Compression::ZSTD || codec.level != 1) {
    usual_ = Unwrap(arrow::util::Codec::Create(codec.type, codec.level));
    return;
  }
  // It then remembers a whole page, and is no slower.
  usual_ = NewZstd(1, {{kWindowLog, 20}, {kHashLog, 15}});
  // Huffman coding alone, which every reader of zstd reads.
  matchless_ = NewZstd(kFastestZstdLevel, {{kLiteralCompression, 1}});
}

std::shared_ptr<arrow::Buffer> PageCompressor::Compress(std::string_view page,
                                                        std::atomic<Matching>& matching) {
  if (!usual_) return arrow::Buffer::FromString(std::string(page));
  if (matchless_ && matching == Matching::kUntried && page.size() >= kLeastTrialBytes) {
    const auto usual = Compressed(*usual_, page);
    const auto matchless = Compressed(*matchless_, page);
    matching =
        100 * matchless->size() > kAllowedPercent * usual->size() ? Matching::kPays : Matching::kFutile;
    return usual->size() < matchless->size() ? usual : matchless;
  }
  return Compressed(matchless_ && matching == Matching::kFutile ? *matchless_ : *usual_, page);
}

}  // namespace lakepipe::iceberg
