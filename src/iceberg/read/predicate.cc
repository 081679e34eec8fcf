#include "iceberg/read/predicate.h"

#include <algorithm>

namespace lakepipe::iceberg {
namespace {

bool IsUnknown(const Datum& value) { return std::holds_alternative<std::monostate>(value); }

bool IsInBuckets(const ValueRange& range, TypeId type, const Datum& value) {
  return std::ranges::all_of(range.buckets, [&](const auto& known) {
    const auto& [transform, first, last] = known;
    const int64_t bucket = std::get<int64_t>(transform.Apply(type, value));
    return bucket >= first && bucket <= last;
  });
}

// For values that are neither NULL nor, unless both bounds are, NaN.
Possible Between(const Predicate& test, const ValueRange& range) {
  const bool has_lower = !IsUnknown(range.lower);
  const bool has_upper = !IsUnknown(range.upper);
  if (test.kind != Predicate::kIn) {
    const Datum& value = test.values[0];
    if (test.kind == Predicate::kLess)
      return {!has_lower || IsBefore(range.lower, value), !has_upper || !IsBefore(range.upper, value), false};
    return {!has_upper || IsBefore(value, range.upper), !has_lower || !IsBefore(value, range.lower), false};
  }
  const auto first =
      has_lower ? std::ranges::lower_bound(test.values, range.lower, IsBefore) : test.values.begin();
  const auto end =
      has_upper ? std::upper_bound(first, test.values.end(), range.upper, IsBefore) : test.values.end();
  const bool may_match =
      std::any_of(first, end, [&](const Datum& one) { return IsInBuckets(range, test.field.type, one); });
  const bool is_one_value = has_lower && has_upper && !IsBefore(range.lower, range.upper);
  return {may_match, !may_match || !is_one_value, false};
}

Possible OfTest(const Predicate& test, ValueRange range) {
  range.may_have_nans &= test.field.type == TypeId::kFloat || test.field.type == TypeId::kDouble;
  if (test.kind == Predicate::kIsNull)
    return {range.may_have_nulls, range.may_have_others || range.may_have_nans, false};
  if (test.convert) {
    range.buckets.clear();
    if (!IsUnknown(range.lower)) range.lower = test.convert(range.lower, false);
    if (!IsUnknown(range.upper)) range.upper = test.convert(range.upper, true);
  }
  constexpr Possible kNothing{false, false, false};
  const Possible others = range.may_have_others ? Between(test, range) : kNothing;
  const Possible nans =
      range.may_have_nans ? Between(test, {.lower = std::nan(""), .upper = std::nan("")}) : kNothing;
  return {others.is_true || nans.is_true, others.is_false || nans.is_false, range.may_have_nulls};
}

Possible Negation(Possible one) { return {one.is_false, one.is_true, one.is_null}; }

Possible Conjunction(Possible a, Possible b) {
  return {a.is_true && b.is_true, a.is_false || b.is_false,
          (a.is_null && (b.is_true || b.is_null)) || (b.is_null && a.is_true)};
}

}  // namespace

void ValueRange::Narrow(ValueRange other) {
  may_have_nulls &= other.may_have_nulls;
  may_have_nans &= other.may_have_nans;
  may_have_others &= other.may_have_others;
  // Old writers gave NaN as a bound, and then neither bound holds.
  if (!IsNan(other.lower) && !IsNan(other.upper)) {
    if (!IsUnknown(other.lower) && (IsUnknown(lower) || IsBefore(lower, other.lower)))
      lower = std::move(other.lower);
    if (!IsUnknown(other.upper) && (IsUnknown(upper) || IsBefore(other.upper, upper)))
      upper = std::move(other.upper);
  }
  buckets.insert(buckets.end(), other.buckets.begin(), other.buckets.end());
}

Possible Predicate::Over(const std::function<ValueRange(const Predicate&)>& range_of) const {
  if (kind == kUnknown) return {};
  if (kind == kNot) return Negation(operands[0].Over(range_of));
  if (kind != kAnd && kind != kOr) {
    ValueRange range;
    range.Narrow(range_of(*this));
    return OfTest(*this, std::move(range));
  }
  Possible all{true, false, false};
  for (const Predicate& operand : operands) {
    const Possible one = operand.Over(range_of);
    all = Conjunction(all, kind == kAnd ? one : Negation(one));
  }
  return kind == kAnd ? all : Negation(all);
}

std::vector<const Predicate*> Predicate::Tests() const {
  std::vector<const Predicate*> tests;
  if (field.id != 0) tests.push_back(this);
  for (const Predicate& operand : operands) std::ranges::copy(operand.Tests(), std::back_inserter(tests));
  return tests;
}

bool IsBefore(const Datum& a, const Datum& b) { return IsNan(b) ? !IsNan(a) : a < b; }

Datum AfterPrefix(std::string prefix) {
  while (prefix.ends_with('\xFF')) prefix.pop_back();
  if (prefix.empty()) return {};
  ++prefix.back();
  return prefix;
}

}  // namespace lakepipe::iceberg
