#include "formats/changes/key_decoder.h"

#include <arrow/array.h>
#include <arrow/array/array_binary.h>
#include <arrow/array/builder_base.h>

#include <cstring>
#include <numeric>
#include <ranges>

#include "base/arrow/status.h"
#include "formats/columns/exact.h"
#include "formats/json/json_rows.h"
#include "formats/registry/registry.h"
#include "formats/registry/schema_readers.h"
#include "formats/values/value_types.h"

namespace lakepipe::formats {
namespace {

std::vector<int> AllOf(const ValueType& fields) {
  std::vector<int> all(fields.children.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

bool AddRawKey(std::string_view key, KeyFormat::Encoding encoding, ExactConverter& converter,
               Problem& problem, ColumnBuilder& column) {
  const ScalarType& type = column.type().scalar;
  if (encoding == KeyFormat::kText || type.kind != ScalarType::kInteger)
    return converter.AddText(key, column);
  const bool is_binary = std::ssize(key) == type.precision / 8;
  const bool is_text = encoding == KeyFormat::kRaw && ParseInteger(key);
  if (is_binary != is_text)
    return is_text ? converter.AddText(key, column)
                   : converter.AddInteger(static_cast<int64_t>(DecodeDecimal(key)), column);
  return problem.Set(
      is_text ? fmt::format(
                    "'{}' may be text or a binary number; set key.format to 'raw_string' or 'raw_bytes'", key)
              : fmt::format("{} bytes are no binary {}", key.size(), type.Name()));
}

}  // namespace

bool IsSameAt(const arrow::Array& one, const arrow::Array& other, int64_t row) {
  if (arrow::is_binary_like(one.type_id()))
    return static_cast<const arrow::BinaryArray&>(one).GetView(row) ==
           static_cast<const arrow::BinaryArray&>(other).GetView(row);
  const int width = one.type()->byte_width();
  if (width <= 0) return one.RangeEquals(other, row, row + 1, row);
  return std::memcmp(one.data()->GetValues<char>(1, row * width),
                     other.data()->GetValues<char>(1, row * width), width) == 0;
}

std::shared_ptr<arrow::Array> Interleave(const arrow::ArrayVector& arrays, std::span<const int8_t> choices) {
  const auto is_in_first = [&](int64_t row) {
    return choices[row] == 0 || (choices[row] < 0 && arrays[0]->IsNull(row));
  };
  if (std::ranges::all_of(std::views::iota(int64_t{0}, std::ssize(choices)), is_in_first)) return arrays[0];
  std::vector<arrow::ArraySpan> spans;
  for (const auto& array : arrays)
    array ? void(spans.emplace_back(*array->data())) : void(spans.emplace_back());
  const auto builder = Unwrap(arrow::MakeBuilder(arrays[0]->type(), arrow::system_memory_pool()));
  for (int64_t begin = 0, end = 0; begin < std::ssize(choices); begin = end) {
    while (end < std::ssize(choices) && choices[end] == choices[begin]) ++end;
    Check(choices[begin] < 0 ? builder->AppendNulls(end - begin)
                             : builder->AppendArraySlice(spans[choices[begin]], begin, end - begin));
  }
  return Unwrap(builder->Finish());
}

KeyDecoder::KeyDecoder(const KeyFormat& key, ValueType fields, std::optional<int> epoch_digits,
                       const TimeZone& zone)
    : encoding_(key.encoding),
      format_{.encoding = MessageFormat::kJson,
              .epoch_digits = epoch_digits,
              .columns = std::move(fields),
              .registry = key.registry,
              .history = key.history},
      zone_(zone) {
  format_.takes_scalar = format_.columns.children.size() == 1;
  // Only so that the decoders tell of other fields.
  format_.growth = Growth{.adds_columns = true};
  json_ = NewJsonRowDecoder(format_, AllOf(format_.columns), zone);
  if (encoding_ != KeyFormat::kAvro && encoding_ != KeyFormat::kProtobuf) return;
  MessageFormat framed = format_;
  framed.encoding = encoding_ == KeyFormat::kAvro ? MessageFormat::kAvro : MessageFormat::kProtobuf;
  // That is the name under which a key comes that is no record.
  if (format_.takes_scalar && FieldNamed(framed.columns, "value") == nullptr)
    AddField(framed.columns, "value", format_.columns.children[0]);
  registry_ = NewRegistryDecoder(framed, AllOf(framed.columns), zone);
}

DecodedRows KeyDecoder::DecodeRaw(std::span<const Message> keys) const {
  RowBuilder rows(format_, AllOf(format_.columns));
  ExactConverter converter(format_, zone_, rows.problem());
  return rows.Build(keys, [&](const Message& key) {
    if (!format_.takes_scalar) return rows.problem().Set("a raw key has one value, and more are needed");
    if (!AddRawKey(*key.bytes, encoding_, converter, rows.problem(), rows.root().child(0))) return false;
    rows.root().EndNested();
    return true;
  });
}

// Debezium's headers have keys as JSON, whatever the converter.
DecodedRows KeyDecoder::DecodeFromRegistry(std::span<const Message> keys) {
  std::vector<Message> framed(keys.begin(), keys.end());
  std::vector<Message> texts(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys[i].bytes && keys[i].schema_header.empty() && keys[i].bytes->starts_with('{'))
      std::swap(framed[i], texts[i]);
  }
  DecodedRows rows = registry_->Decode(framed);
  std::erase_if(rows.unfamiliar, [&](int32_t index) {
    ValueType fields = format_.columns;
    registry_->Widen(framed[index], fields);
    return fields.names == format_.columns.names || (format_.takes_scalar && fields.names.back() == "value");
  });
  DecodedRows from_text = json_->Decode(texts);
  const auto bare = rows.columns.size() > from_text.columns.size() ? rows.columns.back() : nullptr;
  rows.columns.resize(from_text.columns.size());
  for (size_t column = 0; column < rows.columns.size(); ++column) {
    std::vector<int8_t> choices(keys.size());
    for (int64_t i = 0; i < std::ssize(keys); ++i)
      choices[i] = texts[i].bytes ? 1 : bare && rows.columns[column]->IsNull(i) ? 2 : 0;
    rows.columns[column] = Interleave({rows.columns[column], from_text.columns[column], bare}, choices);
  }
  rows.problems.merge(from_text.problems);
  return rows;
}

DecodedRows KeyDecoder::DecodeKeys(std::span<const Message> keys) {
  if (encoding_ == KeyFormat::kNone) return json_->Decode(std::vector<Message>(keys.size()));
  return encoding_ == KeyFormat::kJson ? json_->Decode(keys)
         : registry_                   ? DecodeFromRegistry(keys)
                                       : DecodeRaw(keys);
}

std::set<int32_t> KeyDecoder::FindOthers(std::span<const Message> messages,
                                         const arrow::ArrayVector& expected, bool compares_values) {
  if (encoding_ != KeyFormat::kJson && !registry_) return {};
  std::vector<Message> keys;
  keys.reserve(messages.size());
  for (const Message& message : messages) {
    const Message key{message.key, message.key_schema_header};
    const bool has_fields =
        key.bytes && (registry_ ? Frame::Of(key).has_value() : key.bytes->starts_with('{'));
    keys.push_back(has_fields ? key : Message());
  }
  const DecodedRows rows = DecodeKeys(keys);
  std::set<int32_t> others(rows.unfamiliar.begin(), rows.unfamiliar.end());
  for (const auto& [row, reason] : rows.strays) others.insert(row);
  for (const auto& [given, wanted] : std::views::zip(rows.columns, expected)) {
    for (int32_t row = 0; row < std::ssize(keys); ++row) {
      if (!keys[row].bytes || wanted->IsNull(row)) continue;
      const auto has_value = [&](const auto& column) { return column->IsValid(row); };
      const bool differs = given->IsNull(row) ? std::ranges::any_of(rows.columns, has_value)
                                              : compares_values && !IsSameAt(*given, *wanted, row);
      if (differs) others.insert(row);
    }
  }
  // Without its schema, a key may not be readable as the value is.
  std::erase_if(others, [&](int32_t row) { return rows.problems.contains(row); });
  return others;
}

DecodedRows KeyDecoder::Decode(std::span<const Message> messages) {
  std::vector<Message> keys;
  keys.reserve(messages.size());
  for (const Message& message : messages) keys.push_back({message.key, message.key_schema_header});
  DecodedRows rows = DecodeKeys(keys);
  rows.problems.merge(rows.strays);
  rows.strays.clear();
  for (auto& [index, problem] : rows.problems)
    problem.insert(0, "in the message's key, as key.format reads it: ");
  return rows;
}

}  // namespace lakepipe::formats
