#include "server/spark/relations.h"

#include "server/spark/arrow_ipc.h"
#include "server/spark/expressions.h"
#include "sql/script.h"
#include "sql/statement.h"

namespace lakepipe::server::connect {
namespace {

using wire::Relation;

std::string OperationName(int field) {
  static const std::map<int, std::string> kNames = {{5, "join"},         {6, "union, intersect or subtract"},
                                                    {12, "sample"},      {15, "range"},
                                                    {17, "repartition"}, {19, "withColumnRenamed"},
                                                    {22, "tail"},        {24, "hint"},
                                                    {25, "unpivot"},     {27, "repartition"},
                                                    {28, "mapInPandas"}, {35, "HTML output"},
                                                    {90, "fillna"},      {91, "dropna"},
                                                    {92, "replace"},     {100, "summary"},
                                                    {102, "describe"}};
  return kNames.contains(field) ? "the DataFrame operation " + kNames.at(field)
                                : fmt::format("this DataFrame operation (relation {})", field);
}

std::string QueryText(const wire::Sql& statement) {
  const std::string text = BindArguments(statement);
  if (!std::holds_alternative<sql::QueryPointer>(sql::ParseStatement(text))) {
    throw Error(kInvalid,
                "a statement that changes something cannot be part of a plan, which may run many times")
        .Hint("Send it as a SQL command, with no DataFrame in it");
  }
  const Span span = sql::SplitScript(text).statements.at(0);
  return text.substr(span.begin, span.end - span.begin);
}

template <typename List, typename Write>
Strings Each(const List& list, const Write& write) {
  Strings texts;
  for (const auto& item : list) texts.push_back(write(item));
  return texts;
}

}  // namespace

// Operations share one SELECT for as long as they can, so that later ones still see the table's name and
// the columns that were not selected, as in Spark.
struct Translator::Select {
  std::string from;
  Strings items;
  bool only_columns = true;  // The items are plain columns, so a filter means the same before them.
  Strings conditions;
  std::string group;
  Strings order;
  std::optional<int32_t> limit;
  std::optional<int32_t> offset;

  static Select Over(const std::string& query) { return {"(" + query + ")"}; }
  bool is_cut() const { return limit || offset; }
  Select WrappedIf(bool needed) const { return needed ? Over(ToString()) : *this; }

  std::string ToString() const {
    std::string text =
        fmt::format("SELECT {}{}{}", items.empty() ? "*" : Join(items), from.empty() ? "" : " FROM ", from);
    if (!conditions.empty()) text += " WHERE " + Join(conditions, " AND ");
    text += group;
    if (!order.empty()) text += " ORDER BY " + Join(order);
    if (limit) text += fmt::format(" LIMIT {}", *limit);
    if (offset) text += fmt::format(" OFFSET {}", *offset);
    return text;
  }
};

statements::Request Translator::Translate(const Relation& relation) {
  request_.sql = relation.has_sql() ? QueryText(relation.sql()) : Visit(relation).ToString();
  return request_;
}

Strings Translator::ColumnNames(const Select& select) {
  request_.sql = select.ToString();
  return Each(service_.Analyze(request_), [](const query::Column& column) { return Lower(column.name); });
}

Translator::Select Translator::Local(const std::string& data) {
  if (data.empty()) throw NotServed("a DataFrame without data");
  query::ResolvedTable table = DecodeRows(data);
  no_columns_ = table.columns.empty();
  if (no_columns_) return Select::Over("SELECT 1 WHERE false");
  const std::string name = fmt::format("local rows {}", request_.attached.size());
  request_.attached[name] = std::move(table);
  return {sql::QuoteName(name)};
}

Translator::Select Translator::Grouped(const Relation::Aggregate& aggregate) {
  if (aggregate.type() != 1) throw NotServed("rollup, cube or pivot");
  Select select = Visit(aggregate.input());
  select = select.WrappedIf(!select.items.empty() || !select.order.empty() || select.is_cut());
  select.items = Each(aggregate.keys(), SelectItem);
  for (const wire::Expression& value : aggregate.values()) select.items.push_back(SelectItem(value));
  if (!aggregate.keys().empty()) select.group = " GROUP BY " + Join(Each(aggregate.keys(), ToSql));
  select.only_columns = no_columns_ = false;
  return select;
}

Translator::Select Translator::WithColumns(const Relation::WithColumns& with) {
  Select select = Visit(with.input()).WrappedIf(true);
  Strings names = ColumnNames(select);
  select.items = Each(names, sql::QuoteName);
  for (const auto& column : with.columns()) {
    const std::string name = Lower(column.names().empty() ? "" : column.names(0));
    const size_t place = std::ranges::find(names, name) - names.begin();
    (place < names.size() ? select.items[place] : select.items.emplace_back()) =
        ToSql(column.child()) + " AS " + sql::QuoteName(name);
  }
  return select.WrappedIf(true);
}

Translator::Select Translator::Without(const Relation::Drop& drop) {
  Select select = Visit(drop.input()).WrappedIf(true);
  Strings names = ColumnNames(select);
  for (const std::string& name : drop.names()) std::erase(names, Lower(name));
  for (const wire::Expression& column : drop.columns()) {
    // A field of a struct is no column.
    const Strings path = SplitName(Lower(column.attribute().value()));
    if (path.size() == 1 || !std::ranges::contains(names, path[0])) std::erase(names, path.back());
  }
  if (names.empty()) throw NotServed("a DataFrame without columns");
  select.items = Each(names, sql::QuoteName);
  return select;
}

Translator::Select Translator::WithReferences(const Relation::WithRelations& with) {
  const Strings tables = Each(with.references(), [&](const Relation& reference) {
    if (reference.alias().names().size() != 1) throw NotServed("a subquery made of a DataFrame");
    return fmt::format("{} AS ({})", sql::QuoteName(reference.alias().names(0)),
                       Visit(reference.alias().input()).ToString());
  });
  return Select::Over(fmt::format("WITH {} {}", Join(tables), Visit(with.root()).ToString()));
}

Translator::Select Translator::Visit(const Relation& relation) {
  Select select;
  switch (relation.kind_case()) {
    case Relation::kRead:
      if (!relation.read().has_named_table() || relation.read().is_streaming())
        throw NotServed("spark.read or spark.readStream, apart from spark.table");
      return {QuotePath(SplitName(relation.read().named_table().value()))};
    case Relation::kSql: return Select::Over(QueryText(relation.sql()));
    case Relation::kLocal: return Local(relation.local().data());
    case Relation::kCatalog:
      return Select::Over(CatalogQuery(
          relation.catalog(), service_.sessions().Get(request_.user, request_.session_id).settings.schema));
    case Relation::kProject:
      if (relation.project().has_input()) select = Visit(relation.project().input());
      select = select.WrappedIf(!select.items.empty() || !select.order.empty() || select.is_cut());
      select.items = Each(relation.project().expressions(), SelectItem);
      select.only_columns =
          std::ranges::all_of(relation.project().expressions(), [](const wire::Expression& item) {
            return item.has_attribute() && !item.attribute().value().contains('.');
          });
      return select;
    case Relation::kFilter:
      select = Visit(relation.filter().input());
      select = select.WrappedIf(!select.only_columns || select.is_cut());
      select.conditions.push_back(ToSql(relation.filter().condition()));
      return select;
    case Relation::kSort:
      select = Visit(relation.sort().input());
      select = select.WrappedIf(select.is_cut());
      select.order = Each(relation.sort().order(), SortKey);
      return select;
    case Relation::kLimit:
      select = Visit(relation.limit().input());
      select.limit = std::min(relation.limit().count(), select.limit.value_or(INT32_MAX));
      return select;
    case Relation::kOffset:
      select = Visit(relation.offset().input());
      select = select.WrappedIf(select.is_cut());
      select.offset = relation.offset().count();
      return select;
    case Relation::kDeduplicate:
      if (!relation.deduplicate().names().empty()) throw NotServed("dropDuplicates on some columns");
      return Select::Over(
          fmt::format("SELECT DISTINCT * FROM ({})", Visit(relation.deduplicate().input()).ToString()));
    case Relation::kAlias:
      return {fmt::format("({}) AS {}", Visit(relation.alias().input()).ToString(),
                          Join(Each(relation.alias().names(), sql::QuoteName)))};
    case Relation::kToDf:
      return {fmt::format("({}) AS renamed({})", Visit(relation.to_df().input()).ToString(),
                          Join(Each(relation.to_df().names(), sql::QuoteName)))};
    case Relation::kAggregate: return Grouped(relation.aggregate());
    case Relation::kWithColumns: return WithColumns(relation.with_columns());
    case Relation::kDrop: return Without(relation.drop());
    case Relation::kWithRelations: return WithReferences(relation.with_relations());
    default: throw NotServed(OperationName(UnknownField(relation)));
  }
}

}  // namespace lakepipe::server::connect
