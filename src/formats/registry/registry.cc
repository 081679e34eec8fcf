#include "formats/registry/registry.h"

#include <nlohmann/json.hpp>

#include "avro/schema.h"
#include "base/ids.h"
#include "base/limits.h"
#include "base/text.h"

namespace lakepipe::formats {
namespace {

// An id that is unknown now may be on its way to this replica of the registry.
constexpr Millis kMissLifetime{2000};

size_t IdBytes(std::string_view bytes) {
  const size_t size = bytes.empty() ? 0 : bytes[0] == 0 ? 5 : bytes[0] == 1 ? 17 : 0;
  return size <= bytes.size() ? size : 0;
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

std::optional<Json> SchemaRegistry::Get(const std::string& path, bool may_be_forbidden) {
  HttpCall call{.url = url_ + path,
                .headers = {{"Accept", "application/vnd.schemaregistry.v1+json, application/json"}}};
  if (!authorization_.empty()) call.headers["Authorization"] = authorization_;
  const HttpAnswer answer = http_.Send(call);
  const auto shallow = [](int depth, Json::parse_event_t, const Json&) { return depth < 8; };
  Json json = Json::parse(answer.body, shallow, false);
  if (!json.is_object()) json = Json::object();
  if (answer.status == 200 && json["schema"].is_string()) return json;
  if (answer.status == 403 && may_be_forbidden) return std::nullopt;
  // Any other 404 is a wrong URL, or a proxy's.
  if (answer.status == 404 && json["error_code"] >= 40401 && json["error_code"] <= 40499) return std::nullopt;
  throw Error(kRegistryUnavailable, "the schema registry at {} gives no schema: {}", url_,
              answer.status == 0 ? answer.body : fmt::format("status {}", answer.status))
      .Hint("{}", answer.status == 401 || answer.status == 403 ? "Check its key and secret" : "");
}

void SchemaRegistry::AddReferences(const Json& answer, WriterSchema& schema, size_t& fetched) {
  for (const Json& reference : answer.value("references", Json())) {
    const std::string name = reference.at("name");
    if (std::ranges::any_of(schema.references, [&](const auto& known) { return known.first == name; }))
      continue;
    if (++fetched > limits::kSchemaReferences)
      throw Error(kCorrupt, "the schema has more than {} references", limits::kSchemaReferences);
    const std::string subject = reference.at("subject");
    const auto referenced = Get(fmt::format("/subjects/{}/versions/{}?deleted=true", PathEncode(subject),
                                            reference.at("version").get<int>()));
    if (!referenced)
      throw Error(kCorrupt, "the schema refers to the subject {}, which the registry does not have",
                  Excerpt(subject));
    AddReferences(*referenced, schema, fetched);
    schema.references.emplace_back(name, referenced->at("schema"));
  }
}

std::shared_ptr<const WriterSchema> SchemaRegistry::Fetch(const std::string& path,
                                                          bool may_be_forbidden) try {
  const auto answer = Get(path, may_be_forbidden);
  if (!answer) return nullptr;
  const Json type = answer->value("schemaType", Json());
  WriterSchema schema{type == "PROTOBUF" ? MessageFormat::kProtobuf
                      : type == "JSON"   ? MessageFormat::kJson
                                         : MessageFormat::kAvro,
                      answer->at("schema")};
  schema.id = answer->value("id", int64_t{0});
  schema.version = answer->value("version", int64_t{0});
  size_t fetched = 0;
  AddReferences(*answer, schema, fetched);
  return std::make_shared<const WriterSchema>(std::move(schema));
} catch (const Json::exception&) {
  throw Error(kRegistryUnavailable, "the server at {} does not answer like a schema registry", url_);
}

std::shared_ptr<const WriterSchema> SchemaRegistry::Cached(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  if (by_path_.size() > limits::kCachedSchemas) by_path_.clear();
  Entry& entry = by_path_[path];
  if (!entry.schema && SteadyClock::now() - entry.asked > kMissLifetime)
    entry = {Fetch(path), SteadyClock::now()};
  return entry.schema;
}

std::shared_ptr<const WriterSchema> SchemaRegistry::Find(const Frame& frame) {
  return Cached((frame.id[0] == 1 ? "/schemas/guids/" : "/schemas/ids/") + frame.DescribeId());
}

std::shared_ptr<const WriterSchema> SchemaRegistry::Find(int64_t id) {
  return Cached(fmt::format("/schemas/ids/{}", id));
}

std::shared_ptr<const WriterSchema> SchemaRegistry::Version(const std::string& subject,
                                                            const std::string& version) {
  return Fetch(fmt::format("/subjects/{}/versions/{}?deleted=true", PathEncode(subject), version), true);
}

std::shared_ptr<const WriterSchema> SchemaRegistry::Latest(const std::string& subject) {
  return Fetch(fmt::format("/subjects/{}/versions/latest", PathEncode(subject)));
}

}  // namespace lakepipe::formats
