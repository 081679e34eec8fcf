#pragma once

#include <set>

#include "iceberg/spec/data_file.h"

// The files that this process has written, and no commit names yet. Thread-safe.
namespace lakepipe::iceberg {

// It lasts until the last copy of the result has gone.
Lease LeaseFile(const std::string& uri);
std::set<std::string> LeasedFileNames();

}  // namespace lakepipe::iceberg
