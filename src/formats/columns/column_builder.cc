#include "formats/columns/column_builder.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bitmap_builders.h>

#include <algorithm>

namespace lakepipe::formats {
namespace {

std::shared_ptr<arrow::DataType> ArrowType(const ScalarType& type) {
  switch (type.kind) {
    case ScalarType::kBoolean: return arrow::boolean();
    case ScalarType::kInteger:
      return type.precision == 8    ? arrow::int8()
             : type.precision == 16 ? arrow::int16()
             : type.precision == 32 ? arrow::int32()
                                    : arrow::int64();
    case ScalarType::kFloat: return arrow::float32();
    case ScalarType::kDouble: return arrow::float64();
    case ScalarType::kDecimal: return arrow::decimal128(type.precision, type.scale);
    case ScalarType::kDate: return arrow::date32();
    case ScalarType::kTimestamp:
    case ScalarType::kTimestampNtz: return arrow::timestamp(arrow::TimeUnit::MICRO);
    case ScalarType::kBinary: return arrow::binary();
    default: return arrow::utf8();
  }
}

std::shared_ptr<arrow::DataType> ArrowType(const ValueType& type) {
  if (type.shape == ValueType::kScalar) return ArrowType(type.scalar);
  if (type.shape == ValueType::kArray) return arrow::list(ArrowType(type.children[0]));
  if (type.shape == ValueType::kMap)
    return arrow::map(ArrowType(type.children[0]), ArrowType(type.children[1]));
  arrow::FieldVector fields;
  for (const ValueType& child : type.children)
    fields.push_back(arrow::field(fmt::format("f{}", fields.size()), ArrowType(child)));
  return arrow::struct_(fields);
}

}  // namespace

ColumnBuilder::ColumnBuilder(const ValueType& type)
    : type_(type),
      arrow_type_(ArrowType(type)),
      has_bytes_(arrow::is_binary_like(arrow_type_->id())),
      has_offsets_(has_bytes_ || type.shape == ValueType::kArray || type.shape == ValueType::kMap),
      is_real_(arrow::is_floating(arrow_type_->id())),
      width_(has_offsets_ ? 4 : std::max(arrow_type_->byte_width(), 1)) {
  for (const ValueType& child : type.children) children_.emplace_back(child);
  Start(0, 0);
}

void ColumnBuilder::Start(int64_t value_bytes, int64_t text_bytes) {
  Check(values_.Reserve(value_bytes + 2 * kWidest));
  if (has_bytes_) Check(bytes_.Reserve(text_bytes + text_bytes / 8));
  if (has_offsets_) Put(int32_t{0});
  rows_ = 0;
  null_rows_.clear();
}

void ColumnBuilder::Grow() { Check(values_.Reserve(kWidest)); }
void ColumnBuilder::GrowBytes(int64_t more) { Check(bytes_.Reserve(more)); }

void ColumnBuilder::AddNullFields() {
  for (ColumnBuilder& field : children_) field.AddNull();
  Put(0);
}

std::string_view ColumnBuilder::BytesAt(int64_t row) const {
  if (!has_bytes_) return {values_.data_as<char>() + row * width_, static_cast<size_t>(width_)};
  return {bytes_.data_as<char>() + OffsetAt(row), bytes_.data_as<char>() + OffsetAt(row + 1)};
}

bool ColumnBuilder::HasRepeatedKey() const {
  constexpr int64_t kFewKeys = 12;
  const ColumnBuilder& column = children_[0];
  const int64_t first = OffsetAt(rows_);
  if (column.rows_ - first <= kFewKeys) {
    for (int64_t row = first + 1; row < column.rows_; ++row) {
      for (int64_t other = first; other < row; ++other) {
        if (column.BytesAt(row) == column.BytesAt(other)) return true;
      }
    }
    return false;
  }
  std::vector<std::string_view> keys;
  for (int64_t row = first; row < column.rows_; ++row) keys.push_back(column.BytesAt(row));
  std::ranges::sort(keys);
  return std::ranges::adjacent_find(keys) != keys.end();
}

void ColumnBuilder::Truncate(int64_t rows) {
  rows_ = rows;
  while (!null_rows_.empty() && null_rows_.back() >= rows) null_rows_.pop_back();
  values_.Rewind((rows + (has_offsets_ ? 1 : 0)) * width_);
  if (has_bytes_) bytes_.Rewind(OffsetAt(rows));
  for (ColumnBuilder& child : children_) child.Truncate(has_offsets_ ? OffsetAt(rows) : rows);
}

std::shared_ptr<arrow::Array> ColumnBuilder::Finish() {
  arrow::BufferVector buffers = {nullptr};
  if (!null_rows_.empty()) {
    buffers[0] = Unwrap(arrow::AllocateBuffer(rows_ / 8 + 8, arrow::system_memory_pool()));
    std::memset(buffers[0]->mutable_data(), 0xFF, buffers[0]->size());
    for (const int64_t row : null_rows_) arrow::bit_util::ClearBit(buffers[0]->mutable_data(), row);
  }
  const int64_t value_bytes = values_.length();
  const int64_t text_bytes = bytes_.length();
  auto values = Unwrap(values_.Finish(/*shrink_to_fit=*/false));
  if (arrow_type_->id() == arrow::Type::BOOL) {
    values = Unwrap(arrow::internal::BytesToBits(values->span_as<uint8_t>(), arrow::system_memory_pool()));
  }
  if (type_.shape != ValueType::kStruct) buffers.push_back(std::move(values));
  if (has_bytes_) buffers.push_back(Unwrap(bytes_.Finish(/*shrink_to_fit=*/false)));

  arrow::ArrayDataVector children;
  for (ColumnBuilder& child : children_) children.push_back(child.Finish()->data());
  if (type_.shape == ValueType::kMap) {
    children = {
        arrow::ArrayData::Make(arrow_type_->field(0)->type(), children[0]->length, {nullptr}, children, 0)};
  }
  const auto data = arrow::ArrayData::Make(arrow_type_, rows_, std::move(buffers), std::move(children),
                                           std::ssize(null_rows_));
  // The next batch is likely to be of the same size.
  Start(value_bytes, text_bytes);
  return arrow::MakeArray(data);
}

}  // namespace lakepipe::formats
