#pragma once

#include <arrow/type_fwd.h>

#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "base/json.h"
#include "base/numbers.h"
#include "base/text.h"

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
  kUuid,   // Text in memory, and 16 bytes in files and as a Datum.
  kTime,   // Text in memory, and microseconds in files and as a Datum.
  kFixed,  // Its `precision` is its length.
  kDecimal,
  kStruct,
  kList,
  kMap,
};

constexpr bool IsNested(TypeId type) {
  return type == TypeId::kStruct || type == TypeId::kList || type == TypeId::kMap;
}

// Members of a JSON object that have no place in our structs, each as JSON text. They are written back.
using Attributes = std::map<std::string, std::string>;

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
  Attributes attributes;
  Attributes type_attributes;

  bool operator==(const Field&) const = default;
};

struct Schema {
  int id = 0;
  std::vector<Field> fields;
  std::vector<int> identifier_field_ids;
  Attributes attributes;
};

// One primitive value. Booleans, dates and timestamps are int64_t, floats are double, decimals unscaled.
using Datum = std::variant<std::monostate, int64_t, double, Int128, std::string>;

bool IsNan(const Datum& value);

// Numbers the fields that have no id yet, going on from `last_id`. Returns the new last id.
int AssignFieldIds(std::vector<Field>& fields, int last_id);

Json SchemaToJson(const Schema& schema);
// Throws kUnsupported for a type that we do not have.
Schema SchemaFromJson(const Json& json);

// At any depth. `path` gets the child indexes that lead to it.
const Field* FindField(const std::vector<Field>& fields, int id, std::vector<int>& path);

const Field* FindField(const std::vector<Field>& fields, int id);
// The names that lead to it. None if it is not there.
Strings PathOfField(const std::vector<Field>& fields, int id);
// At any depth.
std::set<int> FieldIds(const std::vector<Field>& fields);
// Whether files with `from` can be read as `to`. Both are primitive.
bool CanPromote(const Field& from, const Field& to);
// Whether it would show every value of files that were written with `written`, and they would pass its
// constraints.
bool CanHold(const Schema& schema, const Schema& written);

// With the field ids that Parquet stores.
std::shared_ptr<arrow::Field> ToArrow(const Field& field);
std::shared_ptr<arrow::Schema> ToArrow(const Schema& schema);
// -1 when the field has none.
int FieldIdOf(const arrow::Field& field);

// Iceberg's single-value serialization, which bounds use.
std::string EncodeDatum(TypeId type, const Datum& value);
// Also takes the bytes of a type that was promoted to this one. NULL for bytes that cannot be read.
Datum DecodeDatum(TypeId type, std::string_view bytes);
// Big-endian two's complement in `width` bytes, or in the fewest when `width` is 0.
std::string EncodeDecimal(Int128 unscaled, size_t width = 0);

}  // namespace lakepipe::iceberg
