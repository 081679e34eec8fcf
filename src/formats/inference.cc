#include "formats/inference.h"

#include "base/text.h"
#include "formats/schema_readers.h"
#include "formats/value_types.h"

namespace lakepipe::formats {
namespace {

ValueType TypeOf(const WriterSchema& schema, std::optional<Frame> frame) {
  if (schema.encoding != MessageFormat::kProtobuf)
    return schema.encoding == MessageFormat::kAvro ? AvroType(schema) : JsonSchemaType(schema);
  return ProtobufType(schema, (frame ? frame->TakeIndexes() : std::nullopt).value_or(std::vector<int>()));
}

std::optional<Inference> AskRegistry(std::span<const Message> samples, SchemaRegistry& registry,
                                     const std::string& subject) {
  std::vector<std::pair<std::shared_ptr<const WriterSchema>, std::optional<Frame>>> used;
  for (const Message& sample : samples) {
    const auto frame = Frame::Of(sample);
    if (auto schema = frame ? registry.Find(*frame) : nullptr) used.emplace_back(std::move(schema), frame);
  }
  const size_t misfits = samples.size() - used.size();
  if (auto latest = registry.Latest(subject))
    used = {{std::move(latest), used.empty() ? std::nullopt : used.back().second}};
  if (used.empty()) return std::nullopt;
  Inference found{.encoding = used.back().first->encoding, .from_registry = true, .misfits = misfits};
  const WriterSchema* last = nullptr;
  for (const auto& [schema, frame] : used) {
    if (schema->encoding == found.encoding && std::exchange(last, schema.get()) != schema.get())
      Widen(found.columns, TypeOf(*schema, frame));
  }
  return found.columns.children.empty() ? std::nullopt : std::optional(found);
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
    if (!reader.Read(text) || reader.tree().value.kind != JsonValue::kObject) return false;
    if (const auto type = GuessType(reader.tree()); type && type->shape == ValueType::kStruct)
      Reconcile(found.columns, *type);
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
  if (2 * found.misfits <= samples.size() && !found.columns.children.empty()) return found;
  if (2 * framed > samples.size() && registry == nullptr) {
    throw Error(kInvalid, "the messages carry schema ids, so their format is in a schema registry")
        .Hint("Add schema_registry.endpoint = 'http://...'");
  }
  return Inference{.is_text = found.is_text};
}

}  // namespace lakepipe::formats
