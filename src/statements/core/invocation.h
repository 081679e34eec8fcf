#pragma once

#include "planning/tables/names.h"
#include "statements/core/context.h"
#include "statements/core/receipt.h"

// One statement while it runs, and how it finds and stores the objects that it names.
namespace lakepipe::statements {

using query::ResolvedTable;
using query::Type;
using store::ObjectName;

struct Invocation {
  Context& context;
  planning::Environment environment;  // Its drafts are this statement's own.
  store::Session& session;
  const Request& request;
  Receipt& receipt;
  store::Job& job;
  bool is_reader = false;
  // Gives the table behind any SHOW or DESC, since a query can read one.
  std::function<ResolvedTable(Invocation&, const sql::Show&)> show;
  Strings warnings;
  bool samples_sources = false;  // Reads only the newest records of each partition.
};

// Throws kForbidden for a user with the role `reader`.
void RequireAdmin(const Invocation& call, std::string_view to_do);

// Stores or removes the definition that a statement is about, together with its receipt.
template <typename T>
void Save(Invocation& call, const T& definition) {
  call.receipt.Seal([&] { call.context.definitions.Put(definition); },
                    {.warnings = call.warnings, .resource_id = definition.id});
}
template <typename T>
void Erase(Invocation& call, const T& definition) {
  call.receipt.Seal([&] { call.context.definitions.Remove(definition); }, {.warnings = call.warnings});
}

// Throws kNotFound, with a suggestion.
ObjectName RequireSchema(const Invocation& call, const sql::Name& name);
// For a name that is about to be created. Its schema must exist, and must not be one of ours.
// Only a table can be in another catalog.
ObjectName NewName(const Invocation& call, const sql::Name& name, bool is_table = false);
// Also refuses our own tables.
iceberg::Table RequireWritableTable(const Invocation& call, const sql::Name& name);

template <typename T>
constexpr bool kHasSchema = !std::is_same_v<T, store::Connection> &&
                            !std::is_same_v<T, store::VirtualCluster> && !std::is_same_v<T, store::Catalog>;

template <typename T>
ObjectName NameOf(const Invocation& call, const sql::Name& name) {
  if (kHasSchema<T>) return planning::Qualify(call.session.settings, name);
  if (name.parts.size() > 1) throw Error(kInvalid, "a {} belongs to no schema", T::kKind).At(name.span);
  return {"", name.parts[0]};
}

[[noreturn]] void ThrowNoSuchId(std::string_view kind, const sql::Name& id);

template <typename T>
std::optional<T> Find(const Invocation& call, const sql::Name& name) {
  return name.is_id ? call.context.definitions.FindById<T>(name.parts[0])
                    : call.context.definitions.Find<T>(NameOf<T>(call, name));
}

template <typename T>
T Require(const Invocation& call, const sql::Name& written) {
  if (auto found = Find<T>(call, written)) return *std::move(found);
  if (written.is_id) ThrowNoSuchId(T::kKind, written);
  const ObjectName name = NameOf<T>(call, written);
  Strings known;
  for (const T& other : call.context.definitions.List<T>())
    known.push_back(kHasSchema<T> ? other.name.ToString() : other.name.name);
  planning::ThrowNotFound(T::kKind, name, known, written.span);
}

// The object that a DROP or ALTER names; nothing under IF EXISTS when it is not there.
template <typename T>
std::optional<T> Existing(const Invocation& call, const auto& statement) {
  return statement.if_exists ? Find<T>(call, statement.name) : Require<T>(call, statement.name);
}

// For a CREATE whose name is taken by a `kind`: returns under IF NOT EXISTS, and throws otherwise.
Result AlreadyExists(std::string_view kind, const sql::Create& create);

// With a new id, the creator and the time.
store::Definition NewDefinition(const Invocation& call, const ObjectName& name, const std::string& comment);

}  // namespace lakepipe::statements
