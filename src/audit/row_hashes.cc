#include "audit/row_hashes.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>

namespace lakepipe::audit {
namespace {

uint64_t Mix(uint64_t hash, uint64_t more) {
  hash = (hash ^ (hash >> 29) ^ more) * 0x9E37'79B9'7F4A'7C15;
  return hash ^ (hash >> 32);
}

uint64_t HashOf(const arrow::Array& array, int64_t row) {
  constexpr std::hash<std::string_view> kHashBytes;
  if (array.IsNull(row)) return 1;
  uint64_t hash = 2;
  switch (array.type_id()) {
    case arrow::Type::EXTENSION:
      return HashOf(*static_cast<const arrow::ExtensionArray&>(array).storage(), row);
    case arrow::Type::BOOL: return static_cast<const arrow::BooleanArray&>(array).Value(row) ? 3 : 4;
    case arrow::Type::STRING:
    case arrow::Type::BINARY: return kHashBytes(static_cast<const arrow::BinaryArray&>(array).GetView(row));
    case arrow::Type::STRUCT:
      for (const auto& field : static_cast<const arrow::StructArray&>(array).fields())
        hash = Mix(hash, HashOf(*field, row));
      return hash;
    case arrow::Type::LIST:
    case arrow::Type::MAP: {
      const auto& list = static_cast<const arrow::ListArray&>(array);
      for (int64_t i = list.value_offset(row); i < list.value_offset(row + 1); ++i)
        hash = Mix(hash, HashOf(*list.values(), i));
      return hash;
    }
    default: {
      const int width = array.type()->byte_width();
      if (width <= 0)
        throw Error(kInternal, "values of the type {} cannot be compared", array.type()->ToString());
      return kHashBytes(
          {array.data()->GetValues<char>(1, (array.offset() + row) * width), static_cast<size_t>(width)});
    }
  }
}

}  // namespace

std::vector<uint64_t> HashRows(const flow::RowBatches& batches, const std::vector<int>& columns) {
  std::vector<uint64_t> hashes;
  for (const auto& batch : batches) {
    const size_t first = hashes.size();
    hashes.resize(first + batch->num_rows());
    for (const int column : columns) {
      const auto values = batch->column(column);
      for (int64_t row = 0; row < batch->num_rows(); ++row)
        hashes[first + row] = Mix(hashes[first + row], HashOf(*values, row));
    }
  }
  return hashes;
}

}  // namespace lakepipe::audit
