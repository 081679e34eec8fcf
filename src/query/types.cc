#include "query/types.h"

#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace lakepipe::query {
namespace {

using formats::ScalarType;
using formats::ValueType;
using KindPair = std::pair<Type::Kind, ScalarType::Kind>;

constexpr KindPair kScalarKinds[] = {{Type::kJson, ScalarType::kJson},
                                     {Type::kString, ScalarType::kString},
                                     {Type::kBoolean, ScalarType::kBoolean},
                                     {Type::kFloat, ScalarType::kFloat},
                                     {Type::kDouble, ScalarType::kDouble},
                                     {Type::kDecimal, ScalarType::kDecimal},
                                     {Type::kDate, ScalarType::kDate},
                                     {Type::kTimestamp, ScalarType::kTimestamp},
                                     {Type::kTimestampNtz, ScalarType::kTimestampNtz},
                                     {Type::kBinary, ScalarType::kBinary}};

}  // namespace

std::string DuckType(const Type& type) {
  switch (type.kind) {
    case Type::kNull:
    case Type::kInt: return "INTEGER";
    case Type::kMonthInterval:
    case Type::kDayInterval: return "BIGINT";
    case Type::kString:
    case Type::kJson: return "VARCHAR";
    case Type::kBinary: return "BLOB";
    case Type::kTimestampNtz: return "TIMESTAMP";
    case Type::kArray: return DuckType(type.children[0]) + "[]";
    case Type::kMap:
      return fmt::format("MAP({}, {})", DuckType(type.children[0]), DuckType(type.children[1]));
    case Type::kStruct: {
      Strings fields;
      for (const Type& field : type.children)
        fields.push_back(fmt::format("f{} {}", fields.size(), DuckType(field)));
      return "STRUCT(" + Join(fields) + ")";
    }
    default: return Upper(type.ToString());
  }
}

std::shared_ptr<arrow::DataType> ArrowType(const Type& type) {
  switch (type.kind) {
    case Type::kBoolean: return arrow::boolean();
    case Type::kTinyInt: return arrow::int8();
    case Type::kSmallInt: return arrow::int16();
    case Type::kNull:
    case Type::kInt: return arrow::int32();
    case Type::kBigInt:
    case Type::kMonthInterval:
    case Type::kDayInterval: return arrow::int64();
    case Type::kDecimal: return arrow::decimal128(type.precision, type.scale);
    case Type::kFloat: return arrow::float32();
    case Type::kDouble: return arrow::float64();
    case Type::kString:
    case Type::kJson: return arrow::utf8();
    case Type::kBinary: return arrow::binary();
    case Type::kDate: return arrow::date32();
    case Type::kTimestamp:
    case Type::kTimestampNtz: return arrow::timestamp(arrow::TimeUnit::MICRO);
    case Type::kArray: return arrow::list(ArrowType(type.children[0]));
    case Type::kMap: return arrow::map(ArrowType(type.children[0]), ArrowType(type.children[1]));
    case Type::kStruct: break;
  }
  arrow::FieldVector fields;
  for (const Type& field : type.children)
    fields.push_back(arrow::field(fmt::format("f{}", fields.size()), ArrowType(field)));
  return arrow::struct_(fields);
}

Type MapLeaves(Type type, const std::function<Type(Type)>& change) {
  if (!type.is_nested()) return change(std::move(type));
  for (Type& child : type.children) child = MapLeaves(std::move(child), change);
  return type;
}

Type WithoutLengths(const Type& type) {
  return MapLeaves(type, [](const Type& leaf) {
    return leaf.kind == Type::kString || leaf.kind == Type::kBinary ? Type(leaf.kind) : leaf;
  });
}

Type AsDecimal(const Type& type) {
  if (!type.is_integer()) return type;
  return Type::Decimal(type.kind == Type::kTinyInt    ? 3
                       : type.kind == Type::kSmallInt ? 5
                       : type.kind == Type::kInt      ? 10
                                                      : 20,
                       0);
}

bool CanCoerce(const Type& from, const Type& to) {
  if (from == to || from.kind == Type::kNull || from.kind == Type::kJson || to.kind == Type::kJson)
    return true;
  if (from.is_nested() || to.is_nested()) {
    return from.kind == to.kind && std::ranges::equal(from.children, to.children, CanCoerce);
  }
  return from.kind == Type::kString || to.kind == Type::kString || (from.is_numeric() && to.is_numeric()) ||
         (from.is_datetime() && to.is_datetime());
}

std::optional<Type> CommonType(const Type& a, const Type& b) {
  if (a == b || b.kind == Type::kNull) return a;
  if (a.kind == Type::kNull) return b;
  if (a.kind == Type::kJson || b.kind == Type::kJson) {
    const Type& other = a.kind == Type::kJson ? b : a;
    // A JSON number may have a fraction, and comparing must not cut it off.
    return other.is_integer()   ? Type::Decimal(kMaxDecimalPrecision, 18)
           : other.is_numeric() ? Type::kDouble
                                : other;
  }
  if (a.kind == Type::kString || b.kind == Type::kString) {
    const Type& other = a.kind == Type::kString ? b : a;
    if (other.is_nested() || other.is_interval()) return std::nullopt;
    return other.is_integer() ? Type::kBigInt : other.is_numeric() ? Type::kDouble : other;
  }
  if (a.is_integer() && b.is_integer()) return a.integer_bits() > b.integer_bits() ? a.kind : b.kind;
  if (a.is_datetime() && b.is_datetime()) {
    for (const Type::Kind widest : {Type::kTimestamp, Type::kTimestampNtz, Type::kDate}) {
      if (a.kind == widest || b.kind == widest) return widest;
    }
  }
  if (a.is_numeric() && b.is_numeric()) {
    if (a.is_floating() || b.is_floating()) return Type::kDouble;
    const Type left = AsDecimal(a);
    const Type right = AsDecimal(b);
    const int whole = std::max(left.precision - left.scale, right.precision - right.scale);
    const int scale = std::min(std::max(left.scale, right.scale), kMaxDecimalPrecision - whole);
    return Type::Decimal(whole + scale, scale);
  }
  if (a.kind != b.kind || a.children.size() != b.children.size()) return std::nullopt;
  Type common = a;
  for (size_t i = 0; i < a.children.size(); ++i) {
    const auto child = CommonType(a.children[i], b.children[i]);
    if (!child) return std::nullopt;
    common.children[i] = *child;
  }
  return common;
}

ValueType DecodedType(const Type& type, formats::Fidelity fidelity) {
  if (type.is_nested()) {
    ValueType nested{.shape = type.kind == Type::kArray ? ValueType::kArray
                              : type.kind == Type::kMap ? ValueType::kMap
                                                        : ValueType::kStruct,
                     .names = type.names};
    for (const Type& child : type.children) nested.children.push_back(DecodedType(child, fidelity));
    return nested;
  }
  if (type.is_integer()) return {.scalar = {ScalarType::kInteger, type.integer_bits(), 0, fidelity}};
  const auto* pair = std::ranges::find(kScalarKinds, type.kind, &KindPair::first);
  if (pair == std::end(kScalarKinds)) throw Error(kInvalid, "cannot cast JSON to {}", Upper(type.ToString()));
  return {.scalar = {pair->second, type.kind == Type::kDecimal ? type.precision : 0, type.scale, fidelity}};
}

Type SqlType(const ValueType& type) {
  const ScalarType& scalar = type.scalar;
  if (type.shape != ValueType::kScalar) {
    Type nested(type.shape == ValueType::kArray ? Type::kArray
                : type.shape == ValueType::kMap ? Type::kMap
                                                : Type::kStruct);
    for (const ValueType& child : type.children) nested.children.push_back(SqlType(child));
    nested.names = type.names;
    return nested;
  }
  for (const Type integer : {Type::kTinyInt, Type::kSmallInt, Type::kInt, Type::kBigInt}) {
    if (scalar.kind == ScalarType::kInteger && scalar.precision == integer.integer_bits()) return integer;
  }
  if (scalar.kind == ScalarType::kDecimal) return Type::Decimal(scalar.precision, scalar.scale);
  return std::ranges::find(kScalarKinds, scalar.kind, &KindPair::second)->first;
}

}  // namespace lakepipe::query
