#pragma once

#include <set>

#include "iceberg/catalog/catalog.h"

// Files of expired snapshots, which a reader may still need. They wait in lists in the table's folder, so
// that any server can remove them later. A list that is lost only leaves orphans. None of this is done
// for a catalog that cleans up itself.
namespace lakepipe::iceberg {

void PutAside(const Table& table, const std::vector<std::string>& paths);
// Removes what was put aside until then, and returns the number of files.
int64_t RemovePutAside(const Table& table, int64_t until_ms);
std::set<std::string> NamesPutAside(const Table& table);

// Returns their number. Throws kStorage if the store refuses any, and a list then stays for the next time.
int64_t RemoveFiles(const Table& table, const std::vector<std::string>& paths);

}  // namespace lakepipe::iceberg
