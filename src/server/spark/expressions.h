#pragma once

#include "base/text.h"
#include "server/spark/protocol.h"

// From Spark Connect's expressions to our SQL.
namespace lakepipe::server::connect {

// A client's expressions and arguments, as SQL. Text from the client stays text, or is parsed before it is
// used.

std::string ToSql(const wire::Expression& expression);
// With its alias.
std::string SelectItem(const wire::Expression& expression);
std::string SortKey(const wire::Expression::SortOrder& order);

// The statement with each :name and ? replaced by its argument.
std::string BindArguments(const wire::Sql& statement);

// The parts of a name such as a.`b c`, as a DataFrame's column or table is named.
Strings SplitName(std::string_view name);
std::string QuotePath(const Strings& parts);

}  // namespace lakepipe::server::connect
