#pragma once

#include "db/database.h"

// Nodes on a copy of a cluster's database would delete the original's files. A standby that has been promoted
// counts as the original.
namespace lakepipe::store {

// Notes which database this is, or throws if the note was made in another.
void RequireOwnDatabase(Database& state);
void AdoptDatabase(Database& state);

}  // namespace lakepipe::store
