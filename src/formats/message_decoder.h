#pragma once

#include <arrow/type_fwd.h>

#include <map>
#include <memory>
#include <span>

#include "formats/scalar.h"

namespace lakepipe::formats {

// How a source's messages become rows of declared columns.
struct MessageFormat {
  enum Encoding { kRaw, kJson };

  Encoding encoding = kRaw;
  bool lines = false;  // Each line of a message is a row.
  // How many decimal digits of a second a number counts in a timestamp column: 3 for milliseconds.
  std::optional<int> epoch_digits;
  ValueType columns{ValueType::kStruct};  // None for kRaw.
  std::vector<int> required;              // The columns that may not be null.
};

// JsonReader::kPadding readable bytes follow the bytes.
struct Message {
  std::string_view bytes;
};

struct DecodedRows {
  // One row for each message, in the format's columns. Those not asked for may be null pointers.
  std::vector<std::shared_ptr<arrow::Array>> columns;
  // Why messages were rejected, by their index. Their rows hold nulls.
  std::map<int32_t, std::string> problems;
};

// Not thread-safe.
class MessageDecoder {
 public:
  virtual ~MessageDecoder() = default;
  virtual DecodedRows Decode(std::span<const Message> messages) = 0;
};

// Decodes `wanted` and the required columns. A fault in any other is not noticed.
std::unique_ptr<MessageDecoder> NewDecoder(const MessageFormat& format, const std::vector<int>& wanted,
                                           const TimeZone& zone);

}  // namespace lakepipe::formats
