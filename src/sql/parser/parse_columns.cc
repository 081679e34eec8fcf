#include "base/numbers.h"
#include "sql/parser/table_syntax.h"

namespace lakepipe::sql {

bool AcceptComment(TokenStream& tokens, std::string& comment) {
  if (!tokens.Accept("comment")) return false;
  tokens.Accept("=");
  comment = tokens.ExpectString();
  return true;
}

StoredExpr ReadStoredExpr(TokenStream& tokens) {
  const size_t begin = tokens.position();
  ReadExpression(tokens);
  return {std::string(tokens.TextOf(tokens.SpanFrom(begin))), tokens.SpanFrom(begin)};
}

ColumnDefinition ReadColumn(TokenStream& tokens) {
  ColumnDefinition column{.span = tokens.Peek().span};
  if (!tokens.AtName()) tokens.Fail("a column's name");
  column.name = Lower(column.written_name = tokens.ExpectNameAsWritten());
  if (tokens.At("as")) {
    throw Error(kUnsupported, "Flink's syntax for a computed column is not supported")
        .Hint("Write name TYPE GENERATED ALWAYS AS (expression)")
        .At(tokens.Peek().span);
  }
  column.type = ReadType(tokens);
  while (true) {
    if (tokens.Accept("not null")) {
      column.not_null = true;
    } else if (tokens.Accept("default")) {
      column.default_value = ReadStoredExpr(tokens);
    } else if (tokens.Accept("generated always as (")) {
      column.generated = ReadStoredExpr(tokens);
      tokens.Expect(")");
      if (!tokens.Accept("stored")) tokens.Accept("virtual");
    } else if (tokens.Accept("metadata")) {
      column.metadata = tokens.Accept("from") ? Lower(tokens.ExpectString()) : column.name;
      tokens.Accept("virtual");
    } else if (!AcceptComment(tokens, column.comment) && !tokens.Accept("null")) {
      return column;
    }
  }
}

PartitionEntry ReadPartitionEntry(TokenStream& tokens) {
  const size_t begin = tokens.position();
  PartitionEntry entry{.transform = "identity", .column = tokens.ExpectName()};
  const auto read_fields = [&] {
    while (tokens.Accept(".")) entry.fields.push_back(tokens.ExpectName());
  };
  read_fields();
  if (entry.fields.empty() && tokens.Accept("(")) {
    entry.transform = entry.column.substr(0, entry.column.size() - (entry.column.ends_with('s') ? 1 : 0));
    const auto width = [&] {
      entry.width = static_cast<int>(tokens.ExpectInteger(1, INT32_MAX, "a number"));
    };
    if (!tokens.AtName()) {
      width();
      tokens.Expect(",");
    }
    entry.column = tokens.ExpectName("a column");
    read_fields();
    if (entry.width == 0 && tokens.Accept(",")) width();
    tokens.Expect(")");
  }
  entry.span = tokens.SpanFrom(begin);
  return entry;
}

std::vector<ColumnDefinition> ReadColumns(TokenStream& tokens) {
  std::vector<ColumnDefinition> columns;
  do {
    columns.push_back(ReadColumn(tokens));
  } while (tokens.Accept(","));
  if (!tokens.Accept(")")) tokens.Fail("',' or ')'");
  return columns;
}

int64_t ReadRetention(TokenStream& tokens) {
  const int64_t count = tokens.ExpectInteger(0, 1'000'000, "a number");
  const auto micros = ParseDuration(fmt::format("{} {}", count, tokens.Peek().text));
  if (!micros) tokens.Fail("SECONDS, MINUTES, HOURS or DAYS");
  tokens.Take();
  return *micros / 1000;
}

}  // namespace lakepipe::sql
