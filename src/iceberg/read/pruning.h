#pragma once

#include "iceberg/io/manifest.h"
#include "iceberg/read/predicate.h"

// Holds a predicate against what manifests and their lists say.
namespace lakepipe::iceberg {

Possible OverManifest(const Predicate& filter, const Manifest& manifest, const PartitionSpec& spec);
// By its partition, and by its metrics if they were read.
Possible OverFile(const Predicate& filter, const DataFile& file, const PartitionSpec& spec);

}  // namespace lakepipe::iceberg
