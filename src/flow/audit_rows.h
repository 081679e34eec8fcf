#pragma once

#include "flow/audit.h"

namespace lakepipe::flow {

// Reads again what Kafka still holds since the baseline, runs the query, and looks for each row in the table.
void CompareRows(const Services& services, const Spec& spec, Audit& audit);

}  // namespace lakepipe::flow
