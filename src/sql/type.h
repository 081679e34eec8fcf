#pragma once

#include <string>
#include <vector>

// Spark's types, and the quoting of names and text.
namespace lakepipe::sql {

struct Type {
  enum Kind {
    kNull,
    kBoolean,
    kTinyInt,
    kSmallInt,
    kInt,
    kBigInt,
    kDecimal,
    kFloat,
    kDouble,
    kString,
    kBinary,
    kDate,
    kTimestampNtz,
    kTimestamp,
    kJson,
    kMonthInterval,
    kDayInterval,
    kArray,
    kMap,
    kStruct,
  };

  Kind kind = kNull;
  int precision = 0;  // Digits of a decimal; the most characters of a VARCHAR or CHAR; bytes of a FIXED.
  int scale = 0;
  bool padded = false;             // CHAR, as opposed to VARCHAR.
  bool is_time = false;            // TIME, which is a string outside its column.
  std::vector<Type> children;      // An array's element; a map's key and value; a struct's fields.
  std::vector<std::string> names;  // Of a struct's fields.

  Type() = default;
  Type(Kind of) : kind(of) {}
  static Type Decimal(int precision, int scale);
  static Type Time();
  static Type Fixed(int bytes);
  static Type Array(Type element);
  static Type Map(Type key, Type value);
  static Type Struct(std::vector<std::string> names, std::vector<Type> fields);

  bool is_integer() const { return kind == kTinyInt || kind == kSmallInt || kind == kInt || kind == kBigInt; }
  bool is_floating() const { return kind == kFloat || kind == kDouble; }
  bool is_numeric() const { return is_integer() || kind == kDecimal || is_floating(); }
  bool is_datetime() const { return kind == kDate || kind == kTimestampNtz || kind == kTimestamp; }
  bool is_interval() const { return kind == kMonthInterval || kind == kDayInterval; }
  bool is_fixed() const { return kind == kBinary && precision > 0; }
  bool is_textual() const { return kind == kString || kind == kJson; }
  bool is_nested() const { return kind == kArray || kind == kMap || kind == kStruct; }
  int integer_bits() const { return kind == kTinyInt ? 8 : kind == kSmallInt ? 16 : kind == kInt ? 32 : 64; }

  // As DDL spells it, such as "array<decimal(8,2)>".
  std::string ToString() const;
  bool operator==(const Type&) const = default;
};

// In backticks, if it needs them.
std::string QuoteName(std::string_view name);
// As a string literal.
std::string QuoteText(std::string_view text);

}  // namespace lakepipe::sql
