#pragma once

#include "iceberg/io/file_io.h"
#include "iceberg/io/positions.h"
#include "iceberg/spec/data_file.h"

// Parquet files of position deletes, as format version 2 has them.
namespace lakepipe::iceberg {

// `positions` are by the data file's path. The entry has the bounds by which readers find their file.
DataFile WritePositionDeletes(FileIo& io, const std::string& path,
                              const std::map<std::string, Positions>& positions);

}  // namespace lakepipe::iceberg
