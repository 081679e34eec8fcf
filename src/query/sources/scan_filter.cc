#include "query/sources/scan_filter.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <ranges>

#include "base/calendar.h"
#include "query/table_columns.h"
#include "query/types.h"

namespace lakepipe::query {
namespace {

using iceberg::Datum;
using iceberg::Predicate;
using iceberg::TypeId;
using Conversion = decltype(Predicate::convert);

void CollectConstants(const Filter& filter, std::map<std::string, Type>& constants) {
  for (const std::string& sql : filter.constants) {
    if (!filter.type.is_nested() && !filter.type.is_interval() && filter.type.kind != Type::kNull)
      constants[sql] = StorageType(filter.type);
  }
  for (const Filter& operand : filter.operands) CollectConstants(operand, constants);
}

// By their SQL.
std::map<std::string, Datum> EvaluateConstants(Engine& engine, const Filter& filter) try {
  std::map<std::string, Type> constants;
  CollectConstants(filter, constants);
  std::map<std::string, Datum> values;
  if (constants.empty()) return values;
  Strings items;
  arrow::FieldVector fields;
  for (const auto& [sql, type] : constants) {
    items.push_back(fmt::format("({})::{}", sql, DuckType(type)));
    fields.push_back(arrow::field("", ArrowType(type)));
  }
  PreparedQuery(engine, "SELECT " + Join(items), {}, arrow::schema(fields)).Run([&](const auto& row) {
    for (int i = 0; const auto& [sql, type] : constants) {
      const arrow::ArrayData& value = *row->column_data(i++);
      if (value.IsValid(0)) values[sql] = iceberg::DatumAt(value, 0, FieldFor({.type = type}).type);
    }
  });
  return values;
} catch (const Error& error) {
  // The query itself will say so, if it comes to that constant.
  if (error.code() != kBadValue) throw;
  return {};
}

// Every time zone is less than a day from UTC.
Conversion TimeConversion(TypeId from, TypeId to, bool is_zoned) {
  const bool is_shifted = is_zoned && (from == TypeId::kTimestampTz || to == TypeId::kTimestampTz);
  return [=](const Datum& bound, bool is_upper) -> Datum {
    Int128 micros = Int128{std::get<int64_t>(bound)} * (from == TypeId::kDate ? kMicrosPerDay : 1);
    if (is_shifted) micros += is_upper ? kMicrosPerDay : -kMicrosPerDay;
    if (micros < INT64_MIN || micros > INT64_MAX) return {};
    return FloorDivide(static_cast<int64_t>(micros), to == TypeId::kDate ? kMicrosPerDay : 1);
  };
}

Conversion DecimalConversion(int more_digits) {
  return [factor = PowerOfTen(more_digits)](const Datum& bound, bool) -> Datum {
    const Int128 unscaled =
        std::holds_alternative<int64_t>(bound) ? std::get<int64_t>(bound) : std::get<Int128>(bound);
    Int128 scaled = 0;
    return __builtin_mul_overflow(unscaled, factor, &scaled) ? Datum() : Datum(scaled);
  };
}

// An empty one if the values stay as they are, and nothing if their order may not.
std::optional<Conversion> ConversionTo(const iceberg::Field& from, const iceberg::Field& to, bool is_zoned) {
  const auto is_time = [](TypeId type) {
    return type == TypeId::kDate || type == TypeId::kTimestamp || type == TypeId::kTimestampTz;
  };
  const bool is_integer = from.type == TypeId::kInt || from.type == TypeId::kLong;
  if (iceberg::CanPromote(from, to)) return Conversion();
  if (is_time(from.type) && is_time(to.type)) return TimeConversion(from.type, to.type, is_zoned);
  if (is_integer && to.type == TypeId::kDouble)
    return [](const Datum& bound, bool) -> Datum { return static_cast<double>(std::get<int64_t>(bound)); };
  if ((is_integer || from.type == TypeId::kDecimal) && to.type == TypeId::kDecimal && to.scale >= from.scale)
    return DecimalConversion(to.scale - from.scale);
  return std::nullopt;
}

Predicate StartsWith(Predicate test) {
  Predicate below = test;
  below.kind = test.kind = Predicate::kLess;
  below.values = {iceberg::AfterPrefix(std::get<std::string>(test.values[0]))};
  if (!std::holds_alternative<std::string>(below.values[0])) return {};
  return {Predicate::kAnd, {{Predicate::kNot, {std::move(test)}}, std::move(below)}};
}

Predicate TestOf(const Filter& filter, const iceberg::Schema& schema,
                 const std::map<std::string, Datum>& constants) {
  if (filter.path[0] >= std::ssize(schema.fields)) return {};
  const iceberg::Field* field = &schema.fields[filter.path[0]];
  for (const int index : filter.path | std::views::drop(1)) field = &field->children.at(index);
  if (iceberg::IsNested(field->type)) return {};
  Predicate test{.kind = Predicate::kIsNull, .field = *field, .is_nested = filter.path.size() > 1};
  if (filter.kind == Filter::kIsNull) return test;
  for (const std::string& sql : filter.constants) {
    if (!constants.contains(sql)) return {};
    test.values.push_back(constants.at(sql));
  }
  const auto conversion = filter.type.kind == Type::kJson
                              ? std::nullopt
                              : ConversionTo(*field, FieldFor({.type = filter.type}), filter.is_zoned);
  if (!conversion) return {};
  test.convert = *conversion;
  if (filter.kind == Filter::kStartsWith) return StartsWith(std::move(test));
  test.kind = filter.kind == Filter::kIn     ? Predicate::kIn
              : filter.kind == Filter::kLess ? Predicate::kLess
                                             : Predicate::kGreater;
  std::ranges::sort(test.values, iceberg::IsBefore);
  return test;
}

Predicate Translated(const Filter& filter, const iceberg::Schema& schema,
                     const std::map<std::string, Datum>& constants) {
  if (filter.kind == Filter::kUnknown) return {};
  if (!filter.path.empty()) return TestOf(filter, schema, constants);
  Predicate predicate{filter.kind == Filter::kAnd  ? Predicate::kAnd
                      : filter.kind == Filter::kOr ? Predicate::kOr
                                                   : Predicate::kNot};
  for (const Filter& operand : filter.operands)
    predicate.operands.push_back(Translated(operand, schema, constants));
  return predicate;
}

}  // namespace

Predicate ToPredicate(Engine& engine, const Filter& filter, const iceberg::Schema& schema) {
  return Translated(filter, schema, EvaluateConstants(engine, filter));
}

}  // namespace lakepipe::query
