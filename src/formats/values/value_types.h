#pragma once

#include "formats/values/scalar.h"

// Builds, widens and compares the types of decoded values.
namespace lakepipe::formats {

// Building and combining the types that messages call for.

inline ValueType Plain(ScalarType::Kind kind, int precision = 0, int scale = 0) {
  return {.scalar = {kind, precision, scale, Fidelity::kUnrounded}};
}
inline ValueType ArrayOf(ValueType element) {
  return {.shape = ValueType::kArray, .children = {std::move(element)}};
}
inline ValueType MapOf(ValueType key, ValueType value) {
  return {.shape = ValueType::kMap, .children = {std::move(key), std::move(value)}};
}
// Text where no column could hold the number.
ValueType DecimalOf(int precision, int scale);

// Ignores letter case. Null if there is none.
ValueType* FieldNamed(ValueType& fields, std::string_view name);
// Does nothing for no type, as of an empty struct, which Parquet cannot hold.
void AddField(ValueType& fields, std::string_view name, std::optional<ValueType> type);
// The same for a field of a writer's schema. Throws kCorrupt if only letter case tells it from another.
void AddSchemaField(ValueType& fields, std::string_view name, std::optional<ValueType> type);
std::optional<ValueType> UnlessEmpty(ValueType fields);

// Makes the changes that Iceberg allows: new fields, INT to BIGINT, FLOAT to DOUBLE, and more digits.
void Widen(ValueType& type, const ValueType& seen);

// At every depth.
size_t CountFields(const ValueType& type);

// Makes a type hold the values of another too, if only as text.
void Reconcile(ValueType& type, const ValueType& seen);

}  // namespace lakepipe::formats
