#pragma once

#include "store/stored_definition.h"

// The database that holds definitions, receipts and sessions, so that one transaction can change them all.
namespace lakepipe::store {

// Opens it, and brings it to this release's format: all at once, or not at all.
class StateDatabase : public Database {
 public:
  explicit StateDatabase(const std::string& location);
};

// Every definition of a state in any release's format, as this release stores it. It changes nothing, so an
// older server may be running on it. Call it inside a transaction.
std::vector<StoredDefinition> ReadDefinitions(Database& state);

}  // namespace lakepipe::store
