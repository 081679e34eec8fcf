#pragma once

#include <optional>
#include <string>
#include <string_view>

// Where a file is in an object store. Nothing in a URI is escaped, as in Iceberg's other libraries.
namespace lakepipe::iceberg {

struct ObjectUri {
  enum Store { kS3, kAzure, kGcs };

  Store store = kS3;
  std::string root;    // All before the key, as it was written.
  std::string bucket;  // Azure's container.
  std::string host;    // Azure's, from container@host.
  std::string key;

  // Nothing for a local file, or for a scheme that we do not know.
  static std::optional<ObjectUri> Parse(std::string_view uri);

  // As Arrow's file systems take it.
  std::string path() const { return key.empty() ? bucket : bucket + "/" + key; }
  std::string ToString() const { return root + "/" + key; }
};

bool IsRemote(std::string_view uri);
// Engines spell a scheme differently. This gives s3, abfss or gs, and nothing for a file in no such store.
std::string_view UsualScheme(std::string_view uri);

}  // namespace lakepipe::iceberg
