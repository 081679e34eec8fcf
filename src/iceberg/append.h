#pragma once

#include "iceberg/catalog.h"
#include "iceberg/data_file.h"

namespace lakepipe::iceberg {

// What a caller records in the same commit as its files.
struct Stamp {
  Properties summary;
  Properties properties;
};

// Called on every attempt with the version to be replaced. It throws to call the commit off.
using Stamper = std::function<Stamp(const Table& head, int64_t sequence_number)>;

// Adds `files`, which were written for `table`'s schema and spec, as one snapshot. There may be none.
// If `stamper` throws, nothing has landed. After any other exception the commit may have.
Table Append(Catalog& catalog, const Table& table, const std::vector<DataFile>& files,
             const Stamper& stamper = {});

}  // namespace lakepipe::iceberg
