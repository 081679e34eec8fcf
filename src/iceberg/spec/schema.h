#pragma once

#include <arrow/type_fwd.h>

#include <string>
#include <variant>
#include <vector>

#include "base/json.h"
#include "base/numbers.h"

namespace lakepipe::iceberg {

enum class TypeId {
  kBoolean,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kDate,
  kTimestamp,
  kTimestampTz,
  kString,
  kBinary,
  kUuid,  // Text in memory, and 16 bytes in files and as a Datum.
  kDecimal,
  kStruct,
  kList,
  kMap,
};

constexpr bool IsNested(TypeId type) {
  return type == TypeId::kStruct || type == TypeId::kList || type == TypeId::kMap;
}

// A list has one child, its element; a map has two, key and value.
struct Field {
  int id = 0;
  std::string name;
  TypeId type = TypeId::kString;
  bool required = false;
  int precision = 0;
  int scale = 0;
  std::vector<Field> children;
  std::string doc;
};

struct Schema {
  int id = 0;
  std::vector<Field> fields;
};

// One primitive value. Booleans, dates and timestamps are int64_t, floats are double, decimals unscaled.
using Datum = std::variant<std::monostate, int64_t, double, Int128, std::string>;

// Numbers the fields that have no id yet, going on from `last_id`. Returns the new last id.
int AssignFieldIds(std::vector<Field>& fields, int last_id);

Json SchemaToJson(const Schema& schema);
// Throws kUnsupported for a type that we do not have.
Schema SchemaFromJson(const Json& json);

// At any depth. `path` gets the child indexes that lead to it.
const Field* FindField(const std::vector<Field>& fields, int id, std::vector<int>& path);

// With the field ids that Parquet stores.
std::shared_ptr<arrow::Field> ToArrow(const Field& field);
std::shared_ptr<arrow::Schema> ToArrow(const Schema& schema);
// -1 when the field has none.
int FieldIdOf(const arrow::Field& field);

// Iceberg's single-value serialization, which bounds use.
std::string EncodeDatum(TypeId type, const Datum& value);
// Big-endian two's complement in `width` bytes, or in the fewest when `width` is 0.
std::string EncodeDecimal(Int128 unscaled, size_t width = 0);

}  // namespace lakepipe::iceberg
