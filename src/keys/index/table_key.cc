#include "keys/index/table_key.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <bit>
#include <cmath>

#include "base/error.h"
#include "base/limits.h"

namespace lakepipe::keys {
namespace {

using iceberg::Field;
using iceberg::TypeId;

constexpr const char* kDefaultWithin = "7 days";
constexpr uint64_t kSignBit = uint64_t{1} << 63;

const arrow::ArrayData& ColumnFor(const arrow::RecordBatch& rows, const Field& field) {
  for (int i = 0; i < rows.num_columns(); ++i) {
    if (iceberg::FieldIdOf(*rows.schema()->field(i)) == field.id) return *rows.column_data()[i];
  }
  throw Error(kInternal, "the rows lack the column {}", field.name);
}

template <typename T>
void AppendBytesOf(T value, std::string& out) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// A type's promotion changes none of these bytes.
void AppendKeyPart(const iceberg::Datum& value, std::string& out) {
  if (const auto* number = std::get_if<int64_t>(&value)) return AppendBytesOf(*number, out);
  if (const auto* decimal = std::get_if<Int128>(&value)) return AppendBytesOf(*decimal, out);
  AppendBytesOf(static_cast<uint32_t>(std::get<std::string>(value).size()), out);
  out += std::get<std::string>(value);
}

void AppendStamp(const iceberg::Datum& value, std::string& out) {
  const auto in_order = [&](uint64_t bits) { AppendBytesOf(std::byteswap(bits), out); };
  if (const auto* number = std::get_if<int64_t>(&value)) return in_order(*number ^ kSignBit);
  if (const auto* text = std::get_if<std::string>(&value)) return void(out += *text);
  if (const auto* decimal = std::get_if<Int128>(&value)) {
    in_order(static_cast<uint64_t>(*decimal >> 64) ^ kSignBit);
    return in_order(static_cast<uint64_t>(*decimal));
  }
  // As in SQL, the two zeros are equal, and NaN exceeds all numbers.
  const double real = std::get<double>(value);
  const auto bits = std::bit_cast<uint64_t>(std::isnan(real) ? std::fabs(real) : real + 0.0);
  in_order((bits & kSignBit) != 0 ? ~bits : bits ^ kSignBit);
}

const Field& SequenceField(const iceberg::Schema& schema, std::string_view name) {
  const auto field =
      std::ranges::find_if(schema.fields, [&](const Field& one) { return EqualsIgnoreCase(one.name, name); });
  if (field == schema.fields.end()) {
    Strings names;
    for (const Field& other : schema.fields) names.push_back(other.name);
    throw Error(kInvalid, "{} names the column '{}', which the table would not have", kSequenceProperty,
                Excerpt(name))
        .Hint("{}", Suggest(name, names, "Name one column, or unset the property"));
  }
  if (iceberg::IsNested(field->type))
    throw Error(kInvalid, "{} needs a number, a time or a text, and {} is nested", kSequenceProperty,
                field->name);
  return *field;
}

const Field& KeyField(const iceberg::Schema& schema, int id) {
  const auto field = std::ranges::find(schema.fields, id, &Field::id);
  if (field == schema.fields.end())
    throw Error(kInvalid, "a field inside a struct cannot be part of a key")
        .Hint("Give it a column of its own");
  if (iceberg::IsNested(field->type) || field->type == TypeId::kFloat || field->type == TypeId::kDouble)
    throw Error(
        kInvalid,
        "the column {} cannot be part of a key, since Iceberg takes no FLOAT, DOUBLE or nested type there",
        field->name)
        .Hint("Give it another type, such as DECIMAL or STRING");
  return *field;
}

bool HasWord(std::string_view text, std::string_view word) {
  const auto is_inside = [&](size_t at) {
    return at < text.size() && (IsLetter(text[at]) || IsDigit(text[at]));
  };
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
    if (!is_inside(at - 1) && !is_inside(at + word.size())) return true;
  }
  return false;
}

std::string Setting(const iceberg::Properties& properties, const char* name, const char* fallback = "") {
  return properties.contains(name) ? Lower(Trim(properties.at(name))) : fallback;
}

}  // namespace

iceberg::Schema TableKey::Columns() const {
  iceberg::Schema columns{.fields = fields};
  if (sequence && !std::ranges::contains(fields, sequence->id, &Field::id))
    columns.fields.push_back(*sequence);
  return columns;
}

size_t TableKey::stamp_bytes() const {
  if (!sequence) return 0;
  switch (sequence->type) {
    case TypeId::kDecimal:
    case TypeId::kUuid: return sizeof(Int128);
    case TypeId::kString:
    case TypeId::kBinary:
    case TypeId::kFixed: return limits::kSequenceTextBytes;
    default: return sizeof(int64_t);
  }
}

RowKeys TableKey::Read(const arrow::RecordBatch& rows) const {
  RowKeys keys{std::vector<Hash>(rows.num_rows()), stamp_bytes()};
  std::vector<const arrow::ArrayData*> columns;
  for (const Field& field : fields) columns.push_back(&ColumnFor(rows, field));
  std::string bytes;
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    bytes.clear();
    for (size_t i = 0; i < fields.size(); ++i)
      AppendKeyPart(iceberg::DatumAt(*columns[i], row, fields[i].type), bytes);
    keys.hashes[row] = Hash::Of(bytes);
  }
  if (!sequence) return keys;
  const arrow::ArrayData& values = ColumnFor(rows, *sequence);
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    if (values.IsValid(row)) AppendStamp(iceberg::DatumAt(values, row, sequence->type), keys.stamps);
    keys.stamps.resize((row + 1) * keys.stamp_bytes);
  }
  return keys;
}

bool TableKey::IsSpeltIn(std::string_view text, const arrow::RecordBatch& rows, int64_t row) const {
  return std::ranges::all_of(fields, [&](const Field& field) {
    const iceberg::Datum value = iceberg::DatumAt(ColumnFor(rows, field), row, field.type);
    if (const auto* number = std::get_if<int64_t>(&value)) return HasWord(text, std::to_string(*number));
    return std::holds_alternative<std::string>(value) && HasWord(text, std::get<std::string>(value));
  });
}

bool TableKey::IsZero(std::string_view stamp) const {
  return IsNullStamp(stamp) || (stamp[0] == '\x80' && IsNullStamp(stamp.substr(1)));
}

std::map<int64_t, std::string> TableKey::FindUnordered(
    const arrow::RecordBatch& rows, const std::function<bool(int64_t)>& may_be_null) const {
  std::map<int64_t, std::string> found;
  if (!sequence) return found;
  const arrow::ArrayData& values = ColumnFor(rows, *sequence);
  const auto* ends = stamp_bytes() == limits::kSequenceTextBytes ? values.GetValues<int32_t>(1) : nullptr;
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    if (values.IsNull(row)) {
      if (!may_be_null(row))
        found[row] = fmt::format("NULL in the column {}, by which the table orders changes", sequence->name);
    } else if (ends != nullptr && std::cmp_greater(ends[row + 1] - ends[row], limits::kSequenceTextBytes)) {
      found[row] = fmt::format("the column {}, by which the table orders changes, takes at most {} bytes",
                               sequence->name, limits::kSequenceTextBytes);
    }
  }
  return found;
}

std::string TableKey::Signature() const {
  std::string text = "key";
  for (const Field& field : fields) text += fmt::format(" {}", field.id);
  return sequence ? fmt::format("{} by {}", text, sequence->id) : text;
}

std::optional<TableKey> KeyOf(const iceberg::Schema& schema, const iceberg::Properties& properties) {
  if (!iceberg::IsKeyed(schema, properties)) return std::nullopt;
  TableKey key;
  for (const int id : std::set(schema.identifier_field_ids.begin(), schema.identifier_field_ids.end()))
    key.fields.push_back(KeyField(schema, id));
  if (const std::string name = Setting(properties, kSequenceProperty); !name.empty())
    key.sequence = SequenceField(schema, name);

  const std::string keep = Setting(properties, kKeepProperty, "last");
  if (keep != "first" && keep != "last")
    throw Error(kInvalid, "{} must be 'first' or 'last', not '{}'", kKeepProperty, Excerpt(keep));
  key.keeps_first = keep == "first";
  if (key.keeps_first && key.sequence)
    throw Error(kInvalid, "a table that keeps the first row of a key takes no {}", kSequenceProperty);

  const std::string within = Setting(properties, kWithinProperty, kDefaultWithin);
  key.within_ms = ParseDuration(within).value_or(0) / 1000;
  if (key.within_ms <= 0)
    throw Error(kInvalid, "{} must be a time such as '{}', not '{}'", kWithinProperty, kDefaultWithin,
                Excerpt(within));
  return key;
}

bool HaveSameKey(const iceberg::TableMetadata& one, const iceberg::TableMetadata& other) {
  const auto rules = [](const iceberg::TableMetadata& table) -> std::string {
    try {
      const auto key = KeyOf(table);
      return key ? fmt::format("{} {}", key->Signature(), key->keeps_first) : "";
    } catch (const Error& error) {
      // Another engine has broken them, and this may be the repair.
      return error.message();
    }
  };
  return rules(one) == rules(other);
}

}  // namespace lakepipe::keys
