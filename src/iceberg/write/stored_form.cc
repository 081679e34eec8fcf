#include "iceberg/write/stored_form.h"

#include <arrow/api.h>
#include <arrow/extension/uuid.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/arrow/status.h"
#include "base/calendar.h"
#include "base/ids.h"
#include "iceberg/spec/required_fields.h"

namespace lakepipe::iceberg {
namespace {

constexpr int kBytesOfUuid = 16;

std::shared_ptr<arrow::Array> AsTimes(const arrow::BinaryArray& texts) {
  arrow::Time64Builder times(arrow::time64(arrow::TimeUnit::MICRO), arrow::system_memory_pool());
  for (const auto text : texts) {
    const auto time = text ? ParseTimeOfDay(*text) : std::nullopt;
    if (text && !time) throw Error(kBadValue, "'{}' is not a time of day", Excerpt(*text));
    Check(time ? times.Append(*time) : times.AppendNull());
  }
  return Unwrap(times.Finish());
}

std::shared_ptr<arrow::Array> AsFixed(const arrow::BinaryArray& values, const Field& field) {
  const bool is_uuid = field.type == TypeId::kUuid;
  arrow::FixedSizeBinaryBuilder fixed(arrow::fixed_size_binary(is_uuid ? kBytesOfUuid : field.precision));
  for (const auto value : values) {
    const std::string bytes = is_uuid ? UuidBytes(value.value_or("")) : std::string(value.value_or(""));
    if (value && std::ssize(bytes) != fixed.byte_width())
      throw Error(kBadValue, "'{}' is not {}", Excerpt(*value),
                  is_uuid ? "a UUID" : fmt::format("{} bytes long", field.precision));
    Check(value ? fixed.Append(bytes) : fixed.AppendNull());
  }
  const auto array = Unwrap(fixed.Finish());
  return is_uuid ? arrow::ExtensionType::WrapArray(arrow::extension::uuid(), array) : array;
}

bool IsStoredOtherwise(const Field& field) {
  return field.type == TypeId::kUuid || field.type == TypeId::kTime || field.type == TypeId::kFixed ||
         std::ranges::any_of(field.children, IsStoredOtherwise);
}

std::shared_ptr<arrow::ArrayData> InStoredForm(const arrow::Array& array, const Field& field) {
  if (!IsStoredOtherwise(field)) return array.data();
  if (!IsNested(field.type)) {
    const auto& values = static_cast<const arrow::BinaryArray&>(array);
    return (field.type == TypeId::kTime ? AsTimes(values) : AsFixed(values, field))->data();
  }
  // A map's one child is the struct of its key and its value.
  const std::vector<Field> children =
      field.type == TypeId::kMap ? std::vector{Field{.type = TypeId::kStruct, .children = field.children}}
                                 : field.children;
  auto data = array.data()->Copy();
  arrow::FieldVector types;
  for (int i = 0; i < std::ssize(children); ++i) {
    data->child_data[i] = InStoredForm(*arrow::MakeArray(data->child_data[i]), children[i]);
    types.push_back(array.type()->field(i)->WithType(data->child_data[i]->type));
  }
  data->type = field.type == TypeId::kStruct ? arrow::struct_(types)
               : field.type == TypeId::kList ? arrow::list(types[0])
                                             : Unwrap(arrow::MapType::Make(types[0]));
  return data;
}

}  // namespace

PickedRows AsStored(const Schema& schema, PickedRows rows) {
  if (HasRequiredNestedFields(schema)) {
    const auto batch = rows.Gather();
    if (const auto missing = FindMissingValues(*batch); !missing.empty())
      throw Error(kBadValue, "{}", missing.begin()->second);
    rows = PickedRows::Of(*batch);
  }
  if (std::ranges::none_of(schema.fields, IsStoredOtherwise)) return rows;
  for (int i = 0; i < rows.schema->num_fields(); ++i) {
    const Field* field = FindField(schema.fields, FieldIdOf(*rows.schema->field(i)));
    if (field == nullptr || !IsStoredOtherwise(*field)) continue;
    rows.columns[i] = {InStoredForm(*arrow::MakeArray(rows.Gather(i)), *field)};
    rows.schema =
        Unwrap(rows.schema->SetField(i, rows.schema->field(i)->WithType(rows.columns[i].values->type)));
  }
  return rows;
}

}  // namespace lakepipe::iceberg
