#include "formats/values/value_types.h"

#include "base/error.h"
#include "base/names.h"
#include "base/text.h"

namespace lakepipe::formats {
namespace {

// Combines the children of two types of the same shape.
void Combine(ValueType& type, const ValueType& seen, void (*combine)(ValueType&, const ValueType&)) {
  if (type.shape != ValueType::kStruct) return combine(type.children.back(), seen.children.back());
  for (size_t i = 0; i < seen.names.size(); ++i) {
    ValueType* field = FieldNamed(type, seen.names[i]);
    field != nullptr ? combine(*field, seen.children[i]) : AddField(type, seen.names[i], seen.children[i]);
  }
}

}  // namespace

ValueType DecimalOf(int precision, int scale) {
  const bool fits = precision >= 1 && precision <= kMaxDecimalPrecision && scale >= 0 && scale <= precision;
  return fits ? Plain(ScalarType::kDecimal, precision, scale) : Plain(ScalarType::kString);
}

ValueType* FieldNamed(ValueType& fields, std::string_view name) {
  const size_t place = PlaceIn(fields.names, name);
  return place == fields.names.size() ? nullptr : &fields.children[place];
}

void AddField(ValueType& fields, std::string_view name, std::optional<ValueType> type) {
  if (!type) return;
  fields.names.emplace_back(name);
  fields.children.push_back(*std::move(type));
}

void AddSchemaField(ValueType& fields, std::string_view name, std::optional<ValueType> type) {
  if (type && FieldNamed(fields, name) != nullptr) {
    throw Error(kCorrupt, "the schema has the field {} in two letter cases, which columns cannot tell apart",
                Excerpt(name));
  }
  AddField(fields, name, std::move(type));
}

std::optional<ValueType> UnlessEmpty(ValueType fields) {
  return fields.children.empty() ? std::nullopt : std::optional(std::move(fields));
}

void Widen(ValueType& type, const ValueType& seen) {
  if (type.shape != seen.shape) return;
  if (type.shape != ValueType::kScalar) return Combine(type, seen, Widen);
  ScalarType& scalar = type.scalar;
  if (scalar.kind == ScalarType::kFloat && seen.scalar.kind == ScalarType::kDouble)
    scalar.kind = ScalarType::kDouble;
  if (scalar.kind == seen.scalar.kind && scalar.scale == seen.scalar.scale)
    scalar.precision = std::max(scalar.precision, seen.scalar.precision);
}

size_t CountFields(const ValueType& type) {
  size_t count = type.names.size();
  for (const ValueType& child : type.children) count += CountFields(child);
  return count;
}

void Reconcile(ValueType& type, const ValueType& seen) {
  if (type.shape == seen.shape && type.shape != ValueType::kScalar) return Combine(type, seen, Reconcile);
  if (type.Name() == seen.Name()) return;
  const auto either = [&](ScalarType::Kind kind) {
    return type.scalar.kind == kind || seen.scalar.kind == kind;
  };
  if (type.shape != seen.shape || either(ScalarType::kJson)) {
    type = Plain(ScalarType::kJson);
  } else if (either(ScalarType::kInteger) && type.scalar.is_numeric() && seen.scalar.is_numeric()) {
    if (type.scalar.kind == ScalarType::kInteger) type = seen;
  } else if (either(ScalarType::kDate) && type.scalar.is_time() && seen.scalar.is_time()) {
    type = Plain(ScalarType::kTimestamp);
  } else {
    type = Plain(ScalarType::kString);
  }
}

}  // namespace lakepipe::formats
