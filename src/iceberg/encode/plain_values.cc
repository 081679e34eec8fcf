#include "iceberg/encode/plain_values.h"

#include <arrow/buffer.h>
#include <arrow/memory_pool.h>
#include <parquet/encoding.h>
#include <parquet/schema.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "base/error.h"

namespace lakepipe::iceberg {
namespace {

template <typename Work>
auto ByPhysicalType(const parquet::ColumnDescriptor& column, const Work& work) {
  switch (column.physical_type()) {
    case parquet::Type::BOOLEAN: return work(parquet::BooleanType());
    case parquet::Type::INT32: return work(parquet::Int32Type());
    case parquet::Type::INT64: return work(parquet::Int64Type());
    case parquet::Type::FLOAT: return work(parquet::FloatType());
    case parquet::Type::DOUBLE: return work(parquet::DoubleType());
    case parquet::Type::BYTE_ARRAY: return work(parquet::ByteArrayType());
    case parquet::Type::FIXED_LEN_BYTE_ARRAY: return work(parquet::FLBAType());
    default: throw Error(kInternal, "Iceberg has no type for the Parquet column {}", column.name());
  }
}

// Only the least and the greatest, for statistics. A call of memcmp for each value would cost more than
// writing it.
std::vector<parquet::ByteArray> ExtremesOf(std::string_view values) {
  const auto precedes = [](std::string_view a, std::string_view b) {
    return a.empty() || b.empty() || a[0] == b[0] ? a < b
                                                  : static_cast<uint8_t>(a[0]) < static_cast<uint8_t>(b[0]);
  };
  std::optional<std::pair<std::string_view, std::string_view>> extremes;
  for (uint32_t length = 0; !values.empty(); values.remove_prefix(sizeof length + length)) {
    std::memcpy(&length, values.data(), sizeof length);
    const std::string_view value = values.substr(sizeof length, length);
    if (!extremes) extremes.emplace(value, value);
    if (precedes(value, extremes->first)) extremes->first = value;
    if (precedes(extremes->second, value)) extremes->second = value;
  }
  return extremes ? std::vector<parquet::ByteArray>{extremes->first, extremes->second}
                  : std::vector<parquet::ByteArray>();
}

// Of a text, only those that statistics need.
template <typename Type>
auto ValuesOf(const parquet::ColumnDescriptor& column, std::string_view bytes) {
  using Value = Type::c_type;
  if constexpr (std::is_arithmetic_v<Value>) {
    return std::span(reinterpret_cast<const Value*>(bytes.data()), bytes.size() / sizeof(Value));
  } else if constexpr (std::is_same_v<Value, parquet::ByteArray>) {
    return ExtremesOf(bytes);
  } else {
    std::vector<parquet::FLBA> values;
    for (size_t at = 0; at < bytes.size(); at += column.type_length())
      values.emplace_back(reinterpret_cast<const uint8_t*>(&bytes[at]));
    return values;
  }
}

}  // namespace

int64_t UpdateStatistics(parquet::Statistics& statistics, std::string_view values, int64_t nulls) {
  return ByPhysicalType(*statistics.descr(), [&]<typename Type>(Type) -> int64_t {
    const auto typed = ValuesOf<Type>(*statistics.descr(), values);
    static_cast<parquet::TypedStatistics<Type>&>(statistics).Update(typed.data(), std::ssize(typed), nulls);
    if constexpr (std::is_floating_point_v<typename Type::c_type>)
      return std::ranges::count_if(typed, [](auto value) { return std::isnan(value); });
    return 0;
  });
}

void MergeStatistics(parquet::Statistics& into, const parquet::Statistics& from) {
  ByPhysicalType(*into.descr(), [&]<typename Type>(Type) {
    static_cast<parquet::TypedStatistics<Type>&>(into).Merge(
        static_cast<const parquet::TypedStatistics<Type>&>(from));
  });
}

void AppendEncoded(const parquet::ColumnDescriptor& column, parquet::Encoding::type encoding,
                   std::string_view values, std::string& out) {
  if (encoding == parquet::Encoding::PLAIN && column.physical_type() != parquet::Type::BOOLEAN) {
    out += values;
    return;
  }
  ByPhysicalType(column, [&]<typename Type>(Type) {
    if constexpr (std::is_integral_v<typename Type::c_type>) {
      const auto typed = ValuesOf<Type>(column, values);
      const auto encoder =
          parquet::MakeTypedEncoder<Type>(encoding, false, &column, arrow::system_memory_pool());
      encoder->Put(typed.data(), static_cast<int>(typed.size()));
      out += std::string_view(*encoder->FlushValues());
    }
  });
}

}  // namespace lakepipe::iceberg
