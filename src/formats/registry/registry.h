#pragma once

#include "base/clock.h"
#include "base/http_client.h"
#include "base/json.h"
#include "formats/message_decoder.h"

namespace lakepipe::formats {

// A schema as a registry holds it.
struct WriterSchema {
  MessageFormat::Encoding encoding = MessageFormat::kAvro;
  std::string text;
  // By the name under which they are imported. Each comes after those that it needs.
  std::vector<std::pair<std::string, std::string>> references;
  int64_t id = 0;       // 0 if the registry did not say.
  int64_t version = 0;  // In the subject that it was asked for by.
};

// A message in Confluent's wire format.
struct Frame {
  std::string_view id;       // With its magic byte.
  std::string_view indexes;  // For Protobuf, the path to the message's type.
  std::string_view body;

  // Nothing if it has no schema id, in its header or at its start.
  static std::optional<Frame> Of(const Message& message);
  // Takes the indexes off the body, unless they came in the header. Nothing if they are malformed.
  std::optional<std::vector<int>> TakeIndexes();
  std::string DescribeId() const;
};

// A Confluent-compatible schema registry. Thread-safe. Calls throw kRegistryUnavailable, or give null for
// what the registry says that it does not have.
class SchemaRegistry {
 public:
  // `authorization` is the header's value, or empty.
  SchemaRegistry(std::string url, std::string authorization)
      : url_(std::move(url)), authorization_(std::move(authorization)) {}

  std::shared_ptr<const WriterSchema> Find(const Frame& frame);
  std::shared_ptr<const WriterSchema> Find(int64_t id);
  std::shared_ptr<const WriterSchema> Latest(const std::string& subject);
  // Also null if it is forbidden, since a reader of messages need not have the right to their subject.
  std::shared_ptr<const WriterSchema> Version(const std::string& subject, const std::string& version);

 private:
  struct Entry {
    std::shared_ptr<const WriterSchema> schema;
    SteadyClock::time_point asked;
  };

  std::shared_ptr<const WriterSchema> Cached(const std::string& path);
  std::shared_ptr<const WriterSchema> Fetch(const std::string& path, bool may_be_forbidden = false);
  std::optional<Json> Get(const std::string& path, bool may_be_forbidden = false);
  void AddReferences(const Json& answer, WriterSchema& schema, size_t& fetched);

  std::string url_;
  std::string authorization_;
  HttpClient http_;
  std::mutex mutex_;
  std::map<std::string, Entry> by_path_;
};

}  // namespace lakepipe::formats
