#pragma once

#include "audit/audit.h"

// The deep part of an audit. Its memory is bounded, and it says in `not_checked` what that left out.
namespace lakepipe::audit {

// Reads again what Kafka still holds since the baseline, runs the query, and looks for each row in the table.
void CompareRows(const flow::Services& services, const flow::Spec& spec, Audit& audit);

}  // namespace lakepipe::audit
