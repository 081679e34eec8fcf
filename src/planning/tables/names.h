#pragma once

#include "planning/core/environment.h"
#include "store/flow.h"

// From the names in a statement to the objects that they stand for.
namespace lakepipe::planning {

inline constexpr const char* kInformationSchema = "information_schema";

// Fills in the session's schema.
ObjectName Qualify(const query::Settings& settings, const sql::Name& name);
// A schema's name, as that of a table without a name of its own.
ObjectName SchemaName(const sql::Name& name);

// With a suggestion from `known`.
[[noreturn]] void ThrowNotFound(std::string_view kind, const ObjectName& name, const Strings& known,
                                Span span);
// Throws kInvalid for a name in one of the server's own schemas.
void RefuseReadOnly(const ObjectName& name, Span span);

// Throws kNotFound. A sink's name gives its table.
iceberg::Table RequireTable(const Environment& environment, const ObjectName& name, Span span);
// Also refuses the server's own tables.
iceberg::Table RequireWritableTable(const Environment& environment, const query::Settings& settings,
                                    const sql::Name& name);
// Nothing if the table is gone, even if its name is in use again.
std::optional<iceberg::Table> FindLinked(const Environment& environment, const store::TableLink& link);
// Throws kNotFound if the table is gone, even if its name is in use again.
iceberg::Table TargetTableOf(const Environment& environment, const store::Flow& flow);

// "table", "view", "external table", "table stream" or "connector table", which share their names; empty if
// the name is free.
std::string_view KindOfRelation(const Environment& environment, const ObjectName& name);

}  // namespace lakepipe::planning
