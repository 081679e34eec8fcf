#pragma once

#include "iceberg/io/avro_file.h"
#include "iceberg/io/file_io.h"

// The tree of files below a metadata file. This works on the stored forms, so it also serves tables whose
// types we cannot read.
namespace lakepipe::iceberg {

inline constexpr const char* kStatisticsLists[] = {"statistics", "partition-statistics"};

// Throws kCorrupt, or kUnsupported for a table whose files cannot all be found and moved.
Json ParseMetadataFile(const std::string& uri, std::string_view text);
std::string LocationOf(const Json& metadata);

// Whether the snapshot has the file, and whether that holds the paths of others.
bool IsLive(const Json& manifest_entry);
bool HoldsPaths(const Json& manifest_entry);

// Calls `read` for the metadata file and each manifest list and manifest, and `visit` for every other file
// that any snapshot needs. Older snapshots come first, since they are the next to expire.
void WalkTable(const std::string& metadata_file,
               const std::function<std::string(const std::string& uri)>& read,
               const std::function<void(const std::string& uri, int64_t bytes)>& visit);

// Engines spell a scheme differently. This gives /path or s3:/bucket/key, without . and .. in it.
std::string PlainPath(const std::string& uri);
// Returns the size.
int64_t CopyFile(FileIo& from, const std::string& source, FileIo& to, const std::string& target);
// Throws kCorrupt if a file is shorter than its table says.
void RequireWhole(const std::string& uri, int64_t bytes, int64_t expected);

}  // namespace lakepipe::iceberg
