#pragma once

#include <optional>
#include <string>

#include "base/numbers.h"

namespace lakepipe::query {

// Spark's formats for to_char and to_number, such as 'S$999,990.00'.
class NumberFormat {
 public:
  // Throws kInvalid.
  explicit NumberFormat(std::string_view format);

  int precision() const { return precision_; }
  int scale() const { return static_cast<int>(fraction_.size()); }

  // `decimal` is plain decimal text. A part that does not fit is shown as #.
  std::string Format(std::string_view decimal) const;
  // As plain decimal text. Nothing if it does not match.
  std::optional<std::string> Parse(std::string_view text) const;

 private:
  enum class Sign { kNone, kPlusOrMinus, kMinus, kBrackets };

  void ReadDigits(std::string_view digits);
  std::string FormatWhole(std::string_view digits) const;
  bool MatchesWhole(std::string_view text) const;

  Sign sign_ = Sign::kNone;
  bool sign_is_last_ = false;
  bool has_dollar_ = false;
  bool dollar_is_first_ = false;  // Before a sign.
  bool has_point_ = false;
  std::string whole_;  // Of 0, 9 and commas.
  std::string fraction_;
  int precision_ = 0;
};

}  // namespace lakepipe::query
