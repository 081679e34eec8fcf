#pragma once

#include <set>
#include <string>

// Tables name their files by absolute path. A server on a copy of a data directory would therefore write
// beside the original's files, and its maintenance would delete them. Each `directory` here is canonical.
namespace lakepipe::store {

// These mark a folder that no server may start on.
inline constexpr const char* kBackupFile = "/backup.json";
inline constexpr const char* kUnfinishedFile = "/unfinished";

// Throws, with the way out, unless the directory is where it was made.
void RequireOwnPlace(const std::string& directory);
// Throws if the state has gone to a cluster.
void RefuseMigrated(const std::string& directory);
// Notes where the directory is, unless it has been.
void RecordPlace(const std::string& directory);
// Accepts the new place of a stopped server's directory that holds no table.
void AdoptPlace(const std::string& directory);

// The paths by which its tables know the directory. None if they are all elsewhere.
std::set<std::string> PlacesInTables(const std::string& directory);

}  // namespace lakepipe::store
