#pragma once

#include "base/clock.h"
#include "formats/message_decoder.h"
#include "formats/registry/registry_client.h"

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
  explicit SchemaRegistry(RegistryAccess access) : client_(std::move(access)) {}

  // Each of a registry's contexts has ids of its own. The subject, which may be empty, tells the context.
  std::shared_ptr<const WriterSchema> Find(const Frame& frame, const std::string& subject);
  std::shared_ptr<const WriterSchema> Find(int64_t id, const std::string& subject);
  std::shared_ptr<const WriterSchema> Latest(const std::string& subject);
  // Also null if it is forbidden, since a reader of messages need not have the right to their subject.
  std::shared_ptr<const WriterSchema> Version(const std::string& subject, const std::string& version);

 private:
  struct Entry {
    std::shared_ptr<const WriterSchema> schema;
    SteadyClock::time_point asked;
  };

  // An answer with a schema, and where it was asked for.
  struct Found {
    std::string path;
    std::string subject;
    std::shared_ptr<const Json> answer;
  };
  using Lookup = std::optional<Found>;

  std::shared_ptr<const WriterSchema> Cached(const std::string& key, const std::function<Lookup()>& look_up);
  Lookup ById(int64_t id, const std::string& subject);
  Lookup ByGuid(const std::string& guid, const std::string& subject);
  Lookup Require(const std::string& path, const std::string& subject,
                 const RegistryClient::Answer& answer) const;
  std::shared_ptr<const WriterSchema> Complete(const Lookup& found);
  std::string ReadableText(const Found& found, MessageFormat::Encoding encoding);
  void AddReferences(const Found& parent, WriterSchema& schema, size_t& fetched);

  RegistryClient client_;
  std::mutex mutex_;
  std::map<std::string, Entry> cache_;
  SteadyClock::time_point lacks_guids_until_;
};

}  // namespace lakepipe::formats
