#include "sql/parser/table_syntax.h"

namespace lakepipe::sql {
namespace {

TableRef ReadTarget(TokenStream& tokens) {
  TableRef target{.name = tokens.ExpectQualifiedName()};
  target.span = target.name.span;
  const bool is_bare_alias =
      tokens.Peek().kind == Token::kQuotedName ||
      (tokens.AtName() && !IsReserved(tokens.Peek().text) && !tokens.At("set") && !tokens.At("partition"));
  if (tokens.Accept("as") || is_bare_alias) target.alias = tokens.ExpectName();
  return target;
}

// Nothing for DEFAULT.
std::optional<Expr> ReadAssignedValue(TokenStream& tokens) {
  const Token& next = tokens.Peek(1);
  const bool stands_alone = next.kind == Token::kEnd || next.Is(",") || next.Is(")") || next.Is(";") ||
                            next.Is("where") || next.Is("when");
  if (stands_alone && tokens.Accept("default")) return std::nullopt;
  return ReadExpression(tokens);
}

std::vector<Assignment> ReadAssignments(TokenStream& tokens) {
  std::vector<Assignment> assignments;
  do {
    Name column = tokens.ExpectQualifiedName();
    tokens.Expect("=");
    assignments.push_back({std::move(column), ReadAssignedValue(tokens)});
  } while (tokens.Accept(","));
  return assignments;
}

// The columns that have a value. The others are filled by the query.
std::vector<Assignment> ReadPartitionValues(TokenStream& tokens, bool needs_values) {
  std::vector<Assignment> values;
  if (!tokens.Accept("partition (")) return values;
  do {
    const Span span = tokens.Peek().span;
    const Name column{{tokens.ExpectName("a column")}, span};
    if (needs_values) tokens.Expect("=");
    if (needs_values || tokens.Accept("=")) values.push_back({column, ReadExpression(tokens)});
  } while (tokens.Accept(","));
  tokens.Expect(")");
  return values;
}

void ReadInsertedValues(TokenStream& tokens, ChangeClause& clause) {
  std::vector<Name> columns;
  if (tokens.Accept("(")) {
    do {
      columns.push_back(tokens.ExpectQualifiedName());
    } while (tokens.Accept(","));
    tokens.Expect(")");
  }
  tokens.Expect("values");
  const Span span = tokens.Peek().span;
  tokens.Expect("(");
  do {
    const size_t place = clause.assignments.size();
    clause.assignments.push_back({place < columns.size() ? columns[place] : Name{.span = tokens.Peek().span},
                                  ReadAssignedValue(tokens)});
  } while (tokens.Accept(","));
  tokens.Expect(")");
  if (!columns.empty() && columns.size() != clause.assignments.size())
    throw Error(kInvalid, "{} column(s) are listed, and {} value(s)", columns.size(),
                clause.assignments.size())
        .At(span);
}

ChangeClause ReadWhen(TokenStream& tokens) {
  ChangeClause clause{.when = ChangeClause::kMatched, .span = tokens.Peek().span};
  tokens.Expect("when");
  if (tokens.Accept("not matched by source")) {
    clause.when = ChangeClause::kNotMatchedBySource;
  } else if (tokens.Accept("not matched")) {
    tokens.Accept("by target");
    clause.when = ChangeClause::kNotMatched;
  } else if (!tokens.Accept("matched")) {
    tokens.Fail("MATCHED or NOT MATCHED", {"MATCHED"});
  }
  if (tokens.Accept("and")) clause.condition = ReadExpression(tokens);
  tokens.Expect("then");
  if (clause.when == ChangeClause::kNotMatched) {
    tokens.Expect("insert");
    clause.action = ChangeClause::kInsert;
    clause.takes_all = tokens.Accept("*");
    if (!clause.takes_all) ReadInsertedValues(tokens, clause);
  } else if (!tokens.Accept("delete")) {
    if (!tokens.Accept("update set")) tokens.Fail("DELETE or UPDATE SET", {"DELETE", "UPDATE"});
    clause.action = ChangeClause::kUpdate;
    clause.takes_all = clause.when == ChangeClause::kMatched && tokens.Accept("*");
    if (!clause.takes_all) clause.assignments = ReadAssignments(tokens);
  }
  return clause;
}

ChangeRows ReadMerge(TokenStream& tokens) {
  tokens.Expect("into");
  ChangeRows merge{ReadTarget(tokens)};
  tokens.Expect("using");
  merge.source = ReadTable(tokens);
  tokens.Expect("on");
  merge.condition = ReadExpression(tokens);
  do {
    ChangeClause clause = ReadWhen(tokens);
    for (const ChangeClause& earlier : merge.clauses) {
      if (earlier.when == clause.when && !earlier.condition)
        throw Error(kInvalid,
                    "no row can reach this clause, since one of its kind before it has no condition")
            .Hint("Put the clause without AND last")
            .At(clause.span);
    }
    merge.clauses.push_back(std::move(clause));
    tokens.RequireDepth(static_cast<int>(merge.clauses.size()));
  } while (tokens.At("when"));
  return merge;
}

ChangeRows WithWhere(TokenStream& tokens, ChangeRows change) {
  if (tokens.At("from") || tokens.At("using"))
    throw Error(kUnsupported, "Snowflake's syntax UPDATE ... FROM and DELETE ... USING is not supported")
        .Hint("Write MERGE INTO t USING s ON ... WHEN MATCHED THEN ...")
        .At(tokens.Peek().span);
  if (tokens.Accept("where")) change.condition = ReadExpression(tokens);
  return change;
}

}  // namespace

std::optional<Expr> PartitionCondition(const std::vector<Assignment>& partition) {
  if (partition.empty()) return std::nullopt;
  Expr all{.kind = Expr::kCall, .text = "and", .span = partition[0].column.span};
  for (const auto& [column, value] : partition) {
    const Expr name{.kind = Expr::kColumn, .text = column.parts[0], .span = column.span};
    all.args.push_back({.kind = Expr::kCall, .text = "<=>", .args = {name, *value}, .span = column.span});
  }
  return all;
}

Insert ReadInsert(TokenStream& tokens) {
  const bool copy = tokens.Accept("copy");
  if (!copy && !tokens.Accept("insert")) tokens.Fail("COPY INTO or INSERT INTO");
  Insert insert{.overwrites = !copy && tokens.Accept("overwrite")};
  if (!tokens.Accept("into") && !insert.overwrites)
    tokens.Fail(copy ? "INTO" : "INTO or OVERWRITE", {"INTO", "OVERWRITE"});
  if (tokens.AtName(1) && !tokens.Peek(1).Is("from") && !tokens.Peek(1).Is("by")) tokens.Accept("table");
  insert.table = tokens.ExpectQualifiedName();
  insert.partition = ReadPartitionValues(tokens, false);
  if (tokens.At("(") && !AtQuery(tokens, 1) && !tokens.Peek(1).Is("("))
    insert.columns = tokens.ExpectNameList();
  insert.by_name = insert.columns.empty() && tokens.Accept("by name");
  if (copy) tokens.Expect("from (");
  insert.query = ReadQuery(tokens);
  if (copy) tokens.Expect(")");
  return insert;
}

std::optional<ChangeRows> ReadChangeRows(TokenStream& tokens) {
  const Span span = tokens.Peek().span;
  if (tokens.Accept("merge")) return ReadMerge(tokens);
  if (tokens.Accept("delete")) {
    tokens.Expect("from");
    return WithWhere(tokens, {.target = ReadTarget(tokens), .clauses = {{.span = span}}});
  }
  if (tokens.Accept("update")) {
    ChangeRows update{ReadTarget(tokens)};
    tokens.Expect("set");
    update.clauses = {
        {.action = ChangeClause::kUpdate, .assignments = ReadAssignments(tokens), .span = span}};
    return WithWhere(tokens, std::move(update));
  }
  if (!tokens.Accept("truncate")) return std::nullopt;
  if (tokens.AtName(1)) tokens.Accept("table");
  const Name name = tokens.ExpectQualifiedName();
  return ChangeRows{.target = {.name = name, .span = name.span},
                    .condition = PartitionCondition(ReadPartitionValues(tokens, true)),
                    .clauses = {{.span = span}}};
}

}  // namespace lakepipe::sql
