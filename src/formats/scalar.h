#pragma once

#include <vector>

#include "base/calendar.h"
#include "base/numbers.h"
#include "formats/json_reader.h"

namespace lakepipe::formats {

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
  bool exact = false;  // Refuses to cut the fraction off a number that goes into an integer.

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

// Why Convert() refused.
std::string ExplainRefusal(const JsonValue& value, const ScalarType& type);
std::string ExplainMalformed(std::string_view text, std::string_view problem);

}  // namespace lakepipe::formats
