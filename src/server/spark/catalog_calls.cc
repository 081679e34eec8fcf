#include "server/spark/expressions.h"
#include "server/spark/relations.h"

namespace lakepipe::server::connect {
namespace {

std::string Like(const std::string& pattern) {
  return pattern.empty() ? "" : " LIKE " + sql::QuoteText(pattern);
}

Strings TableName(const wire::Catalog::Names& names) {
  return names.has_second() ? Strings{SplitName(names.second()).back(), names.first()}
                            : SplitName(names.first());
}

}  // namespace

std::string CatalogQuery(const wire::Catalog& call, const std::string& current_schema) {
  using wire::Catalog;
  const std::string workspace = sql::QuoteText(query::kWorkspace);
  switch (call.kind_case()) {
    case Catalog::kCurrentCatalog: return "SELECT " + workspace;
    case Catalog::kCurrentDatabase: return "SELECT " + sql::QuoteText(current_schema);
    case Catalog::kListDatabases:
      return fmt::format("SELECT schema_name, {}, '', '' FROM (SHOW SCHEMAS{})", workspace,
                         Like(call.list_databases().value()));
    case Catalog::kListTables: {
      const std::string& schema = call.list_tables().first();
      return fmt::format(
          "SELECT table_name, {}, array(schema_name), CAST(NULL AS STRING), if(is_external, 'EXTERNAL', "
          "'MANAGED'), false FROM (SHOW TABLES IN SCHEMA {}{})",
          workspace, QuotePath(schema.empty() ? Strings{current_schema} : SplitName(schema)),
          Like(call.list_tables().second()));
    }
    case Catalog::kListColumns:
      return fmt::format(
          "SELECT column_name, nullif(comment, ''), data_type, true, false, false, false FROM (DESC TABLE "
          "{})",
          QuotePath(TableName(call.list_columns())));
    case Catalog::kDatabaseExists:
      return fmt::format("SELECT count(*) > 0 FROM (SHOW SCHEMAS) WHERE schema_name = {}",
                         sql::QuoteText(Lower(SplitName(call.database_exists().value()).back())));
    case Catalog::kTableExists: {
      Strings name = TableName(call.table_exists());
      const std::string table = Lower(name.back());
      name.pop_back();
      return fmt::format("SELECT count(*) > 0 FROM (SHOW TABLES IN SCHEMA {}) WHERE table_name = {}",
                         QuotePath(name.empty() ? Strings{current_schema} : name), sql::QuoteText(table));
    }
    default: throw NotServed("this call of spark.catalog");
  }
}

}  // namespace lakepipe::server::connect
