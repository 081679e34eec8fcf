#pragma once

#include <set>

#include "formats/registry/registry.h"

namespace lakepipe::formats {

// The schemas that tell which field or branch of a writer's schema a column stands for. The registry is asked
// only when they are needed. Thread-safe. Calls throw kRegistryUnavailable.
class SchemaHistory {
 public:
  static constexpr int64_t kMostVersions = 100;
  using Schemas = std::vector<std::shared_ptr<const WriterSchema>>;

  // `reader_id` is the schema that the columns were taken from, or 0.
  SchemaHistory(std::shared_ptr<SchemaRegistry> registry, std::string subject, int64_t reader_id)
      : registry_(std::move(registry)), subject_(std::move(subject)), reader_id_(reader_id) {}

  const std::string& subject() const { return subject_; }
  // Null if there is none in the writer's format.
  std::shared_ptr<const WriterSchema> Reader(const WriterSchema& writer);
  // The subject's newest versions in the writer's format, as of when that writer was first met.
  Schemas Versions(const WriterSchema& writer);

 private:
  std::shared_ptr<SchemaRegistry> registry_;
  std::string subject_;
  int64_t reader_id_;
  std::mutex mutex_;
  std::set<size_t> writers_met_;  // Hashes of their texts.
  std::map<int64_t, std::shared_ptr<const WriterSchema>> versions_;
};

}  // namespace lakepipe::formats
