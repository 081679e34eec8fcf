#pragma once

#include "sql/parser/token_stream.h"
#include "sql/statement.h"

// The parts of the parser that are about tables and their rows. Private to this folder.
namespace lakepipe::sql {

bool AcceptComment(TokenStream& tokens, std::string& comment);
StoredExpr ReadStoredExpr(TokenStream& tokens);
ColumnDefinition ReadColumn(TokenStream& tokens);
// The columns of [CONSTRAINT name] PRIMARY KEY (...), if that comes next.
std::vector<Name> AcceptPrimaryKey(TokenStream& tokens);
// After the opening parenthesis, and with the closing one.
std::vector<ColumnDefinition> ReadColumns(TokenStream& tokens);
// A column, or a transform of one.
PartitionEntry ReadPartitionEntry(TokenStream& tokens);
// A number and a unit, such as 7 DAYS, in milliseconds.
int64_t ReadRetention(TokenStream& tokens);

// What follows ALTER TABLE.
Statement ReadAlterTable(TokenStream& tokens);
// What follows RESTORE.
RestoreTable ReadRestore(TokenStream& tokens);

// INSERT or COPY INTO.
Insert ReadInsert(TokenStream& tokens);
// Nothing unless it is at DELETE, UPDATE, MERGE or TRUNCATE.
std::optional<ChangeRows> ReadChangeRows(TokenStream& tokens);

}  // namespace lakepipe::sql
