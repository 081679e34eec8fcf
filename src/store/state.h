#pragma once

#include "base/database.h"

namespace lakepipe::store {

// The database that holds definitions, receipts and sessions, so that one transaction can change them all.
class State : public Database {
 public:
  explicit State(const std::string& location);
};

}  // namespace lakepipe::store
