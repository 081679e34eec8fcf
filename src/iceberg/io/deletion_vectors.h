#pragma once

#include <functional>

#include "iceberg/io/file_io.h"
#include "iceberg/io/positions.h"
#include "iceberg/spec/data_file.h"

// Deletion vectors, and the Puffin files that hold them.
namespace lakepipe::iceberg {

// Builds one Puffin file in memory. Not thread-safe.
class VectorFile {
 public:
  // Returns the vector's entry, which lacks the file's path and size.
  DataFile Add(const std::string& data_file, const Positions& deleted);
  std::string Serialize() const;

 private:
  std::string blobs_;
  std::vector<DataFile> entries_;
};

// Throws kCorrupt.
Positions ReadVector(FileIo& io, const DataFile& vector);

// The same Puffin file, with each vector in its place, for data files that have moved.
std::string WithNewDataPaths(std::string_view puffin,
                             const std::function<std::string(const std::string&)>& new_path);

}  // namespace lakepipe::iceberg
