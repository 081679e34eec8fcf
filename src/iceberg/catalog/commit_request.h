#pragma once

#include "iceberg/spec/metadata.h"

// An update in the REST protocol's terms.
namespace lakepipe::iceberg {

// Its requirements hold only while the table is still at `base`, in all that the update depends on.
Json CommitRequest(const TableMetadata& base, const TableUpdate& update);

}  // namespace lakepipe::iceberg
