#pragma once

#include <algorithm>
#include <utility>

#include "commands/context.h"
#include "commands/receipt.h"
#include "commands/service.h"
#include "commands/sessions.h"

// What every family of statements needs.
namespace lakepipe::commands {

using store::ObjectName;

inline constexpr const char* kInformationSchema = "information_schema";

// One statement while it runs.
struct Invocation {
  Context& context;
  Session& session;
  const Request& request;
  Receipt& receipt;
  store::Job& job;
  bool is_reader = false;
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

// workspace.schema.name
std::string FullName(const ObjectName& name);
// The same, as SQL.
std::string QuoteFullName(const ObjectName& name);
// Fills in the session's schema.
ObjectName Qualify(const query::Settings& settings, const sql::Name& name);
// A schema's name, as that of a table without a name of its own.
ObjectName SchemaName(const sql::Name& name);
// These throw kNotFound, with a suggestion.
ObjectName RequireSchema(const Invocation& call, const sql::Name& name);
// A sink's name gives its table.
iceberg::Table RequireTable(Context& context, const ObjectName& name, Span span);
// For a name that is about to be created. Its schema must exist, and must not be one of ours.
// Only a table can be in another catalog.
ObjectName NewName(const Invocation& call, const sql::Name& name, bool is_table = false);
// Also refuses our own tables.
iceberg::Table RequireWritableTable(const Invocation& call, const sql::Name& name);

template <typename T>
constexpr bool kHasSchema = !std::is_same_v<T, store::Connection> && !std::is_same_v<T, store::Cluster> &&
                            !std::is_same_v<T, store::Catalog>;

template <typename T>
ObjectName NameOf(const Invocation& call, const sql::Name& name) {
  if (kHasSchema<T>) return Qualify(call.session.settings, name);
  if (name.parts.size() > 1) throw Error(kInvalid, "a {} belongs to no schema", T::kKind).At(name.span);
  return {"", name.parts[0]};
}

[[noreturn]] void ThrowNotFound(std::string_view kind, const ObjectName& name, const Strings& known,
                                Span span);

template <typename T>
std::optional<T> Find(const Invocation& call, const sql::Name& name) {
  return name.is_id ? call.context.definitions.FindById<T>(name.parts[0])
                    : call.context.definitions.Find<T>(NameOf<T>(call, name));
}

template <typename T>
T Require(const Invocation& call, const sql::Name& written) {
  if (auto found = Find<T>(call, written)) return *std::move(found);
  if (written.is_id) {
    throw Error(kNotFound, "no {} has the id '{}'", T::kKind, Excerpt(written.parts[0]))
        .Hint("A name is written bare, or in backticks")
        .At(written.span);
  }
  const ObjectName name = NameOf<T>(call, written);
  Strings known;
  for (const T& other : call.context.definitions.List<T>())
    known.push_back(kHasSchema<T> ? other.name.ToString() : other.name.name);
  ThrowNotFound(T::kKind, name, known, written.span);
}

// The object that a DROP or ALTER names; nothing under IF EXISTS when it is not there.
template <typename T>
std::optional<T> Existing(const Invocation& call, const auto& statement) {
  return statement.if_exists ? Find<T>(call, statement.name) : Require<T>(call, statement.name);
}

// "table", "external table", "table stream" or "connector table", which share their names; empty if the name
// is free.
std::string_view KindOfRelation(Context& context, const ObjectName& name);
// For a CREATE whose name is taken by a `kind`: returns under IF NOT EXISTS, and throws otherwise.
Result AlreadyExists(std::string_view kind, const sql::Create& create);
// Throws kInUse unless `users` is empty.
void RequireUnused(std::string_view kind, const sql::Name& name, const Strings& users);
// With a new id, the creator and the time.
store::Definition NewDefinition(const Invocation& call, const ObjectName& name, const std::string& comment);

[[noreturn]] void RefuseOption(const sql::Option& option, const Strings& known);
// Refuses a key that is given twice, and a masked secret.
void CheckOptions(const sql::Options& options);
int64_t IntegerOption(const sql::Option& option, int64_t least, int64_t most);
bool BooleanOption(const sql::Option& option);
// In microseconds. The limits are written as users would.
int64_t DurationOption(const sql::Option& option, std::string_view least, std::string_view most);
// The value in lower case, if it is one of `choices` in any case.
std::string ChoiceOption(const sql::Option& option, const Strings& choices);
// To the millisecond, in the session's zone.
std::string FormatTime(const Invocation& call, int64_t millis);

Result RunQuery(Context& context, const query::Plan& plan, const query::Settings& settings);
// Of strings and integers.
Result OneRow(std::vector<query::Column> columns, const Row& row);
// Throws kNotFound if the table is gone, even if its name is in use again.
iceberg::Table RequireLinked(Context& context, const store::TableLink& link, std::string_view user_kind);

}  // namespace lakepipe::commands
