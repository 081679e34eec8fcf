#include "iceberg/read/projection.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>

#include "base/arrow/status.h"
#include "base/calendar.h"
#include "base/ids.h"
#include "iceberg/spec/defaults.h"

namespace lakepipe::iceberg {
namespace {

constexpr int kUuidBytes = 16;
constexpr int64_t kMostDictionaryValues = 2000;

const NameMapping* ChildOf(const NameMapping* names, std::string_view name) {
  return names != nullptr ? &names->Child(name) : nullptr;
}

std::shared_ptr<arrow::Array> UuidsAsText(const arrow::Array& array) {
  arrow::StringBuilder texts;
  for (const auto bytes : static_cast<const arrow::FixedSizeBinaryArray&>(array))
    Check(bytes ? texts.Append(UuidText(*bytes)) : texts.AppendNull());
  return Unwrap(texts.Finish());
}

std::shared_ptr<arrow::Array> TimesAsText(const arrow::Array& array) {
  const auto micros = Unwrap(arrow::compute::Cast(array, arrow::time64(arrow::TimeUnit::MICRO),
                                                  arrow::compute::CastOptions::Unsafe()));
  arrow::StringBuilder texts;
  for (const auto time : static_cast<const arrow::Time64Array&>(*micros))
    Check(time ? texts.Append(FormatTimeOfDay(*time)) : texts.AppendNull());
  return Unwrap(texts.Finish());
}

arrow::Result<std::shared_ptr<arrow::Array>> ConformPrimitive(const std::shared_ptr<arrow::Array>& array,
                                                              const std::shared_ptr<arrow::DataType>& type) {
  if (array->type()->Equals(type)) return array;
  if (array->type_id() == arrow::Type::FIXED_SIZE_BINARY && array->type()->byte_width() == kUuidBytes &&
      type->id() == arrow::Type::STRING)
    return UuidsAsText(*array);
  if (arrow::is_time(array->type_id()) && type->id() == arrow::Type::STRING) return TimesAsText(*array);
  // The table's times have microseconds, and that is what every engine reads from a file with nanoseconds.
  auto options = arrow::compute::CastOptions::Safe();
  options.allow_time_truncate = array->type_id() == type->id();
  return arrow::compute::Cast(*array, type, options);
}

bool IsDictionaryOf(const arrow::Array& array, const arrow::DataType& type) {
  return type.id() == arrow::Type::STRING &&
         array.type()->Equals(arrow::dictionary(arrow::int32(), arrow::utf8())) &&
         array.data()->dictionary->length <= kMostDictionaryValues;
}

std::shared_ptr<arrow::Scalar> ScalarOf(const Datum& value, TypeId id,
                                        const std::shared_ptr<arrow::DataType>& type) {
  if (id == TypeId::kTime) return arrow::MakeScalar(FormatTimeOfDay(std::get<int64_t>(value)));
  if (const auto* integer = std::get_if<int64_t>(&value)) return Unwrap(arrow::MakeScalar(type, *integer));
  if (const auto* real = std::get_if<double>(&value)) return Unwrap(arrow::MakeScalar(type, *real));
  if (const auto* unscaled = std::get_if<Int128>(&value)) {
    const arrow::Decimal128 decimal(static_cast<int64_t>(*unscaled >> 64), static_cast<uint64_t>(*unscaled));
    return std::make_shared<arrow::Decimal128Scalar>(decimal, type);
  }
  const auto& bytes = std::get<std::string>(value);
  return Unwrap(
      arrow::MakeScalar(type, arrow::Buffer::FromString(id == TypeId::kUuid ? UuidText(bytes) : bytes)));
}

}  // namespace

std::shared_ptr<arrow::Array> Repeated(const Datum& value, const Field& field, int64_t length) {
  return Unwrap(arrow::MakeArrayFromScalar(*ScalarOf(value, field.type, ToArrow(field)->type()), length,
                                           arrow::system_memory_pool()));
}

Projection::Projection(const DataFile& file, Schema wanted, std::shared_ptr<const NameMapping> names,
                       const PartitionSpec* spec, bool keeps_dictionaries)
    : path_(file.path),
      keeps_dictionaries_(keeps_dictionaries),
      wanted_(std::move(wanted)),
      schema_(ToArrow(wanted_)),
      names_(std::move(names)) {
  for (size_t i = 0; spec != nullptr && i < spec->fields.size(); ++i) {
    const PartitionField& field = spec->fields[i];
    if (field.transform.kind == Transform::kIdentity &&
        !std::holds_alternative<std::monostate>(file.partition.at(i)))
      partition_values_[field.source_id] = file.partition[i];
  }
}

int Projection::IdOf(int id, const std::string& name, const NameMapping* parent) const {
  if (id >= 0) return id;
  if (parent != nullptr) return parent->Child(name).id;
  throw Error(kUnsupported, "{} has no field ids, and its table has no valid name mapping", path_)
      .Hint("Set the table's property {}, or rewrite the file with the engine that added it",
            kNameMappingProperty);
}

bool Projection::Needs(int id, const std::string& name) const {
  return std::ranges::contains(wanted_.fields, IdOf(id, name, names_.get()), &Field::id);
}

std::shared_ptr<arrow::RecordBatch> Projection::Apply(const arrow::RecordBatch& batch) const {
  return arrow::RecordBatch::Make(schema_, batch.num_rows(),
                                  Members(batch.schema()->fields(), batch.column_data(), names_.get(),
                                          wanted_.fields, schema_->fields(), batch.num_rows()));
}

arrow::ArrayDataVector Projection::Members(const arrow::FieldVector& stored,
                                           const arrow::ArrayDataVector& arrays, const NameMapping* names,
                                           const std::vector<Field>& wanted, const arrow::FieldVector& types,
                                           int64_t length) const {
  std::vector<int> ids;
  ids.reserve(stored.size());
  for (const auto& field : stored) ids.push_back(IdOf(FieldIdOf(*field), field->name(), names));
  arrow::ArrayDataVector members;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const size_t at = std::ranges::find(ids, wanted[i].id) - ids.begin();
    const ArrayPointer member =
        at == ids.size() ? Absent(wanted[i], types[i]->type(), length)
                         : Conform(arrow::MakeArray(arrays[at]), ChildOf(names, stored[at]->name()),
                                   wanted[i], types[i]->type());
    members.push_back(member->data());
  }
  return members;
}

Projection::ArrayPointer Projection::Conform(ArrayPointer array, const NameMapping* names, const Field& field,
                                             const TypePointer& type) const {
  if (array->type_id() == arrow::Type::EXTENSION)
    array = static_cast<const arrow::ExtensionArray&>(*array).storage();
  if (array->type_id() == arrow::Type::NA) return Unwrap(arrow::MakeArrayOfNull(type, array->length()));
  if (keeps_dictionaries_ && IsDictionaryOf(*array, *type) &&
      std::ranges::contains(wanted_.fields, field.id, &Field::id))
    return array;
  const auto mismatch = [&] {
    return Error(kUnsupported, "{} has {} for the field {}, which cannot be read as {}", path_,
                 array->type()->name(), field.name, type->name())
        .Hint("Rewrite it with the engine that added it");
  };
  if (!arrow::is_nested(type->id())) {
    auto converted = ConformPrimitive(array, type);
    if (converted.status().IsInvalid() || converted.status().IsNotImplemented()) throw mismatch();
    return Unwrap(std::move(converted));
  }
  if (array->type_id() == arrow::Type::LARGE_LIST || array->type_id() == arrow::Type::FIXED_SIZE_LIST)
    array = Unwrap(arrow::compute::Cast(*array, arrow::list(array->type()->field(0))));
  if (array->type_id() != type->id()) throw mismatch();

  const auto data = array->data()->Copy();
  data->type = type;
  if (field.type == TypeId::kStruct) {
    data->child_data = Members(array->type()->fields(), array->data()->child_data, names, field.children,
                               type->fields(), data->offset + data->length);
    return arrow::MakeArray(data);
  }
  // Writers name the parts of lists and maps as they please, so these go by position.
  const auto conform_part = [&](arrow::ArrayData& whole, int index, std::string_view name) {
    auto& part = whole.child_data[index];
    part = Conform(arrow::MakeArray(part), ChildOf(names, name), field.children[index],
                   whole.type->field(index)->type())
               ->data();
  };
  if (field.type == TypeId::kList) {
    conform_part(*data, 0, "element");
  } else {
    const auto entries = data->child_data[0] = data->child_data[0]->Copy();
    entries->type = type->field(0)->type();
    conform_part(*entries, 0, "key");
    conform_part(*entries, 1, "value");
  }
  return arrow::MakeArray(data);
}

bool Projection::HasPartitionValue(const Field& field) const {
  return partition_values_.contains(field.id) ||
         std::ranges::any_of(field.children, [&](const Field& child) { return HasPartitionValue(child); });
}

Projection::ArrayPointer Projection::Absent(const Field& field, const TypePointer& type,
                                            int64_t length) const {
  const bool is_in_partition = HasPartitionValue(field);
  if (!is_in_partition && !HasDefault(field, kInitialDefault))
    return Unwrap(arrow::MakeArrayOfNull(type, length));
  if (field.type != TypeId::kStruct)
    return Repeated(is_in_partition ? partition_values_.at(field.id) : DefaultOf(field, kInitialDefault),
                    field, length);
  return arrow::MakeArray(arrow::ArrayData::Make(
      type, length, {nullptr}, Members({}, {}, nullptr, field.children, type->fields(), length), 0));
}

}  // namespace lakepipe::iceberg
