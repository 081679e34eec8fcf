#pragma once

#include "iceberg/catalog.h"
#include "iceberg/data_file.h"

namespace lakepipe::iceberg {

// Writes a manifest that adds `files`, and returns its entry for a manifest list. The entries inherit their
// snapshot and sequence number, so the manifest serves every attempt at a commit.
Json WriteManifest(const Table& table, const std::vector<DataFile>& files);

// Writes the list for `snapshot`: the manifests of `parent`, and `added` unless that is null.
void WriteManifestList(FileIo& io, const Snapshot& snapshot, const std::optional<Snapshot>& parent,
                       Json added);

// Path, size and record count of each live data file. Throws kUnsupported if the table has delete files.
std::vector<DataFile> ListDataFiles(const Table& table);

}  // namespace lakepipe::iceberg
