#include "formats/value_types.h"

#include "base/limits.h"
#include "base/text.h"

namespace lakepipe::formats {
namespace {

constexpr int kDeepestGuess = 32;

ValueType GuessNumber(std::string_view text) {
  if (text.find_first_of(".eE") != std::string_view::npos) return Plain(ScalarType::kDouble);
  return ParseInteger(text) ? Plain(ScalarType::kInteger, 64)
                            : DecimalOf(std::max<int>(text.size(), kMaxDecimalPrecision), 0);
}

ValueType GuessText(std::string_view text) {
  const bool dated = text.size() >= 10 && text[4] == '-' && text[7] == '-' && ParseLocalTimestamp(text);
  return Plain(!dated ? ScalarType::kString : text.size() == 10 ? ScalarType::kDate : ScalarType::kTimestamp);
}

std::optional<ValueType> Guess(const JsonNode& node, int depth) {
  const JsonValue& value = node.value;
  if (value.absent()) return std::nullopt;
  if (value.kind == JsonValue::kBoolean) return Plain(ScalarType::kBoolean);
  if (value.kind == JsonValue::kNumber) return GuessNumber(value.text);
  if (value.kind == JsonValue::kString) return GuessText(value.text);
  if (depth >= kDeepestGuess) return Plain(ScalarType::kJson);

  std::optional<ValueType> all;
  for (const JsonNode* child = node.first_child(); child != node.next(); child = child->next()) {
    auto seen = Guess(*child, depth + 1);
    if (!seen) continue;
    if (value.kind == JsonValue::kObject) {
      const bool nameable =
          !child->key.empty() && child->key.size() <= limits::kNameBytes && !child->key.contains('\0');
      if (!nameable || (all && all->names.size() >= limits::kColumns)) return Plain(ScalarType::kJson);
      seen = ValueType{
          .shape = ValueType::kStruct, .children = {*std::move(seen)}, .names = {std::string(child->key)}};
    }
    all ? Reconcile(*all, *seen) : void(all = std::move(seen));
  }
  return all && value.kind == JsonValue::kArray ? ArrayOf(*std::move(all)) : all;
}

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
  const auto found = std::ranges::find_if(
      fields.names, [&](const std::string& known) { return EqualsIgnoreCase(known, name); });
  return found == fields.names.end() ? nullptr : &fields.children[found - fields.names.begin()];
}

void AddField(ValueType& fields, std::string_view name, std::optional<ValueType> type) {
  if (!type) return;
  fields.names.emplace_back(name);
  fields.children.push_back(*std::move(type));
}

std::optional<ValueType> UnlessEmpty(ValueType fields) {
  return fields.children.empty() ? std::nullopt : std::optional(std::move(fields));
}

void Widen(ValueType& type, const ValueType& seen) {
  if (type.shape != seen.shape) return;
  if (type.shape != ValueType::kScalar) return Combine(type, seen, Widen);
  ScalarType& scalar = type.scalar;
  if (scalar.kind == ScalarType::kFloat && seen.scalar.kind == ScalarType::kDouble) scalar = seen.scalar;
  if (scalar.kind == seen.scalar.kind && scalar.scale == seen.scalar.scale)
    scalar.precision = std::max(scalar.precision, seen.scalar.precision);
}

std::optional<ValueType> GuessType(const JsonNode& node) { return Guess(node, 0); }

void Reconcile(ValueType& type, const ValueType& seen) {
  if (type.shape == seen.shape && type.shape != ValueType::kScalar) return Combine(type, seen, Reconcile);
  if (type == seen) return;
  const auto [low, high] = std::minmax({type.scalar.kind, seen.scalar.kind});
  if (type.shape != seen.shape || low == ScalarType::kJson) {
    type = Plain(ScalarType::kJson);
  } else if (low == ScalarType::kInteger && high <= ScalarType::kDecimal) {
    if (type.scalar.kind == low) type = seen;
  } else {
    type = Plain(low == ScalarType::kDate ? ScalarType::kTimestamp : ScalarType::kString);
  }
}

}  // namespace lakepipe::formats
