#pragma once

#include <vector>

#include "base/calendar.h"
#include "base/numbers.h"
#include "formats/json/parser/json_reader.h"

namespace lakepipe::formats {

// How much of a value must survive its conversion. Each level refuses all that those before it do.
enum class Fidelity {
  kCast,       // As much as in Spark's CAST.
  kUncut,      // An integer takes no fraction, and booleans and numbers are not each other.
  kUnrounded,  // Nor is a decimal or a whole number rounded, or a time or an offset dropped.
  kLossless,   // Every digit counts, because nobody chose the type.
};

// What a number or bytes stand for in Kafka Connect's and Debezium's messages.
struct LogicalType {
  enum Kind {
    kNone,
    kDecimal,        // Unscaled, in big-endian two's complement.
    kScaledDecimal,  // The same in a struct with its scale.
    kDate,
    kTime,
    kWallClock,
    kInstant,
    kZoned,  // ISO 8601.
    kJson,
    kBits,  // Little-endian.
    // For a message without a schema, where the user has not said.
    kDecimalOrText,
    kUnknownUnit,
  };

  Kind kind = kNone;
  int digits = 0;           // Of a second, in a count.
  std::optional<int> size;  // A decimal's scale, or the number of bits.

  bool is_count() const { return kind == kDate || kind == kTime || kind == kWallClock || kind == kInstant; }
  bool operator==(const LogicalType&) const = default;
};

// What text or a JSON value is converted to.
struct ScalarType {
  enum Kind {
    kJson,
    kString,
    kBoolean,
    kInteger,
    kFloat,
    kDouble,
    kDecimal,
    kDate,
    kTimestamp,
    kTimestampNtz,
    kBinary,
  };
  Kind kind = kJson;
  int precision = 0;  // Bits of an integer, digits of a decimal.
  int scale = 0;
  Fidelity fidelity = Fidelity::kCast;
  LogicalType logical;  // For a value that no schema explains.

  bool is_text() const { return kind == kJson || kind == kString; }
  bool is_numeric() const {
    return kind == kInteger || kind == kFloat || kind == kDouble || kind == kDecimal;
  }
  bool is_time() const { return kind == kDate || kind == kTimestamp || kind == kTimestampNtz; }
  std::string Name() const;
  bool operator==(const ScalarType&) const = default;
};

// What a column holds.
struct ValueType {
  enum Shape { kScalar, kArray, kMap, kStruct };

  Shape shape = kScalar;
  ScalarType scalar;
  std::vector<ValueType> children;  // An array's element; a map's key and value; a struct's fields.
  std::vector<std::string> names;   // Of a struct's fields.
  size_t widest = 0;                // While a struct is being guessed, the most keys that one object had.

  std::string Name() const;
  bool operator==(const ValueType&) const = default;
};

// The member that the type uses is set. Booleans, dates and timestamps are integers.
struct Scalar {
  Int128 integer = 0;
  double real = 0;
  std::string_view text;
  std::string storage;  // Behind `text`, when that is not part of the input.
};

// Converts a value that is not absent(). Plain text converts as a JSON string does.
bool Convert(const JsonValue& value, const ScalarType& type, const TimeZone& zone, Scalar& out);

// The years 1 to 9999. A count beyond them is nearly always in a smaller unit than it was taken for.
inline constexpr int64_t kFirstEpochMicros = -62'135'596'800 * kMicrosPerSecond;
inline constexpr int64_t kEndEpochMicros = 253'402'300'800 * kMicrosPerSecond;
inline constexpr std::string_view kEpochHint =
    "a number counts seconds, so use timestamp_millis or timestamp_micros";

// Why Convert() refused.
std::string ExplainRefusal(const JsonValue& value, const ScalarType& type, const TimeZone& zone);
std::string ExplainMalformed(std::string_view text, std::string_view problem);
// The reason under the column's name, unless that is empty or the reason is about a document as a whole.
std::string BlameColumn(std::string_view column, std::string_view reason);

}  // namespace lakepipe::formats
