#pragma once

#include "formats/message_decoder.h"
#include "formats/row_builder.h"

namespace lakepipe::formats {

// Converts values for a declared column. Unlike a cast, it neither rounds nor guesses. Not thread-safe.
class ExactConverter {
 public:
  ExactConverter(const MessageFormat& format, const TimeZone& zone, Problem& problem)
      : epoch_digits_(format.epoch_digits), zone_(zone), problem_(problem) {}

  // Adds a value that is not absent() to a column that is not nested.
  bool Add(const JsonValue& value, ColumnBuilder& column);

 private:
  bool AddTime(const JsonValue& value, ColumnBuilder& column);
  bool Refuse(const JsonValue& value, const ColumnBuilder& column, std::string_view why = "");

  std::optional<int> epoch_digits_;
  TimeZone zone_;
  Problem& problem_;
  Scalar scalar_;
};

// A timestamp in one of the common spellings that ParseTimestamp does not read, as ISO 8601. Empty if it is
// none, or if it could mean more than one time.
std::string RespellTimestamp(std::string_view text);

}  // namespace lakepipe::formats
