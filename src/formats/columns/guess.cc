#include "formats/columns/guess.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/limits.h"
#include "base/text.h"
#include "formats/values/digits.h"
#include "formats/values/value_types.h"

namespace lakepipe::formats {
namespace {

constexpr int kDeepestGuess = 32;
// An object with more keys is a MAP, whatever they are.
constexpr size_t kMostGuessedFields = 500;
// So is one that has this many in all, though only a few in each message: fewer will do if they are numbered.
constexpr size_t kManySparseKeys = 50;
constexpr size_t kManyNumberedKeys = 16;
constexpr size_t kSparseness = 4;

const ValueType kNothingSettled;

ValueType GuessNumber(std::string_view text) {
  if (text.find_first_of(".eE") == std::string_view::npos) {
    return ParseInteger(text) ? Plain(ScalarType::kInteger, 64)
                              : DecimalOf(std::max<int>(text.size(), kMaxDecimalPrecision), 0);
  }
  if (KeepsDigits(text, ParseDouble(text).value_or(0))) return Plain(ScalarType::kDouble);
  constexpr int kScale = 18;
  return ParseDecimal(text, kMaxDecimalPrecision, kScale, Rounding::kExact)
             ? DecimalOf(kMaxDecimalPrecision, kScale)
             : Plain(ScalarType::kString);
}

ValueType GuessText(std::string_view text) {
  const bool dated = text.size() >= 10 && text[4] == '-' && text[7] == '-' && ParseLocalTimestamp(text) &&
                     !HasNanoseconds(text);
  return Plain(!dated ? ScalarType::kString : text.size() == 10 ? ScalarType::kDate : ScalarType::kTimestamp);
}

void Merge(ValueType& type, ValueType seen);

void MakeMap(ValueType& fields) {
  ValueType value = std::move(fields.children[0]);
  for (size_t i = 1; i < fields.children.size(); ++i) Merge(value, std::move(fields.children[i]));
  fields = MapOf(Plain(ScalarType::kString), std::move(value));
}

// Adds one key of an object to a struct or a map. Returns whether the struct lacked it.
bool MergeKey(ValueType& type, std::string_view key, ValueType seen) {
  ValueType* known = type.shape == ValueType::kMap ? &type.children.back() : FieldNamed(type, key);
  if (known != nullptr) {
    Merge(*known, std::move(seen));
    return false;
  }
  AddField(type, key, std::move(seen));
  if (type.names.size() > kMostGuessedFields) MakeMap(type);
  return true;
}

void Merge(ValueType& type, ValueType seen) {
  if (type.shape == ValueType::kStruct && seen.shape == ValueType::kMap) MakeMap(type);
  if (seen.shape == ValueType::kStruct &&
      (type.shape == ValueType::kMap || type.shape == ValueType::kStruct)) {
    if (type.shape == ValueType::kStruct) type.widest = std::max(type.widest, seen.widest);
    for (size_t i = 0; i < seen.names.size(); ++i) MergeKey(type, seen.names[i], std::move(seen.children[i]));
  } else if (type.shape == seen.shape && type.shape != ValueType::kScalar) {
    Merge(type.children.back(), std::move(seen.children.back()));
  } else {
    Reconcile(type, seen);
  }
}

std::optional<ValueType> Guess(const JsonNode& node, int depth);

std::optional<ValueType> GuessArray(const JsonNode& array, int depth) {
  std::optional<ValueType> element;
  for (const JsonNode* child = array.first_child(); child != array.next(); child = child->next()) {
    if (auto seen = Guess(*child, depth + 1))
      element ? Merge(*element, *std::move(seen)) : void(element = std::move(seen));
  }
  return element.transform(ArrayOf);
}

std::optional<ValueType> GuessObject(const JsonNode& object, int depth) {
  ValueType type{ValueType::kStruct};
  bool needs_map = false;
  for (const JsonNode* child = object.first_child(); child != object.next(); child = child->next()) {
    auto seen = Guess(*child, depth + 1);
    if (!seen) continue;
    // Only a map tells two keys apart by their letter case.
    const bool is_new = MergeKey(type, child->key, *std::move(seen));
    needs_map |= !is_new || !IsNameable(child->key);
  }
  if (type.shape == ValueType::kStruct) type.widest = type.names.size();
  if (type.shape == ValueType::kStruct && needs_map) MakeMap(type);
  return UnlessEmpty(std::move(type));
}

// Nothing for a value that does not tell: null, or an empty array or object.
std::optional<ValueType> Guess(const JsonNode& node, int depth) {
  const JsonValue& value = node.value;
  if (value.absent()) return std::nullopt;
  if (value.kind == JsonValue::kBoolean) return Plain(ScalarType::kBoolean);
  if (value.kind == JsonValue::kNumber) return GuessNumber(value.text);
  if (value.kind == JsonValue::kString) return GuessText(value.text);
  if (depth >= kDeepestGuess) return Plain(ScalarType::kJson);
  return value.kind == JsonValue::kArray ? GuessArray(node, depth) : GuessObject(node, depth);
}

void GrowNumber(std::string_view text, ScalarType& type) {
  const auto fits = [&](int digits) {
    return ParseDecimal(text, digits, type.scale, Rounding::kExact).has_value();
  };
  if (type.kind == ScalarType::kDecimal && !fits(type.precision) && fits(kMaxDecimalPrecision))
    type.precision = kMaxDecimalPrecision;
  const auto integer = type.kind == ScalarType::kInteger ? ParseInteger(text) : std::nullopt;
  if (integer && type.precision < 64 &&
      std::cmp_greater_equal(std::bit_width(static_cast<uint64_t>(*integer < 0 ? ~*integer : *integer)),
                             type.precision))
    type.precision = 64;
}

bool HasDigit(const std::string& key) { return std::ranges::any_of(key, IsDigit); }

// A number, a date, an address, or a hash.
bool IsValue(const std::string& key) {
  constexpr size_t kShortestHash = 16;
  const bool is_hash =
      key.size() >= kShortestHash && key.find_first_not_of("0123456789abcdefABCDEF-x") == std::string::npos;
  const bool is_mail = key.find('@', 1) != std::string::npos && key.contains('.');
  const bool is_time = key.size() > 10 && key[4] == '-' && ParseLocalTimestamp(key);
  return is_mail || is_time || (HasDigit(key) && (is_hash || std::ranges::none_of(key, IsLetter)));
}

bool KeysLookLikeData(const ValueType& fields) {
  const Strings& keys = fields.names;
  if (std::ranges::all_of(keys, IsValue)) return true;
  // A struct that a schema gave has no `widest`.
  if (fields.widest == 0 || keys.size() < kSparseness * fields.widest) return false;
  const auto numbered = static_cast<size_t>(std::ranges::count_if(keys, HasDigit));
  const bool alike = std::ranges::all_of(
      fields.children, [&](const ValueType& value) { return value.Name() == fields.children[0].Name(); });
  return (numbered >= kManyNumberedKeys && 2 * numbered > keys.size()) ||
         (alike && keys.size() >= kManySparseKeys);
}

void FinishGuess(ValueType& type) {
  const auto shadows = [&](const std::string& key) { return IsPathIntoSibling(type, key); };
  if (type.shape == ValueType::kStruct &&
      (KeysLookLikeData(type) || std::ranges::any_of(type.names, shadows)))
    MakeMap(type);
  type.widest = 0;
  for (ValueType& child : type.children) FinishGuess(child);
}

}  // namespace

bool IsPathIntoSibling(const ValueType& fields, std::string_view key) {
  for (size_t i = 0; key.contains('.') && i < fields.names.size(); ++i) {
    const std::string& name = fields.names[i];
    if (key.size() <= name.size() || key[name.size()] != '.' ||
        !EqualsIgnoreCase(key.substr(0, name.size()), name))
      continue;
    const std::string_view rest = key.substr(name.size() + 1);
    const ValueType& sibling = fields.children[i];
    const auto is_rest = [&](const std::string& field) { return EqualsIgnoreCase(field, rest); };
    if (sibling.shape == ValueType::kArray || sibling.shape == ValueType::kMap ||
        std::ranges::any_of(sibling.names, is_rest) || IsPathIntoSibling(sibling, rest))
      return true;
  }
  return false;
}

bool IsNameable(std::string_view key) {
  return !key.empty() && key.size() <= limits::kNameBytes && !key.contains('\0');
}

void Grow(const JsonNode& object, ValueType& columns, const ValueType& settled) {
  if (columns.shape == ValueType::kScalar) return GrowNumber(object.value.text, columns.scalar);
  if (object.value.kind != (columns.shape == ValueType::kArray ? JsonValue::kArray : JsonValue::kObject))
    return;
  for (const JsonNode* child = object.first_child(); child != object.next(); child = child->next()) {
    ValueType* part =
        columns.shape == ValueType::kStruct ? FieldNamed(columns, child->key) : &columns.children.back();
    if (part == nullptr) {
      // One too many is enough to be refused.
      if (columns.names.size() <= limits::kColumns) AddField(columns, child->key, Guess(*child, 0));
    } else if (const size_t place = part - columns.children.data(); place < settled.children.size()) {
      Grow(*child, *part, settled.children[place]);
    } else if (auto guess = Guess(*child, 0)) {
      Merge(*part, *std::move(guess));
    }
  }
}

void FinishGuesses(ValueType& columns, const ValueType& settled) {
  for (size_t i = 0; i < columns.children.size(); ++i) {
    i < settled.children.size() ? FinishGuesses(columns.children[i], settled.children[i])
                                : FinishGuess(columns.children[i]);
  }
}

void MarkGuesses(ValueType& columns, const ValueType& declared) {
  for (size_t i = 0; i < columns.children.size(); ++i) {
    const bool is_declared = i < declared.children.size();
    if (!is_declared) columns.children[i].scalar.fidelity = Fidelity::kLossless;
    MarkGuesses(columns.children[i], is_declared ? declared.children[i] : kNothingSettled);
  }
}

}  // namespace lakepipe::formats
