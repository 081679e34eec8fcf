#pragma once

#include <arrow/buffer_builder.h>

#include "base/arrow/status.h"
#include "formats/values/scalar.h"

namespace lakepipe::formats {

// Fills Arrow's buffers directly: its own builders cost a virtual call for each value, and cannot take back
// half a record. Struct fields are named f0, f1... Not thread-safe.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(const ValueType& type);

  const ValueType& type() const { return type_; }
  int64_t rows() const { return rows_; }
  bool IsLastNull() const { return !null_rows_.empty() && null_rows_.back() == rows_ - 1; }
  // An array's elements, a map's keys and values, or a struct's fields.
  ColumnBuilder& child(size_t index) { return children_[index]; }

  // For booleans, integers, dates, timestamps and unscaled decimals.
  [[gnu::always_inline]] void AddInteger(Int128 value) { Put(value); }
  [[gnu::always_inline]] void AddReal(double value) {
    width_ == sizeof(float) ? Put(static_cast<float>(value)) : Put(value);
  }
  [[gnu::always_inline]] void AddBytes(std::string_view bytes) {
    if (bytes_.length() + std::ssize(bytes) > bytes_.capacity()) GrowBytes(std::ssize(bytes));
    if (!bytes.empty()) bytes_.UnsafeAppend(bytes.data(), std::ssize(bytes));
    Put(bytes_.length());
  }
  // For bytes that kCopiedAtOnce readable ones follow. A call of memcpy costs more than copying too much.
  [[gnu::always_inline]] void AddPaddedBytes(std::string_view bytes) {
    const int64_t room = std::ssize(bytes) + kCopiedAtOnce;
    if (bytes_.length() + room > bytes_.capacity()) [[unlikely]] {
      GrowBytes(room);
    }
    uint8_t* target = bytes_.mutable_data() + bytes_.length();
    size_t at = 0;
    do {
      std::memcpy(target + at, bytes.data() + at, kCopiedAtOnce);
    } while ((at += kCopiedAtOnce) < bytes.size());
    bytes_.UnsafeAdvance(std::ssize(bytes));
    Put(bytes_.length());
  }
  void Add(const Scalar& scalar) {
    has_bytes_ ? AddBytes(scalar.text) : is_real_ ? AddReal(scalar.real) : AddInteger(scalar.integer);
  }
  // Makes one row of what the children have gained since the last.
  [[gnu::always_inline]] void EndNested() { Put(has_offsets_ ? children_[0].rows_ : 0); }
  [[gnu::always_inline]] void AddNull() {
    null_rows_.push_back(rows_);
    if (!has_offsets_ && !children_.empty()) return AddNullFields();
    // An offset stays as it was, and any other value will do.
    Put(Int128{has_offsets_ ? OffsetAt(rows_) : 0});
  }

  // Whether the map being built has a key twice.
  bool HasRepeatedKey() const;
  // Keeps only the first `rows`, and drops whatever the children hold beyond those.
  void Truncate(int64_t rows);
  // Starts again from no rows.
  std::shared_ptr<arrow::Array> Finish();

 private:
  // Writes all of `value` but keeps `width_` bytes, which for a little-endian integer narrows it.
  template <typename T>
  [[gnu::always_inline]] void Put(T value) {
    if (values_.length() + kWidest > values_.capacity()) [[unlikely]] {
      Grow();
    }
    std::memcpy(values_.mutable_data() + values_.length(), &value, sizeof value);
    values_.UnsafeAdvance(width_);
    ++rows_;
  }
  void AddNullFields();
  void Grow();
  void GrowBytes(int64_t more);
  void Start(int64_t value_bytes, int64_t text_bytes);
  std::string_view BytesAt(int64_t row) const;
  int32_t OffsetAt(int64_t row) const { return values_.data_as<int32_t>()[row]; }

  static constexpr int64_t kCopiedAtOnce = 32;
  static constexpr int64_t kWidest = sizeof(Int128);

  ValueType type_;
  std::shared_ptr<arrow::DataType> arrow_type_;
  bool has_bytes_;
  bool has_offsets_;
  bool is_real_;
  int width_;
  int64_t rows_ = 0;
  std::vector<int64_t> null_rows_;
  arrow::BufferBuilder values_{arrow::system_memory_pool()};  // Or offsets. A boolean takes a byte.
  arrow::BufferBuilder bytes_{arrow::system_memory_pool()};
  std::vector<ColumnBuilder> children_;
};

}  // namespace lakepipe::formats
