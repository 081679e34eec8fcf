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
    } else if (tokens.Accept("primary key")) {
      column.is_key = column.not_null = true;
      tokens.Accept("not enforced");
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

std::vector<Name> AcceptPrimaryKey(TokenStream& tokens) {
  if (tokens.At("constraint") && tokens.Peek(2).Is("primary") && tokens.Peek(4).Is("(")) {
    tokens.Take();
    tokens.ExpectName();
  }
  if (!tokens.Accept("primary key")) return {};
  std::vector<Name> columns;
  tokens.Expect("(");
  do {
    const Span span = tokens.Peek().span;
    columns.push_back({{tokens.ExpectName("a column")}, span});
  } while (tokens.Accept(","));
  tokens.Expect(")");
  tokens.Accept("not enforced");
  return columns;
}

std::vector<ColumnDefinition> ReadColumns(TokenStream& tokens) {
  std::vector<ColumnDefinition> columns;
  std::vector<Name> key;
  int keys = 0;
  do {
    const Span span = tokens.Peek().span;
    if (std::vector<Name> listed = AcceptPrimaryKey(tokens); !listed.empty()) {
      key = std::move(listed);
    } else if (!columns.emplace_back(ReadColumn(tokens)).is_key) {
      continue;
    }
    if (++keys > 1)
      throw Error(kInvalid, "a table has one PRIMARY KEY")
          .Hint("For several columns, write PRIMARY KEY (a, b) after them")
          .At(span);
  } while (tokens.Accept(","));
  if (!tokens.Accept(")")) tokens.Fail("',' or ')'");
  MarkKey(columns, key);
  return columns;
}

void MarkKey(std::vector<ColumnDefinition>& columns, const std::vector<Name>& key) {
  for (const Name& name : key) {
    const auto column = std::ranges::find(columns, name.parts[0], &ColumnDefinition::name);
    if (column == columns.end()) {
      Strings names;
      for (const ColumnDefinition& other : columns) names.push_back(other.name);
      throw Error(kNotFound, "the PRIMARY KEY names {}, which is no column", QuoteName(name.parts[0]))
          .Hint("{}", Suggest(name.parts[0], names, "Declare it too"))
          .At(name.span);
    }
    if (std::exchange(column->is_key, true))
      throw Error(kInvalid, "the PRIMARY KEY names {} twice", QuoteName(column->name)).At(name.span);
    column->not_null = true;
  }
}

int64_t ReadRetention(TokenStream& tokens) {
  const int64_t count = tokens.ExpectInteger(0, 1'000'000, "a number");
  const auto micros = ParseDuration(fmt::format("{} {}", count, tokens.Peek().text));
  if (!micros) tokens.Fail("SECONDS, MINUTES, HOURS or DAYS");
  tokens.Take();
  return *micros / 1000;
}

}  // namespace lakepipe::sql
