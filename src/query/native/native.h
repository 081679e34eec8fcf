#pragma once

#include <array>
#include <functional>

#include "base/calendar.h"
#include "base/numbers.h"
#include "base/text.h"
#include "query/working_memory.h"
#include "sql/type.h"

// Functions that we add to DuckDB, where its own would not give Spark's result.
namespace lakepipe::query {

using sql::Type;

// Each takes one more argument than it declares, which says what a failure does: the index of the record to
// reject, or one of these.
inline constexpr int kThrowOnError = -1;
inline constexpr int kNullOnError = -2;

// One row's call. No argument is NULL, and the result is NULL unless it is set.
class NativeCall {
 public:
  std::string_view Text(size_t argument) const;
  int64_t Long(size_t argument) const { return static_cast<const int64_t*>(arguments_[argument])[row_]; }
  double Double(size_t argument) const { return static_cast<const double*>(arguments_[argument])[row_]; }
  // A Text argument that names a time zone.
  const TimeZone& Zone(size_t argument) const;

  // For every integer, boolean, decimal and timestamp result.
  void ReturnInteger(Int128 value);
  void ReturnDouble(double value);
  void ReturnText(std::string_view text);
  // An element without data() is NULL.
  void ReturnList(const std::vector<std::string_view>& items);

  // False when failing only gives NULL, so that nobody would read the reason.
  bool wants_reason() const { return on_error_[row_] != kNullOnError; }
  void Fail(const std::string& reason) const;

 private:
  friend struct NativeRunner;

  std::array<const void*, 9> arguments_{};
  const int32_t* on_error_ = nullptr;
  void* output_ = nullptr;
  void* output_data_ = nullptr;
  size_t output_width_ = 0;
  size_t row_ = 0;
  bool returned_ = false;
};

// Before making a text that can be far larger than the arguments. Throws kBadValue or kOutOfMemory.
void RequireRoomForValue(size_t bytes);

struct NativeFunction {
  std::string name;  // SQL calls it with the prefix lp_.
  std::vector<Type> parameters;
  Type result;
  std::function<void(NativeCall&)> run;
  bool is_volatile = false;
};

using NativeFunctions = std::vector<NativeFunction>;
void AddCastNatives(NativeFunctions& functions);
void AddJsonNatives(NativeFunctions& functions);
void AddTextNatives(NativeFunctions& functions);
void AddRegexNatives(NativeFunctions& functions);
void AddDateNatives(NativeFunctions& functions);
void AddMathNatives(NativeFunctions& functions);
void AddHashNatives(NativeFunctions& functions);
void AddNumberFormatNatives(NativeFunctions& functions);

// These throw kInvalid for a bad pattern, so that a constant one fails when the statement is compiled.
void CheckRegex(std::string_view pattern);
void CheckDatePattern(std::string_view pattern);

// Throws kInvalid for a bad pattern.
bool RegexMatchesWhole(std::string_view text, std::string_view pattern);
// Of such a match. Empty if there is none.
std::string FirstGroupOfWhole(std::string_view text, std::string_view pattern);

// When the running query began.
int64_t QueryStartMicros();

inline const Type kText = Type::kString;
inline const Type kBytes = Type::kBinary;
inline const Type kLong = Type::kBigInt;
inline const Type kReal = Type::kDouble;
inline const Type kTime = Type::kTimestamp;
inline const Type kTexts = Type::Array(Type::kString);

}  // namespace lakepipe::query
