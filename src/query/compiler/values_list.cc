// VALUES. DuckDB takes kilobytes to plan each value, so the literals of a long list reach it as data.

#include "base/cancellation.h"
#include "query/compiler/binder.h"
#include "query/sources/sources.h"
#include "query/types.h"

namespace lakepipe::query {
namespace {

constexpr size_t kMostRowsAsSql = 100;
constexpr size_t kMostForms = 200;

// The literal of 7 or DATE '2026-01-01'. Null for any other expression.
const sql::Expr* LiteralIn(const sql::Expr& cell) {
  const sql::Expr& inner = cell.kind == sql::Expr::kCast ? cell.args[0] : cell;
  const bool has_text = inner.type.kind != Type::kNull && inner.type.kind != Type::kBinary;
  return inner.kind == sql::Expr::kLiteral && has_text ? &inner : nullptr;
}

// One column of a long list. Cells that differ only in their literal's text share a form.
struct ListedColumn {
  Strings texts;
  std::vector<uint8_t> forms;
};

ResolvedTable TextsAndForms(std::vector<ListedColumn> listed) {
  std::vector<Column> columns;
  for (size_t i = 0; i < listed.size(); ++i)
    columns.insert(columns.end(), {{"", Type::kString}, {"", Type::kInt}});
  return RowsTable(columns, [listed = std::move(listed)]() -> RowReader {
    return [&listed, next = size_t{0}]() mutable {
      std::vector<Row> rows;
      for (; next < listed[0].forms.size() && rows.size() < kChunkRows; ++next) {
        Row& row = rows.emplace_back();
        for (const ListedColumn& column : listed)
          row.insert(row.end(), {column.texts[next], int64_t{column.forms[next]}});
      }
      return rows;
    };
  });
}

class ValuesCompiler {
 public:
  ValuesCompiler(Compilation& compilation, const sql::TableRef& table, const Scope* outer)
      : compilation_(compilation), table_(table), scope_{.outer = outer}, binder_(compilation, scope_) {}

  Block AsSql() {
    Block block;
    Strings names;
    Strings rows(table_.rows.size());
    for (size_t column = 0; column < width(); ++column) {
      Values cells;
      for (const auto& row : table_.rows)
        cells.push_back(Fitted(binder_.Bind(row[column]), row[column], column));
      block.columns.push_back(Unified(cells, column));
      names.push_back(fmt::format("c{}", column));
      for (size_t row = 0; row < rows.size(); ++row) rows[row] += (column == 0 ? "" : ", ") + cells[row].sql;
    }
    block.sql = fmt::format("SELECT * FROM (VALUES ({})) AS v({})", Join(rows, "), ("), Join(names));
    return block;
  }

  // Nothing if a column has too many forms.
  std::optional<Block> AsData() {
    Block block;
    Strings items;
    std::vector<ListedColumn> listed(width());
    for (size_t column = 0; column < width(); ++column) {
      Values forms = FormsOf(column, listed[column]);
      if (forms.size() > kMostForms) return std::nullopt;
      block.columns.push_back(Unified(forms, column));
      std::string choice = "CASE";
      for (size_t form = 0; form < forms.size(); ++form)
        choice += fmt::format(" WHEN v.c{} = {} THEN {}", 2 * column + 1, form, forms[form].sql);
      items.push_back(fmt::format("{} END AS c{}", choice, column));
    }
    auto& sources = compilation_.plan.sources;
    block.sql = fmt::format("SELECT {} FROM lp_scan({}) AS v", Join(items), sources.size());
    sources.push_back(TextsAndForms(std::move(listed)).source);
    return block;
  }

 private:
  size_t width() const { return table_.rows[0].size(); }

  // In INSERT each value goes to its column's type directly: '007' and 7 need no common type.
  Value Fitted(const Value& value, const sql::Expr& cell, size_t column) {
    if (&table_ != compilation_.inserted_rows || column >= compilation_.inserted_columns.size()) return value;
    const Column& filled = compilation_.inserted_columns[column];
    binder_.set_column(filled.name);
    Value stored =
        Located(cell.span, [&] { return StoreInColumn(binder_, value, filled.type, *compilation_.target); });
    binder_.set_column("");
    return stored;
  }

  ScopeColumn Unified(Values& cells, size_t column) {
    const Computed computed{std::ranges::any_of(cells, [](const Value& one) { return one.computed.any; })};
    return {fmt::format("col{}", column + 1), {.type = binder_.Unify(cells), .computed = computed}};
  }

  Value FormOf(const sql::Expr& cell, size_t column) {
    const sql::Expr* literal = LiteralIn(cell);
    if (literal == nullptr) return binder_.Bind(cell);
    const Value text = Typed(fmt::format("v.c{}", 2 * column), literal->type);
    return literal == &cell ? text : Located(cell.span, [&] { return binder_.CastAsWritten(cell, text); });
  }

  Values FormsOf(size_t column, ListedColumn& listed) {
    Values forms;
    std::map<std::string, uint8_t> known;
    for (const auto& row : table_.rows) {
      Cancellation::Check();
      const Value form = FormOf(row[column], column);
      const auto [entry, is_new] = known.try_emplace(form.sql + form.type.ToString(), forms.size());
      if (is_new) forms.push_back(Fitted(form, row[column], column));
      if (forms.size() > kMostForms) break;
      const sql::Expr* literal = LiteralIn(row[column]);
      listed.texts.push_back(literal != nullptr ? literal->text : "");
      listed.forms.push_back(entry->second);
    }
    return forms;
  }

  Compilation& compilation_;
  const sql::TableRef& table_;
  const Scope scope_;
  Binder binder_;
};

}  // namespace

Relation CompileValues(Compilation& compilation, const sql::TableRef& table, const Scope* outer) {
  for (const auto& row : table.rows) {
    if (row.size() != table.rows[0].size())
      throw Error(kInvalid, "this row has {} values, and the first has {}", row.size(), table.rows[0].size())
          .At(row[0].span);
  }
  ValuesCompiler compiler(compilation, table, outer);
  // A flow would take another source for a table that it joins.
  const bool is_long = table.rows.size() > kMostRowsAsSql && !compilation.is_flow;
  std::optional<Block> block = is_long ? compiler.AsData() : std::nullopt;
  return compilation.AsRelation(block ? *std::move(block) : compiler.AsSql(), outer);
}

}  // namespace lakepipe::query
