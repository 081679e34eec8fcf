#include "iceberg/write/encodings.h"

#include <absl/container/flat_hash_set.h>
#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>

#include "base/arrow/status.h"

namespace lakepipe::iceberg {
namespace {

constexpr int64_t kSampleValues = 2048;
constexpr int64_t kDictionaryValues = 10'000;
constexpr size_t kLeastTrialBytes = 4096;
constexpr size_t kMostTrialBytes = size_t{32} << 10;
// What a column may grow by, for compressing about three times as fast.
constexpr int64_t kAllowedPercent = 112;

using Values = std::vector<std::string_view>;

// The first of a leaf's values that are not null.
Values SampleOf(const arrow::Array& array) {
  const int width = array.type()->byte_width();
  Values values;
  for (int64_t i = 0; i < array.length() && std::ssize(values) < kSampleValues; ++i) {
    if (array.IsNull(i)) continue;
    values.push_back(
        width > 0 ? std::string_view(array.data()->GetValues<char>(1, (array.offset() + i) * width), width)
                  : static_cast<const arrow::BinaryArray&>(array).GetView(i));
  }
  return values;
}

// A dictionary pays only when values repeat. For the rest it costs a hash for each value and saves nothing.
bool RepeatsOften(const Values& values) {
  const absl::flat_hash_set<std::string_view> distinct(values.begin(), values.end());
  // Drawing n of N equally likely values repeats about n * n / 2N times.
  const int64_t count = std::ssize(values);
  return count * count <= 2 * (count - std::ssize(distinct)) * kDictionaryValues;
}

int64_t CompressedSize(std::string_view bytes, const arrow::util::CodecOptions& options) {
  const auto codec = Unwrap(arrow::util::Codec::Create(arrow::Compression::ZSTD, options));
  const auto* input = reinterpret_cast<const uint8_t*>(bytes.data());
  std::vector<uint8_t> output(codec->MaxCompressedLen(std::ssize(bytes), input));
  return Unwrap(codec->Compress(std::ssize(bytes), input, std::ssize(output), output.data()));
}

// Tries both ways on the values as a plain page holds them.
bool IsUnmatchable(const Values& values, bool has_lengths) {
  std::string page;
  for (const std::string_view value : values) {
    const auto length = static_cast<uint32_t>(value.size());
    if (has_lengths) page.append(reinterpret_cast<const char*>(&length), sizeof length);
    page += value.substr(0, kMostTrialBytes);
    if (page.size() >= kMostTrialBytes) break;
  }
  return page.size() >= kLeastTrialBytes &&
         100 * CompressedSize(page, *EntropyOnlyZstd()) <=
             kAllowedPercent * CompressedSize(page, arrow::util::CodecOptions(1));
}

void ChooseFor(const arrow::Array& array, bool is_repeated, std::vector<ColumnEncoding>& chosen) {
  const arrow::Type::type type = array.type_id();
  if (type == arrow::Type::EXTENSION)
    return ChooseFor(*static_cast<const arrow::ExtensionArray&>(array).storage(), is_repeated, chosen);
  if (type == arrow::Type::STRUCT) {
    for (const auto& field : static_cast<const arrow::StructArray&>(array).fields())
      ChooseFor(*field, is_repeated, chosen);
    return;
  }
  if (type == arrow::Type::LIST || type == arrow::Type::MAP)
    return ChooseFor(*static_cast<const arrow::ListArray&>(array).values(), true, chosen);
  ColumnEncoding& encoding = chosen.emplace_back();
  encoding.is_repeated = is_repeated;
  encoding.is_integer = arrow::is_integer(type) || type == arrow::Type::TIMESTAMP;
  const bool has_lengths = arrow::is_binary_like(type);
  if (array.type()->byte_width() <= 0 && !has_lengths) return;
  const Values values = SampleOf(array);
  encoding.uses_dictionary = RepeatsOften(values);
  encoding.is_unmatchable = !encoding.uses_dictionary && IsUnmatchable(values, has_lengths);
}

}  // namespace

std::vector<ColumnEncoding> ChooseEncodings(const arrow::RecordBatch& sample) {
  std::vector<ColumnEncoding> chosen;
  for (const auto& column : sample.columns()) ChooseFor(*column, false, chosen);
  return chosen;
}

std::shared_ptr<arrow::util::CodecOptions> EntropyOnlyZstd() {
  // zstd.h's ZSTD_minCLevel(), ZSTD_c_literalCompressionMode and ZSTD_ps_enable.
  constexpr int kFastestLevel = -(1 << 17);
  constexpr int kLiteralCompression = 1002;
  constexpr int kEnabled = 1;
  auto options = std::make_shared<arrow::util::ZstdCodecOptions>();
  options->compression_level = kFastestLevel;
  options->compression_context_params = {{kLiteralCompression, kEnabled}};
  return options;
}

}  // namespace lakepipe::iceberg
