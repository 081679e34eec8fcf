#pragma once

#include "store/stored_definition.h"

// From the definitions of release 0.1.0, which had no ids beside them and a format each for pipes and
// pipelines.
namespace lakepipe::store {

// What was encrypted is encrypted again. Throws if that key is missing, or the definition is damaged.
StoredDefinition UpgradeDefinition(StoredDefinition old);

}  // namespace lakepipe::store
