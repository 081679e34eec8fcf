#pragma once

#include <functional>

#include "iceberg/spec/partition.h"

// Decides from bounds and counts alone whether rows can match a condition, or must.
namespace lakepipe::iceberg {

// All that is known of one field's values in some rows. By default that is nothing.
struct ValueRange {
  bool may_have_nulls = true;
  bool may_have_nans = true;
  bool may_have_others = true;
  // Of the others, and NULL where unknown. They need not occur.
  Datum lower;
  Datum upper;
  // Each value's bucket under a transform is from the first number to the second.
  std::vector<std::tuple<Transform, int64_t, int64_t>> buckets;

  // Adds what another source knows of the same rows.
  void Narrow(ValueRange other);
};

// The results that a predicate may have in some rows.
struct Possible {
  bool is_true = true;
  bool is_false = true;
  bool is_null = true;

  bool only_true() const { return !is_false && !is_null; }
};

// A condition on rows, with SQL's three truth values, in which NaN equals itself and exceeds all numbers.
struct Predicate {
  enum Kind { kUnknown, kAnd, kOr, kNot, kIsNull, kIn, kLess, kGreater };

  Kind kind = kUnknown;  // Stands for whatever cannot be said here.
  std::vector<Predicate> operands;
  Field field;
  bool is_nested = false;
  std::vector<Datum> values;  // None is NULL. Those of kIn ascend.
  // If the field is compared as another type: gives a bound in that type, or NULL.
  std::function<Datum(const Datum& bound, bool is_upper)> convert;

  Possible Over(const std::function<ValueRange(const Predicate& test)>& range_of) const;
  // The tests of single fields in it.
  std::vector<const Predicate*> Tests() const;
};

// In the order that a Predicate has. Both are of one kind, and not NULL.
bool IsBefore(const Datum& a, const Datum& b);
// The least bytes above all that start with `prefix`, or NULL.
Datum AfterPrefix(std::string prefix);

}  // namespace lakepipe::iceberg
