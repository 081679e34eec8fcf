#include "sql/parser/table_syntax.h"

namespace lakepipe::sql {
namespace {

ColumnPlace ReadColumnPlace(TokenStream& tokens) {
  if (tokens.Accept("first")) return {true};
  if (!tokens.Accept("after")) return {};
  const Span span = tokens.Peek().span;
  return {false, Name{{tokens.ExpectName()}, span}};
}

// With or without parentheses.
template <typename ReadOne>
void ReadEntries(TokenStream& tokens, const ReadOne& read_one) {
  const bool is_parenthesized = tokens.Accept("(");
  do {
    read_one();
  } while (tokens.Accept(","));
  if (is_parenthesized && !tokens.Accept(")")) tokens.Fail("',' or ')'");
}

AddColumns ReadAddColumns(TokenStream& tokens) {
  AddColumns add{.if_not_exists = tokens.Accept("if not exists")};
  ReadEntries(tokens, [&] {
    Name parent{.span = tokens.Peek().span};
    for (; tokens.Peek(1).Is("."); tokens.Take()) parent.parts.push_back(tokens.ExpectName());
    add.entries.push_back({parent, ReadColumn(tokens), ReadColumnPlace(tokens)});
  });
  return add;
}

DropColumns ReadDropColumns(TokenStream& tokens) {
  DropColumns drop{.if_exists = tokens.Accept("if exists")};
  ReadEntries(tokens, [&] { drop.columns.push_back(tokens.ExpectQualifiedName()); });
  return drop;
}

AlterColumn ReadAlterColumn(TokenStream& tokens) {
  if (tokens.AtName(1)) tokens.Accept("column");
  AlterColumn alter{tokens.ExpectQualifiedName()};
  std::string comment;
  if (tokens.Accept("type") || tokens.Accept("set data type")) {
    alter.type = ReadType(tokens);
    if (tokens.Accept("using")) alter.conversion = ReadExpression(tokens);
  } else if (tokens.Accept("set not null")) {
    alter.not_null = true;
  } else if (tokens.Accept("drop not null")) {
    alter.not_null = false;
  } else if (tokens.Accept("set default")) {
    alter.default_value.emplace(ReadStoredExpr(tokens));
  } else if (tokens.Accept("drop default")) {
    alter.default_value.emplace();
  } else if (AcceptComment(tokens, comment)) {
    alter.comment = comment;
  } else if (tokens.At("first") || tokens.At("after")) {
    alter.place = ReadColumnPlace(tokens);
  } else if (tokens.AtName(1) && tokens.Peek().text == alter.column.parts.back()) {
    // Hive's CHANGE COLUMN c c type.
    tokens.Take();
    alter.type = ReadType(tokens);
  } else {
    tokens.Fail("TYPE, FIRST, AFTER, COMMENT, or SET or DROP with NOT NULL or DEFAULT",
                {"TYPE", "FIRST", "AFTER", "COMMENT"});
  }
  return alter;
}

ChangePartitioning ReadNewPartitionField(TokenStream& tokens, std::optional<PartitionEntry> dropped) {
  ChangePartitioning change{std::move(dropped), ReadPartitionEntry(tokens)};
  if (tokens.Accept("as")) change.name = tokens.ExpectName();
  return change;
}

SetSortOrder ReadSortOrder(TokenStream& tokens) {
  SetSortOrder order;
  // Every writer splits by partition, and every sort is of one file's rows.
  const bool is_distributed = tokens.Accept("distributed by partition");
  if (tokens.Accept("unordered") || (is_distributed && !tokens.AtName())) return order;
  tokens.Accept("locally");
  tokens.Expect("ordered by");
  ReadEntries(tokens, [&] {
    SetSortOrder::Key& key = order.keys.emplace_back(ReadPartitionEntry(tokens));
    key.descending = !tokens.Accept("asc") && tokens.Accept("desc");
    key.nulls_first = tokens.Accept("nulls first") || (!tokens.Accept("nulls last") && !key.descending);
  });
  return order;
}

ChangeProperties ReadUnset(TokenStream& tokens) {
  ChangeProperties change;
  tokens.Accept("if exists");
  ReadEntries(tokens, [&] {
    const size_t begin = tokens.position();
    std::string key = tokens.AtName() ? Join(tokens.ExpectQualifiedName().parts, ".") : tokens.ExpectString();
    change.unset.push_back({std::move(key), "", tokens.SpanFrom(begin)});
  });
  return change;
}

ChangeTag ReadTag(TokenStream& tokens, ChangeTag change) {
  if (change.drops && tokens.Accept("if exists")) change.if_absent = ChangeTag::kDoNothing;
  if (change.if_present == ChangeTag::kFail && tokens.Accept("if not exists"))
    change.if_present = ChangeTag::kDoNothing;
  const Span span = tokens.Peek().span;
  change.tag = {{tokens.ExpectNameAsWritten()}, span};
  if (change.drops) return change;
  if (tokens.Accept("as of version"))
    change.snapshot_id = tokens.ExpectInteger(0, INT64_MAX, "a snapshot's id");
  if (tokens.Accept("retain")) change.retain_ms = ReadRetention(tokens);
  return change;
}

}  // namespace

Statement ReadAlterTable(TokenStream& tokens) {
  using enum ChangeTag::Case;
  const Name name = tokens.ExpectQualifiedName();
  if (tokens.Accept("add column") || tokens.Accept("add columns"))
    return AlterTable{name, ReadAddColumns(tokens)};
  if (tokens.Accept("drop column") || tokens.Accept("drop columns"))
    return AlterTable{name, ReadDropColumns(tokens)};
  if (tokens.Accept("alter") || tokens.Accept("change")) return AlterTable{name, ReadAlterColumn(tokens)};
  if (tokens.Accept("rename column")) {
    const Name column = tokens.ExpectQualifiedName();
    tokens.Expect("to");
    return AlterTable{name, RenameColumn{column, tokens.ExpectNameAsWritten()}};
  }
  if (tokens.Accept("rename to")) return RenameTable{name, tokens.ExpectQualifiedName()};
  if (tokens.Accept("add partition field"))
    return AlterTable{name, ReadNewPartitionField(tokens, std::nullopt)};
  if (tokens.Accept("drop partition field"))
    return AlterTable{name, ChangePartitioning{ReadPartitionEntry(tokens)}};
  if (tokens.Accept("replace partition field")) {
    PartitionEntry dropped = ReadPartitionEntry(tokens);
    tokens.Expect("with");
    return AlterTable{name, ReadNewPartitionField(tokens, std::move(dropped))};
  }
  if (tokens.Accept("drop primary key")) return AlterTable{name, ChangeKey{}};
  if (tokens.At("add primary key") || tokens.At("add constraint")) {
    tokens.Take();
    ChangeKey key{AcceptPrimaryKey(tokens)};
    if (key.columns.empty()) tokens.Fail("a name and PRIMARY KEY");
    return AlterTable{name, std::move(key)};
  }
  if (tokens.Accept("write")) return AlterTable{name, ReadSortOrder(tokens)};
  if (tokens.Accept("set properties") || tokens.Accept("set tblproperties")) {
    ChangeProperties change;
    ReadOptionList(tokens, change.set);
    return AlterTable{name, change};
  }
  if (tokens.Accept("unset properties") || tokens.Accept("unset tblproperties"))
    return AlterTable{name, ReadUnset(tokens)};
  if (tokens.Accept("create tag")) return ReadTag(tokens, {name});
  if (tokens.Accept("create or replace tag")) return ReadTag(tokens, {name, {}, false, kDoIt, kDoIt});
  if (tokens.Accept("replace tag")) return ReadTag(tokens, {name, {}, false, kDoIt, kFail});
  if (tokens.Accept("drop tag")) return ReadTag(tokens, {name, {}, true, kDoIt, kFail});
  if (tokens.At("add") || tokens.At("drop")) {
    const bool drops = tokens.Take().Is("drop");
    tokens.Fail(
        drops ? "COLUMN, PARTITION FIELD, PRIMARY KEY or TAG" : "COLUMN, PARTITION FIELD or PRIMARY KEY",
        {"COLUMN", "PARTITION"});
  }
  if (tokens.Accept("rename")) tokens.Fail("COLUMN or TO", {"COLUMN"});
  if (tokens.Accept("set") || tokens.Accept("unset")) tokens.Fail("TBLPROPERTIES", {"TBLPROPERTIES"});
  tokens.Fail(
      "ADD, DROP, RENAME, ALTER COLUMN, REPLACE PARTITION FIELD, WRITE ORDERED BY, CREATE TAG or SET "
      "TBLPROPERTIES",
      {"DROP", "RENAME", "ALTER", "WRITE"});
}

RestoreTable ReadRestore(TokenStream& tokens) {
  if (tokens.AtName(1) && !tokens.Peek(1).Is("to")) tokens.Accept("table");
  TableRef table{.name = tokens.ExpectQualifiedName()};
  tokens.Accept("to");
  table.as_of_time = tokens.Accept("timestamp as of");
  if (!table.as_of_time && !tokens.Accept("version as of"))
    tokens.Fail("TO VERSION AS OF, or TO TIMESTAMP AS OF", {"VERSION", "TIMESTAMP"});
  table.as_of = ReadExpression(tokens);
  return {std::move(table)};
}

}  // namespace lakepipe::sql
