#include "kafka/protocol/inflater.h"

#include <arrow/util/compression.h>

#include <utility>

#include "base/arrow/status.h"
#include "kafka/protocol/wire.h"

namespace lakepipe::kafka {
namespace {

constexpr std::array kArrowCodecs = {arrow::Compression::UNCOMPRESSED, arrow::Compression::GZIP,
                                     arrow::Compression::SNAPPY, arrow::Compression::LZ4_FRAME,
                                     arrow::Compression::ZSTD};
// Java's snappy streams begin with this, and with two version numbers.
constexpr std::string_view kSnappyMagic("\x82SNAPPY\0", 8);
constexpr size_t kSnappyHeaderBytes = 16;

const uint8_t* Unsigned(std::string_view bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }
uint8_t* Unsigned(std::span<char> bytes) { return reinterpret_cast<uint8_t*>(bytes.data()); }

template <typename T>
T Undamaged(arrow::Result<T> result) {
  if (!result.ok()) ThrowMalformed("a batch that cannot be decompressed: " + result.status().message());
  return *std::move(result);
}

}  // namespace

Inflater::Inflater(size_t most_chunk_bytes) : most_chunk_bytes_(most_chunk_bytes) {}
Inflater::~Inflater() = default;

void Inflater::Start(Compression compression, std::string_view input) {
  if (compression > Compression::kZstd) ThrowMalformed("a batch with an unknown compression");
  compression_ = compression;
  input_ = input;
  plain_ = {};
  if (compression == Compression::kNone) {
    plain_ = std::exchange(input_, {});
    return;
  }
  auto& [codec, decompressor] = stream();
  if (!codec) codec = Unwrap(arrow::util::Codec::Create(kArrowCodecs.at(std::to_underlying(compression))));
  if (compression == Compression::kSnappy) {
    is_chunked_ = input.starts_with(kSnappyMagic);
  } else if (decompressor) {
    Check(decompressor->Reset());
  } else {
    decompressor = Unwrap(codec->MakeDecompressor());
  }
}

size_t Inflater::Read(std::span<char> out) {
  if (plain_.empty() && compression_ != Compression::kNone) {
    const size_t size = compression_ == Compression::kSnappy ? ReadSnappy(out) : ReadStream(out);
    if (size > 0) return size;
  }
  const size_t size = plain_.copy(out.data(), out.size());
  plain_.remove_prefix(size);
  return size;
}

size_t Inflater::ReadStream(std::span<char> out) {
  arrow::util::Decompressor& decompressor = *stream().decompressor;
  while (true) {
    if (decompressor.IsFinished()) {
      if (input_.empty()) return 0;
      Check(decompressor.Reset());  // Another frame follows.
    }
    const auto step = Undamaged(
        decompressor.Decompress(std::ssize(input_), Unsigned(input_), std::ssize(out), Unsigned(out)));
    input_.remove_prefix(step.bytes_read);
    if (step.bytes_written > 0 || step.bytes_read == 0) return step.bytes_written;
  }
}

std::string_view Inflater::NextSnappyChunk() {
  if (!is_chunked_) return std::exchange(input_, {});
  WireReader in(input_);
  while (in.rest().starts_with(kSnappyMagic)) in.Take(kSnappyHeaderBytes);
  const std::string_view chunk = in.rest().empty() ? "" : in.Take(in.Read<uint32_t>());
  input_ = in.rest();
  return chunk;
}

// A chunk that does not fit into `out` goes to `plain_`.
size_t Inflater::ReadSnappy(std::span<char> out) {
  chunk_ = std::string();
  while (!input_.empty()) {
    const std::string_view chunk = NextSnappyChunk();
    const uint64_t size = chunk.empty() ? 0 : WireReader(chunk).Unsigned();
    if (size == 0) continue;
    if (size > most_chunk_bytes_) {
      throw Error(kKafkaUnavailable, "a snappy batch inflates to {} bytes, and the limit is {}", size,
                  most_chunk_bytes_)
          .Hint("Raise the Kafka setting receive.message.max.bytes");
    }
    const bool fits = size <= out.size();
    if (!fits) chunk_.resize(size);
    const std::span<char> target = fits ? out : chunk_;
    Undamaged(
        stream().codec->Decompress(std::ssize(chunk), Unsigned(chunk), std::ssize(target), Unsigned(target)));
    plain_ = chunk_;
    return fits ? size : 0;
  }
  return 0;
}

}  // namespace lakepipe::kafka
