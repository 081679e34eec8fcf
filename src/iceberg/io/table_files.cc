#include "iceberg/io/table_files.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include <filesystem>

#include "base/arrow/status.h"
#include "base/limits.h"
#include "base/text.h"
#include "iceberg/io/object_uri.h"
#include "iceberg/spec/data_file.h"

namespace lakepipe::iceberg {

Json ParseMetadataFile(const std::string& uri, std::string_view text) {
  Json metadata = Json::parse(text, nullptr, false);
  if (!metadata.is_object() || !metadata["location"].is_string())
    throw Error(kCorrupt, "{} is no table's metadata in plain JSON", uri);
  for (const Json& snapshot : metadata.value("snapshots", Json())) {
    if (!snapshot.contains("manifest-list"))
      throw Error(kUnsupported, "a snapshot in {} has no manifest list", uri).Hint("Expire that snapshot");
  }
  return metadata;
}

std::string LocationOf(const Json& metadata) {
  std::string location = metadata.at("location");
  while (location.ends_with('/')) location.pop_back();
  return location;
}

bool IsLive(const Json& manifest_entry) { return manifest_entry.at("status") != int{DataFile::kDeleted}; }

bool HoldsPaths(const Json& manifest_entry) {
  return manifest_entry.at("data_file").value("content", 0) == DataFile::kPositionDeletes;
}

void WalkTable(const std::string& metadata_file, const std::function<std::string(const std::string&)>& read,
               const std::function<void(const std::string&, int64_t)>& visit) try {
  const Json metadata = ParseMetadataFile(metadata_file, read(metadata_file));
  std::multimap<int64_t, std::string> lists;
  for (const Json& snapshot : metadata.value("snapshots", Json()))
    lists.emplace(snapshot.at("timestamp-ms"), snapshot.at("manifest-list"));
  std::set<std::string> seen;
  Strings manifests;
  for (const auto& [time, list] : lists) {
    for (const Json& entry : AvroFile::Parse(read(list)).records) {
      if (seen.insert(entry.at("manifest_path")).second) manifests.push_back(entry["manifest_path"]);
    }
  }
  for (const std::string& manifest : manifests) {
    for (const Json& entry : AvroFile::Parse(read(manifest)).records) {
      if (!IsLive(entry)) continue;
      const Json& file = entry.at("data_file");
      const std::string path = file.at("file_path");
      const std::string format = Upper(file.at("file_format").get<std::string>());
      if (HoldsPaths(entry) && format != "PARQUET" && format != "PUFFIN") {
        throw Error(kUnsupported,
                    "{} names deleted rows by path, and only Parquet and Puffin can be given new paths", path)
            .Hint("Compact the table with the engine that deleted them, and expire the older snapshots");
      }
      visit(path, file.at("file_size_in_bytes"));
    }
  }
  for (const char* list : kStatisticsLists) {
    for (const Json& file : metadata.value(list, Json()))
      visit(file.at("statistics-path"), file.at("file-size-in-bytes"));
  }
} catch (const Json::exception& error) {
  throw Error(kCorrupt, "a file below {} does not follow Iceberg's format: {}", metadata_file,
              Excerpt(error.what(), 200));
}

std::string PlainPath(const std::string& uri) {
  const size_t after_scheme = uri.starts_with('/') ? 0 : uri.find(':') + 1;
  const size_t start = std::min(uri.find_first_not_of('/', after_scheme), uri.size());
  const std::string path = std::filesystem::path("/" + uri.substr(start)).lexically_normal();
  return IsRemote(uri) ? fmt::format("{}:{}", UsualScheme(uri), path) : path;
}

int64_t CopyFile(FileIo& from, const std::string& source, FileIo& to, const std::string& target) {
  constexpr int64_t kPieceBytes = 8 * limits::kMiB;
  const auto in = from.Open(source);
  const int64_t bytes = Unwrap(in->GetSize());
  const auto out = to.Create(target);
  for (int64_t at = 0; at < bytes; at += kPieceBytes)
    Check(out->Write(Unwrap(in->ReadAt(at, std::min(kPieceBytes, bytes - at)))));
  Check(out->Close());
  return bytes;
}

void RequireWhole(const std::string& uri, int64_t bytes, int64_t expected) {
  if (bytes < expected)
    throw Error(kCorrupt, "{} has only {} of its {} bytes", uri, bytes, expected)
        .Hint("Take that file from another backup");
}

}  // namespace lakepipe::iceberg
