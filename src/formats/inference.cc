#include "formats/inference.h"

#include "base/text.h"
#include "formats/columns/guess.h"
#include "formats/json/connect.h"
#include "formats/registry/schema_history.h"
#include "formats/registry/schema_readers.h"
#include "formats/values/value_types.h"

namespace lakepipe::formats {
namespace {

void WidenFor(ValueType& columns, const WriterSchema& schema, std::optional<Frame> frame,
              SchemaHistory& history) {
  if (schema.encoding == MessageFormat::kJson) return Widen(columns, JsonSchemaType(schema));
  if (schema.encoding == MessageFormat::kAvro) return WidenForAvro(columns, schema, &history);
  const auto indexes = frame ? frame->TakeIndexes() : std::nullopt;
  WidenForProtobuf(columns, schema, indexes.value_or(std::vector<int>()), &history);
}

std::optional<Inference> AskRegistry(std::span<const Message> samples, SchemaRegistry& registry,
                                     const std::string& subject) {
  std::vector<std::pair<std::shared_ptr<const WriterSchema>, std::optional<Frame>>> used;
  for (const Message& sample : samples) {
    const auto frame = Frame::Of(sample);
    if (auto schema = frame ? registry.Find(*frame, subject) : nullptr)
      used.emplace_back(std::move(schema), frame);
  }
  const size_t misfits = samples.size() - used.size();
  if (auto latest = registry.Latest(subject))
    used = {{std::move(latest), used.empty() ? std::nullopt : used.back().second}};
  if (used.empty()) return std::nullopt;
  Inference found{.encoding = used.back().first->encoding, .from_registry = true, .misfits = misfits};
  std::erase_if(used, [&](const auto& one) { return one.first->encoding != found.encoding; });

  const auto& [first, first_frame] = used.front();
  found.schema_id =
      first->id != 0 || !first_frame ? first->id : ParseInteger(first_frame->DescribeId()).value_or(0);
  // The history does not outlive this call, so it need not own the registry.
  SchemaHistory history({std::shared_ptr<void>(), &registry}, subject, found.schema_id);
  const WriterSchema* last = nullptr;
  for (const auto& [schema, frame] : used) {
    if (std::exchange(last, schema.get()) != schema.get()) WidenFor(found.columns, *schema, frame, history);
  }
  return found.columns.children.empty() ? std::nullopt : std::optional(found);
}

ValueType WithNameableFields(ValueType fields) {
  ValueType nameable{ValueType::kStruct};
  for (size_t i = 0; i < fields.names.size(); ++i) {
    if (IsNameable(fields.names[i])) AddField(nameable, fields.names[i], std::move(fields.children[i]));
  }
  return nameable;
}

}  // namespace

std::optional<Inference> Infer(std::span<const Message> samples, SchemaRegistry* registry,
                               const std::string& subject) {
  if (auto found = registry != nullptr ? AskRegistry(samples, *registry, subject) : std::nullopt)
    return found;
  if (samples.empty()) return std::nullopt;

  JsonReader reader;
  reader.WatchTree();
  Inference found{.encoding = MessageFormat::kJson};
  const auto add_object = [&](std::string_view text) {
    if (!reader.Read(text)) return false;
    ValueType given;
    if (const auto envelope = ConnectEnvelope::Of(reader.tree())) {
      given = envelope->Columns();
      Widen(found.columns, given);
      if (!reader.Read(envelope->Payload(found.columns))) return false;
      if (!given.names.empty() && reader.tree().value.absent()) return true;
    }
    if (reader.tree().value.kind != JsonValue::kObject) return false;
    if (given.names.empty()) Grow(reader.tree(), found.columns, {});
    return true;
  };
  size_t framed = 0;
  for (const Message& sample : samples) {
    const auto frame = Frame::Of(sample);
    if (add_object(frame ? frame->body : *sample.bytes)) continue;
    const Strings lines = SplitList(*sample.bytes, '\n');
    if (lines.size() > 1 && std::ranges::all_of(lines, add_object)) {
      found.lines = true;
      continue;
    }
    ++found.misfits;
    framed += frame ? 1 : 0;
    found.is_text &= IsUtf8(*sample.bytes);
  }
  FinishGuesses(found.columns, {});
  found.columns = WithNameableFields(std::move(found.columns));
  if (2 * found.misfits <= samples.size() && !found.columns.children.empty()) return found;
  if (2 * framed > samples.size() && registry == nullptr) {
    throw Error(kInvalid, "the messages carry schema ids, so their format is in a schema registry")
        .Hint("Add schema_registry.endpoint = 'http://...'");
  }
  return Inference{.is_text = found.is_text};
}

}  // namespace lakepipe::formats
