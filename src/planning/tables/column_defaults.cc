#include "planning/tables/column_defaults.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "iceberg/spec/defaults.h"
#include "query/results.h"
#include "query/table_columns.h"

namespace lakepipe::planning {
namespace {

// Gives the row that an INSERT would make if it left all of `columns` out.
std::shared_ptr<arrow::RecordBatch> RowOfDefaults(const Environment& environment,
                                                  const query::Settings& settings,
                                                  std::vector<sql::ColumnDefinition> columns) try {
  for (sql::ColumnDefinition& column : columns) column.not_null = false;
  columns.push_back({.name = "", .type = Type::kInt});
  const query::Target target{"", columns, {""}};
  const auto no_tables = [](const sql::TableRef&) -> ResolvedTable {
    throw Error(kInvalid, "it cannot read a table");
  };
  const query::Plan plan = query::Compile(*sql::ParseQuery("SELECT 1"), no_tables, settings, &target);
  std::shared_ptr<arrow::RecordBatch> row;
  query::PreparedQuery(environment.engine, plan.sql, {}, query::ResultSchema(plan))
      .Run([&](const auto& made) { row = made; });
  return row;
} catch (Error& error) {
  error.set_span(std::nullopt);
  throw;
}

bool IsMadeOfLiterals(const sql::Expr& expr) {
  static const Strings kOperators = {"negative", "positive", "+", "-", "*", "/", "concat"};
  const bool is_plain = expr.kind == sql::Expr::kLiteral || expr.kind == sql::Expr::kCast ||
                        (expr.kind == sql::Expr::kCall && std::ranges::contains(kOperators, expr.text));
  return is_plain && std::ranges::all_of(expr.args, IsMadeOfLiterals);
}

}  // namespace

void CheckColumnClauses(const sql::ColumnDefinition& column) {
  if (!column.metadata.empty())
    throw Error(kInvalid, "only a Kafka source has METADATA columns").At(column.span);
  if (column.default_value && column.generated)
    throw Error(kInvalid, "a generated column cannot have a default").At(column.span);
}

void CheckExpressions(const Environment& environment, const query::Settings& settings,
                      const iceberg::TableDefinition& table) {
  const auto columns = query::ColumnsOf(table);
  const auto is_generated = [](const sql::ColumnDefinition& column) { return column.generated.has_value(); };
  if (std::ranges::all_of(columns, is_generated))
    throw Error(kInvalid, "a table needs a column that is not generated");
  try {
    RowOfDefaults(environment, settings, columns);
  } catch (const Error& error) {
    // A generated column may rightly fail on a row of NULLs.
    if (error.code() != kBadValue || std::ranges::none_of(columns, is_generated)) throw;
  }
}

void DeclareDefault(const Environment& environment, const query::Settings& settings, iceberg::Field& field,
                    const sql::ColumnDefinition& column, bool is_added) {
  iceberg::Datum value;
  if (column.default_value && !iceberg::IsNested(field.type) &&
      IsMadeOfLiterals(sql::ParseExpression(column.default_value->text))) {
    const auto stored = RowOfDefaults(environment, settings, {column})->column_data(0);
    if (stored->IsValid(0)) value = iceberg::DatumAt(*stored, 0, field.type);
  }
  iceberg::SetDefault(field, iceberg::kWriteDefault, value);
  if (is_added) iceberg::SetDefault(field, iceberg::kInitialDefault, value);
}

void DeclareDefaults(const Environment& environment, const query::Settings& settings,
                     iceberg::TableDefinition& table) {
  if (table.format_version < 3) return;
  const auto columns = query::ColumnsOf(table);
  for (size_t i = 0; i < columns.size(); ++i) {
    DeclareDefault(environment, settings, table.schema.fields[i], columns[i], false);
    query::RecordColumn(table.properties, table.schema.fields[i], &columns[i]);
  }
}

}  // namespace lakepipe::planning
