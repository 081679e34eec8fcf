// Avro and Protobuf messages, whose writer's schema can change from one to the next.

#include "base/limits.h"
#include "base/text.h"
#include "formats/registry/schema_history.h"
#include "formats/registry/schema_readers.h"

namespace lakepipe::formats {
namespace {

class RegistryDecoder final : public MessageDecoder {
 public:
  RegistryDecoder(const MessageFormat& format, const std::vector<int>& wanted, const TimeZone& zone)
      : format_(format),
        rows_(format, wanted),
        problem_(rows_.problem()),
        converter_(format, zone, problem_) {}

  DecodedRows Decode(std::span<const Message> messages) override {
    return rows_.Build(messages, [&](const Message& message) {
      try {
        std::string_view body;
        const Writer& writer = WriterOf(message, body);
        if (writer.is_wider) rows_.NoteUnfamiliar();
        if (!writer.reader->Add(body)) return false;
        if (const auto reason = writer.reader->stray_reason(); !reason.empty())
          rows_.NoteStray(std::string(reason));
        return true;
      } catch (const Error& error) {
        if (error.code() != kCorrupt) throw;
        return problem_.Set(error.message());
      }
    });
  }

  void Widen(const Message& message, ValueType& columns) override try {
    std::string_view body;
    Writer& writer = WriterOf(message, body);
    if (writer.last_widening.first != columns) writer.last_widening = {columns, Widened(columns, writer)};
    columns = writer.last_widening.second;
  } catch (const Error& error) {
    if (error.code() != kCorrupt) throw;
  }

 private:
  struct Writer {
    std::shared_ptr<const WriterSchema> schema;
    std::vector<int> indexes;
    std::unique_ptr<SchemaReader> reader;
    bool is_wider = false;                          // Only under Growth.
    std::pair<ValueType, ValueType> last_widening;  // The columns before and after.
  };

  ValueType Widened(ValueType columns, const Writer& writer) const {
    format_.encoding == MessageFormat::kAvro
        ? WidenForAvro(columns, *writer.schema, format_.history.get())
        : WidenForProtobuf(columns, *writer.schema, writer.indexes, format_.history.get());
    return columns;
  }

  Writer& WriterOf(const Message& message, std::string_view& body) {
    auto frame = Frame::Of(message);
    if (!frame)
      throw Error(kCorrupt, "the message has no schema id, so it is not in the registry's wire format: '{}'",
                  Excerpt(*message.bytes, 20));
    const auto indexes =
        format_.encoding == MessageFormat::kProtobuf ? frame->TakeIndexes() : std::vector<int>();
    if (!indexes) throw Error(kCorrupt, "the message does not say which Protobuf type it has");
    body = frame->body;
    const std::string_view last_key = key_;
    if (last_ != nullptr && last_key.starts_with(frame->id) &&
        last_key.substr(frame->id.size()) == frame->indexes) [[likely]] {
      return *last_;
    }
    key_.assign(frame->id).append(frame->indexes);
    const auto known = writers_.find(key_);
    last_ = known == writers_.end() ? nullptr : &known->second;
    if (last_ != nullptr) return *last_;

    SchemaHistory* history = format_.history.get();
    const auto schema = format_.registry->Find(*frame, history != nullptr ? history->subject() : "");
    if (!schema) throw Error(kCorrupt, "the registry has no schema with the id {}", frame->DescribeId());
    if (schema->encoding != format_.encoding)
      throw Error(kCorrupt, "schema {} is for {}, not {}", frame->DescribeId(),
                  kEncodingNames.Of(schema->encoding), kEncodingNames.Of(format_.encoding));
    const Destination destination{format_.fields(), rows_.root(), converter_, problem_};
    Writer writer{schema, *indexes,
                  format_.encoding == MessageFormat::kAvro
                      ? NewAvroReader(*schema, history, destination)
                      : NewProtobufReader(*schema, *indexes, history, destination)};
    const auto row_of = [&](const ValueType& columns) {
      return format_.row_column ? columns.children[*format_.row_column] : columns;
    };
    writer.is_wider = format_.growth && row_of(Widened(format_.columns, writer)) != row_of(format_.columns);
    if (writers_.size() >= limits::kCachedSchemas) writers_.clear();
    return writers_[key_] = std::move(writer);
  }

  MessageFormat format_;
  RowBuilder rows_;
  Problem& problem_;
  ExactConverter converter_;
  std::string key_;
  Writer* last_ = nullptr;                 // That of the key, if it is known.
  std::map<std::string, Writer> writers_;  // By schema id and indexes.
};

}  // namespace

std::vector<int> MatchNames(const Strings& wanted, const Strings& given) {
  std::vector<int> places;
  for (const std::string& name : wanted) {
    const auto is_like = [&](const std::string& other) { return EqualsIgnoreCase(name, other); };
    auto found = std::ranges::find(given, name);
    if (found == given.end() && std::ranges::count_if(given, is_like) > 1)
      throw Error(kCorrupt, "field {}: it is ambiguous, since the writer's schema has it in two letter cases",
                  name);
    if (found == given.end()) found = std::ranges::find_if(given, is_like);
    places.push_back(found == given.end() ? -1 : static_cast<int>(found - given.begin()));
  }
  return places;
}

void MatchRenamed(std::vector<int>& places, size_t given,
                  const std::function<bool(size_t, size_t)>& is_renamed) {
  for (int place = 0; std::cmp_less(place, given); ++place) {
    if (std::ranges::contains(places, place)) continue;
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] >= 0 || !is_renamed(i, place)) continue;
      places[i] = place;
      break;
    }
  }
}

ColumnBuilder* BuilderOfField(ColumnBuilder* builder, const ValueType& fields, size_t index) {
  if (builder == nullptr) return nullptr;
  const Strings& used = builder->type().names;
  if (used.size() == fields.names.size()) return &builder->child(index);
  const auto found = std::ranges::find(used, fields.names[index]);
  return found == used.end() ? nullptr : &builder->child(found - used.begin());
}

std::unique_ptr<MessageDecoder> NewRegistryDecoder(const MessageFormat& format,
                                                   const std::vector<int>& wanted, const TimeZone& zone) {
  return std::make_unique<RegistryDecoder>(format, wanted, zone);
}

}  // namespace lakepipe::formats
