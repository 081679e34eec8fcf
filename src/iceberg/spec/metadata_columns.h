#pragma once

#include "iceberg/spec/schema.h"

// The columns that Iceberg defines for every table, under their reserved ids.
namespace lakepipe::iceberg {

inline const Field kFilePathField{2147483646, "_file", TypeId::kString};
inline const Field kPositionField{2147483645, "_pos", TypeId::kLong};
// Row lineage. A file stores these for rows that were in another before.
inline const Field kRowIdField{2147483540, "_row_id", TypeId::kLong};
inline const Field kLastUpdatedField{2147483539, "_last_updated_sequence_number", TypeId::kLong};
// The index of a row's file among those that are read. It is ours, and never stored.
inline const Field kFileNumberField{2147483448, "_file_number", TypeId::kInt};

// The columns of a file of position deletes.
inline const Field kDeletedPathField{2147483546, "file_path", TypeId::kString, true};
inline const Field kDeletedPositionField{2147483545, "pos", TypeId::kLong, true};

}  // namespace lakepipe::iceberg
