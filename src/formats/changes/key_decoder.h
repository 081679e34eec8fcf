#pragma once

#include <set>

#include "formats/change_format.h"

namespace lakepipe::formats {

// Decodes records' keys into the fields of a struct. If that has one field, a key may be just its value.
// Not thread-safe.
class KeyDecoder {
 public:
  KeyDecoder(const KeyFormat& key, ValueType fields, std::optional<int> epoch_digits, const TimeZone& zone);

  // A column for each field. A record without a key gives nulls.
  DecodedRows Decode(std::span<const Message> messages);
  // The messages whose key has fields, but other ones than these, or if asked, other values than `expected`.
  std::set<int32_t> FindOthers(std::span<const Message> messages,
                               const std::vector<std::shared_ptr<arrow::Array>>& expected,
                               bool compares_values);

 private:
  DecodedRows DecodeKeys(std::span<const Message> keys);
  DecodedRows DecodeRaw(std::span<const Message> keys) const;
  DecodedRows DecodeFromRegistry(std::span<const Message> keys);

  KeyFormat::Encoding encoding_;
  MessageFormat format_;
  TimeZone zone_;
  std::unique_ptr<MessageDecoder> json_;
  std::unique_ptr<MessageDecoder> registry_;
};

bool IsSameAt(const arrow::Array& one, const arrow::Array& other, int64_t row);

// For each row, the value of the array that `choices` names, or NULL for a negative one. The first array is
// there, and those that nothing names need not be.
std::shared_ptr<arrow::Array> Interleave(const std::vector<std::shared_ptr<arrow::Array>>& arrays,
                                         std::span<const int8_t> choices);

}  // namespace lakepipe::formats
