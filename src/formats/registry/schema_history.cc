#include "formats/registry/schema_history.h"

#include "base/limits.h"

namespace lakepipe::formats {
namespace {

// Another version's faults are not those of the message being read.
template <typename Fetch>
std::shared_ptr<const WriterSchema> UnlessCorrupt(const Fetch& fetch) try {
  return fetch();
} catch (const Error& error) {
  if (error.code() != kCorrupt) throw;
  return nullptr;
}

}  // namespace

std::shared_ptr<const WriterSchema> SchemaHistory::Reader(const WriterSchema& writer) {
  if (reader_id_ == 0) return nullptr;
  auto reader = UnlessCorrupt([&] { return registry_->Find(reader_id_, subject_); });
  return reader && reader->encoding == writer.encoding ? reader : nullptr;
}

SchemaHistory::Schemas SchemaHistory::Versions(const WriterSchema& writer) {
  const std::scoped_lock lock(mutex_);
  if (const size_t hash = std::hash<std::string>()(writer.text); !writers_met_.contains(hash)) {
    const auto latest = UnlessCorrupt([&] { return registry_->Version(subject_, "latest"); });
    const int64_t newest = latest ? latest->version : 0;
    if (latest) versions_[newest] = latest;
    for (int64_t version = newest - 1; version > 0 && version > newest - kMostVersions; --version) {
      if (!versions_.contains(version))
        versions_.emplace(
            version, UnlessCorrupt([&] { return registry_->Version(subject_, std::to_string(version)); }));
    }
    while (std::ssize(versions_) > kMostVersions) versions_.erase(versions_.begin());
    if (writers_met_.size() >= limits::kCachedSchemas) writers_met_.clear();
    writers_met_.insert(hash);
  }
  Schemas schemas;
  for (const auto& [version, schema] : versions_) {
    if (schema && schema->encoding == writer.encoding) schemas.push_back(schema);
  }
  return schemas;
}

}  // namespace lakepipe::formats
