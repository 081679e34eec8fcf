#include "formats/change_inference.h"

#include "base/text.h"
#include "formats/values/value_types.h"

namespace lakepipe::formats {

std::optional<ValueType> RowInEnvelope(ValueType columns) {
  static const Strings kEnvelope = SplitList("before,after,op,source,transaction,ts_ms,ts_us,ts_ns");
  const auto belongs = [](const std::string& name) { return std::ranges::contains(kEnvelope, name); };
  const auto has = [&](const char* name) { return FieldNamed(columns, name) != nullptr; };
  // A stray message adds its own fields.
  if (!has("op") || !(std::ranges::all_of(columns.names, belongs) || (has("source") && has("after"))))
    return std::nullopt;
  std::optional<ValueType> row;
  for (const char* name : {"after", "before"}) {
    const ValueType* image = FieldNamed(columns, name);
    if (image == nullptr || image->shape != ValueType::kStruct) continue;
    row ? Widen(*row, *image) : void(row = *image);
  }
  return row;
}

bool TakeDeletedField(ValueType& columns) {
  const auto place = std::ranges::find(columns.names, kDeletedField) - columns.names.begin();
  if (place == std::ssize(columns.names)) return false;
  columns.names.erase(columns.names.begin() + place);
  columns.children.erase(columns.children.begin() + place);
  return true;
}

std::optional<InferredKey> InferKey(std::span<const Message> samples, SchemaRegistry* registry,
                                    const std::string& subject, bool is_raw) {
  std::vector<Message> keys;
  for (const Message& sample : samples) {
    if (sample.key) keys.push_back({sample.key, sample.key_schema_header});
  }
  const auto is_text = [](const Message& key) { return IsUtf8(*key.bytes) && !key.bytes->contains('\0'); };
  const Inference raw{.is_text = std::ranges::all_of(keys, is_text)};
  // A binary number starts as a schema's id does.
  const auto is_binary = [](const Message& key) {
    return key.bytes->size() == sizeof(int64_t) && key.bytes->front() == 0;
  };
  is_raw |= registry == nullptr && std::ranges::any_of(keys, is_binary);
  auto found = is_raw && !keys.empty() ? raw : Infer(keys, registry, subject);
  if (found && found->encoding == MessageFormat::kRaw) found = raw;
  if (!found) return std::nullopt;
  InferredKey key{.fields = found->columns};
  switch (found->encoding) {
    case MessageFormat::kJson: return key;
    case MessageFormat::kAvro: key.encoding = KeyFormat::kAvro; break;
    case MessageFormat::kProtobuf: key.encoding = KeyFormat::kProtobuf; break;
    case MessageFormat::kRaw:
      key.encoding = found->is_text ? KeyFormat::kText : KeyFormat::kBytes;
      AddField(key.fields, "value", Plain(found->is_text ? ScalarType::kString : ScalarType::kBinary));
  }
  key.is_bare = key.fields.names == Strings{"value"};
  return key;
}

}  // namespace lakepipe::formats
