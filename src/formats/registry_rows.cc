// Avro and Protobuf messages, whose writer's schema can change from one to the next.

#include "base/limits.h"
#include "base/text.h"
#include "formats/schema_readers.h"
#include "formats/value_types.h"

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
        return writer.reader->Add(body);
      } catch (const Error& error) {
        if (error.code() != kCorrupt) throw;
        return problem_.Set(error.message());
      }
    });
  }

  void Widen(const Message& message, ValueType& columns) override try {
    std::string_view body;
    formats::Widen(columns, WriterOf(message, body).type);
  } catch (const Error& error) {
    if (error.code() != kCorrupt) throw;
  }

 private:
  struct Writer {
    std::unique_ptr<SchemaReader> reader;
    ValueType type;  // Only under Growth.
    bool is_wider = false;
  };

  const Writer& WriterOf(const Message& message, std::string_view& body) {
    auto frame = Frame::Of(message);
    if (!frame)
      throw Error(kCorrupt, "the message has no schema id, so it is not in the registry's wire format: '{}'",
                  Excerpt(*message.bytes, 20));
    const auto indexes =
        format_.encoding == MessageFormat::kProtobuf ? frame->TakeIndexes() : std::vector<int>();
    if (!indexes) throw Error(kCorrupt, "the message does not say which Protobuf type it has");
    body = frame->body;
    key_.assign(frame->id).append(frame->indexes);
    if (const auto known = writers_.find(key_); known != writers_.end()) [[likely]] {
      return known->second;
    }

    const auto schema = format_.registry->Find(*frame);
    if (!schema) throw Error(kCorrupt, "the registry has no schema with the id {}", frame->DescribeId());
    if (schema->encoding != format_.encoding)
      throw Error(kCorrupt, "schema {} is for {}, not {}", frame->DescribeId(),
                  EncodingName(schema->encoding), EncodingName(format_.encoding));
    const Destination destination{rows_.root(), converter_, problem_};
    const bool avro = format_.encoding == MessageFormat::kAvro;
    Writer writer{avro ? NewAvroReader(*schema, destination)
                       : NewProtobufReader(*schema, *indexes, destination)};
    if (format_.growth) {
      writer.type = avro ? AvroType(*schema) : ProtobufType(*schema, *indexes);
      ValueType wider = format_.columns;
      formats::Widen(wider, writer.type);
      writer.is_wider = wider != format_.columns;
    }
    if (writers_.size() >= limits::kCachedSchemas) writers_.clear();
    return writers_[key_] = std::move(writer);
  }

  MessageFormat format_;
  RowBuilder rows_;
  Problem& problem_;
  ExactConverter converter_;
  std::string key_;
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

std::unique_ptr<MessageDecoder> NewRegistryDecoder(const MessageFormat& format,
                                                   const std::vector<int>& wanted, const TimeZone& zone) {
  return std::make_unique<RegistryDecoder>(format, wanted, zone);
}

}  // namespace lakepipe::formats
