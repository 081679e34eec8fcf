#pragma once

#include "iceberg/io/file_io.h"
#include "iceberg/spec/metadata.h"

// Copies a table to another folder, and rewrites the absolute paths in its files. The original stays as it
// is.
namespace lakepipe::iceberg {

// New locations by the old ones.
using Folders = std::map<std::string, std::string>;

// Wherever the text names a file in one of them, the innermost gives way to its new location.
std::string ReplaceFolders(std::string_view text, const Folders& folders);

struct Relocation {
  std::string metadata_file;
  std::string folder;  // The new location.
  // Those whose files the properties, the summaries and the headers of manifest lists may also name.
  Folders other_folders;
  Properties added_properties;
};

// Copies a table with all its snapshots, and rewrites every path in it, so that nothing in the copy refers to
// the original. Files from outside the table's location come into it. Returns the new metadata file.
std::string Relocate(const Relocation& relocation, FileIo& from, FileIo& to);

}  // namespace lakepipe::iceberg
