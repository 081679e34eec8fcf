#include "formats/registry/registry.h"

#include <nlohmann/json.hpp>

#include "avro/schema.h"
#include "base/ids.h"
#include "base/limits.h"
#include "base/numbers.h"
#include "base/text.h"
#include "formats/registry/proto_file.h"

namespace lakepipe::formats {
namespace {

// An id that is unknown now may be on its way to this replica of the registry.
constexpr Millis kMissLifetime{2000};
// A registry gains the route only when it is upgraded.
constexpr Millis kNoGuidsLifetime{60'000};

using Answer = RegistryClient::Answer;

size_t IdBytes(std::string_view bytes) {
  const size_t size = bytes.empty() ? 0 : bytes[0] == 0 ? 5 : bytes[0] == 1 ? 17 : 0;
  return size <= bytes.size() ? size : 0;
}

std::string VersionPath(const std::string& subject, const std::string& version) {
  return fmt::format("/subjects/{}/versions/{}?deleted=true", PathEncode(subject), version);
}

// A subject outside the default context is written :.context:name, and its references are within that
// context.
std::string InContextOf(const std::string& parent, const std::string& subject) {
  if (!parent.starts_with(":.") || subject.starts_with(":.")) return subject;
  return parent.substr(0, parent.find(':', 1) + 1) + subject;
}

}  // namespace

std::optional<Frame> Frame::Of(const Message& message) {
  if (const size_t size = IdBytes(message.schema_header))
    return Frame{message.schema_header.substr(0, size), message.schema_header.substr(size), *message.bytes};
  if (const size_t size = IdBytes(*message.bytes))
    return Frame{message.bytes->substr(0, size), {}, message.bytes->substr(size)};
  return std::nullopt;
}

std::optional<std::vector<int>> Frame::TakeIndexes() try {
  const bool in_header = !indexes.empty();
  const std::string_view all = in_header ? indexes : body;
  // They are zigzag integers, as Avro's are.
  avro::Input in(all);
  std::vector<int> path(in.Index(limits::kProtobufDepth));
  for (int& index : path) index = static_cast<int>(in.Index(INT32_MAX));
  indexes = all.substr(0, all.size() - in.rest().size());
  if (!in_header) body = in.rest();
  return path;
} catch (const Error&) {
  return std::nullopt;
}

std::string Frame::DescribeId() const {
  return id[0] == 1 ? UuidText(id.substr(1))
                    : std::to_string(static_cast<int32_t>(DecodeDecimal(id.substr(1))));
}

SchemaRegistry::Lookup SchemaRegistry::Require(const std::string& path, const std::string& subject,
                                               const Answer& answer) const {
  if (answer.kind == Answer::kMissing) return std::nullopt;
  if (answer.kind != Answer::kSchema) throw client_.Failure(answer.status);
  const Json told = answer.schema->value("subject", Json());
  return Found{path, told.is_string() ? told.get<std::string>() : subject, answer.schema};
}

SchemaRegistry::Lookup SchemaRegistry::ById(int64_t id, const std::string& subject) {
  if (id < 0) return std::nullopt;
  const std::string path = fmt::format("/schemas/ids/{}", id);
  if (!subject.empty()) {
    const std::string with_subject = path + "?subject=" + PathEncode(subject);
    const Answer answer = client_.Get(with_subject);
    if (answer.kind == Answer::kSchema) return Require(with_subject, subject, answer);
  }
  // The subject may be named after the record instead, and then not every registry looks further.
  return Require(path, "", client_.Get(path));
}

// Any stray message that starts with the byte 1 seems to have a GUID, so a registry without them is no
// outage.
SchemaRegistry::Lookup SchemaRegistry::ByGuid(const std::string& guid, const std::string& subject) {
  if (SteadyClock::now() < lacks_guids_until_) return std::nullopt;
  const std::string path = "/schemas/guids/" + guid;
  Answer answer = client_.Get(path);
  if (answer.kind == Answer::kNoRoute) {
    // This throws unless a registry answers, and the second try rules out an outage that has just ended.
    ById(INT32_MAX, "");
    answer = client_.Get(path);
  }
  if (answer.kind != Answer::kNoRoute) return Require(path, subject, answer);
  lacks_guids_until_ = SteadyClock::now() + kNoGuidsLifetime;
  return std::nullopt;
}

// Confluent's registry takes Protobuf text that protoc refuses, but can give its descriptor too. The text
// comes first, because that descriptor has no groups, and has the members of a oneof before all other fields.
std::string SchemaRegistry::ReadableText(const Found& found, MessageFormat::Encoding encoding) {
  std::string text = found.answer->at("schema");
  if (encoding != MessageFormat::kProtobuf || IsProtoFile(text)) return text;
  const Answer answer =
      client_.Get(found.path + (found.path.contains('?') ? '&' : '?') + "format=serialized");
  return answer.kind == Answer::kSchema ? answer.schema->at("schema").get<std::string>() : text;
}

void SchemaRegistry::AddReferences(const Found& parent, WriterSchema& schema, size_t& fetched) {
  for (const Json& reference : parent.answer->value("references", Json())) {
    const std::string name = reference.at("name");
    if (std::ranges::any_of(schema.references, [&](const auto& known) { return known.first == name; }))
      continue;
    if (++fetched > limits::kSchemaReferences)
      throw Error(kCorrupt, "the schema has more than {} references", limits::kSchemaReferences);
    const std::string subject = InContextOf(parent.subject, reference.at("subject"));
    const std::string path = VersionPath(subject, std::to_string(reference.at("version").get<int>()));
    const Lookup referenced = Require(path, subject, client_.Get(path));
    if (!referenced)
      throw Error(kCorrupt, "the schema refers to the subject {}, which the registry does not have",
                  Excerpt(subject));
    AddReferences(*referenced, schema, fetched);
    schema.references.emplace_back(name, ReadableText(*referenced, schema.encoding));
  }
}

std::shared_ptr<const WriterSchema> SchemaRegistry::Complete(const Lookup& found) try {
  if (!found) return nullptr;
  const Json type = found->answer->value("schemaType", Json());
  WriterSchema schema{type == "PROTOBUF" ? MessageFormat::kProtobuf
                      : type == "JSON"   ? MessageFormat::kJson
                                         : MessageFormat::kAvro};
  schema.text = ReadableText(*found, schema.encoding);
  schema.id = found->answer->value("id", int64_t{0});
  schema.version = found->answer->value("version", int64_t{0});
  size_t fetched = 0;
  AddReferences(*found, schema, fetched);
  return std::make_shared<const WriterSchema>(std::move(schema));
} catch (const Json::exception&) {
  throw Error(kRegistryUnavailable, "the server at {} does not answer like a schema registry", client_.url());
}

std::shared_ptr<const WriterSchema> SchemaRegistry::Cached(const std::string& key,
                                                           const std::function<Lookup()>& look_up) {
  const std::scoped_lock lock(mutex_);
  if (cache_.size() > limits::kCachedSchemas) cache_.clear();
  Entry& entry = cache_[key];
  if (!entry.schema && SteadyClock::now() - entry.asked > kMissLifetime)
    entry = {Complete(look_up()), SteadyClock::now()};
  return entry.schema;
}

std::shared_ptr<const WriterSchema> SchemaRegistry::Find(const Frame& frame, const std::string& subject) {
  const std::string id = frame.DescribeId();
  if (frame.id[0] == 0) return Find(ParseInteger(id).value_or(-1), subject);
  return Cached(id, [&] { return ByGuid(id, subject); });
}

std::shared_ptr<const WriterSchema> SchemaRegistry::Find(int64_t id, const std::string& subject) {
  return Cached(fmt::format("{} {}", id, subject), [&] { return ById(id, subject); });
}

std::shared_ptr<const WriterSchema> SchemaRegistry::Version(const std::string& subject,
                                                            const std::string& version) {
  const std::string path = VersionPath(subject, version);
  const Answer answer = client_.Get(path);
  return answer.kind == Answer::kForbidden ? nullptr : Complete(Require(path, subject, answer));
}

std::shared_ptr<const WriterSchema> SchemaRegistry::Latest(const std::string& subject) {
  const std::string path = fmt::format("/subjects/{}/versions/latest", PathEncode(subject));
  return Complete(Require(path, subject, client_.Get(path)));
}

}  // namespace lakepipe::formats
