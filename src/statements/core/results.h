#pragma once

#include "statements/core/invocation.h"

// Builds what statements answer, and the tables behind SHOW and DESC.
namespace lakepipe::statements {

using Info = std::vector<std::pair<std::string, std::string>>;

Result RunQuery(query::Engine& engine, const query::Plan& plan, const query::Settings& settings);
inline Cell CellOf(std::optional<int64_t> number) { return number ? Cell(*number) : Cell(); }
// Of strings and integers.
Result Rows(std::vector<query::Column> columns, const std::vector<Row>& rows);
inline Result OneRow(std::vector<query::Column> columns, const Row& row) {
  return Rows(std::move(columns), {row});
}

// Rows of info_name and info_value.
ResolvedTable InfoTable(const Info& entries);
// Its name, creator, times and comment, which every DESC begins with.
Info BasicInfo(const Invocation& call, const store::Definition& definition);
// What SHOW CREATE gives.
ResolvedTable SqlTable(const std::string& text);
// Those of `names` that the SHOW lists, in one column.
ResolvedTable NameList(const Invocation& call, const sql::Show& show, const char* column,
                       const Strings& names);

// What follows IN, or else the session's.
ObjectName ListedSchema(const Invocation& call, const sql::Show& show);
// Whether a SHOW lists that object, going by its schema and LIKE.
bool IsListed(const Invocation& call, const sql::Show& show, const ObjectName& name);

// To the millisecond, in the session's zone.
std::string FormatTime(const Invocation& call, int64_t millis);
// The rest mask secrets.
sql::Options ShownOptions(const store::Options& options);
// ((key,value),(key,value))
std::string FormatProperties(const store::Options& properties);
// CREATE TABLE for a source or a sink.
std::string ConnectorDefinition(const store::Connector& connector);

}  // namespace lakepipe::statements
