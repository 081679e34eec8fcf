#pragma once

#include "base/error.h"
#include "db/database.h"

// Other engines open a cluster's database for its catalog. So there, a definition that holds a written-out
// secret is encrypted whole: the secret is also in a pipe's query.
namespace lakepipe::store {

// A row of the table `definitions`.
struct StoredDefinition {
  static constexpr const char* kSelectAll = "SELECT kind, schema_name, name, body, id FROM definitions";

  std::string kind;
  std::string schema;
  std::string name;
  std::string body;
  std::string id;

  static StoredDefinition FromRow(const Row& row);
  Row ToRow() const { return {kind, schema, name, body, id}; }

  // Such as "pipe public.p".
  std::string Label() const;
  // The JSON, whether or not the body is encrypted.
  std::string Text() const;
  // The body that a cluster's database gets. Without a key, it throws for a secret, unless `target` is given
  // and holds that one already: a pipe takes its connection's, and is stored again at each pause.
  std::string SharedBody(Database* target = nullptr) const;
};

Error NoKeyFor(std::string_view what);

// Encrypts under the first key whatever is stored in the clear or under another. Throws if a key is missing.
void SealStoredDefinitions(Database& state);

}  // namespace lakepipe::store
