#include "commands/sinks.h"

#include "base/limits.h"
#include "base/numbers.h"
#include "commands/tables.h"
#include "query/table_columns.h"

namespace lakepipe::commands {
namespace {

const Strings kOptions = SplitList(
    "connector, type, format, bad_data, namespace, table_name, rolling_policy.file_size, "
    "rolling_policy.interval");

std::string NameOption(const ConnectorOptions& options, const std::string& key, const std::string& fallback) {
  std::string name = Lower(Trim(options.Text(key, fallback)));
  if (!name.empty() && name.size() <= limits::kNameBytes && !name.contains('\0')) return name;
  throw Error(kInvalid, "{} has 1 to {} bytes, and no NUL", key, limits::kNameBytes).At(options.At(key).span);
}

void RequireColumns(const iceberg::Table& table, const std::vector<sql::ColumnDefinition>& declared) {
  const auto columns = query::ColumnsOf(*table.metadata);
  for (const sql::ColumnDefinition& column : declared) {
    const auto found = std::ranges::find(columns, column.name, &sql::ColumnDefinition::name);
    if (found != columns.end() && query::StorageType(found->type) == query::StorageType(column.type))
      continue;
    throw Error(kInvalid, "the table {} exists, and {}", table.name.ToString(),
                found == columns.end() ? "has no column " + sql::QuoteName(column.name)
                                       : fmt::format("its column {} is {}", sql::QuoteName(column.name),
                                                     Upper(found->type.ToString())))
        .Hint("Leave the sink's columns out to take the table's, or name another table with table_name")
        .At(column.span);
  }
}

}  // namespace

void ApplyRollingPolicy(const ConnectorOptions& options, flow::Spec& spec) {
  // A file is closed by its commit, and of no use before.
  if (options.Has("rolling_policy.interval"))
    spec.interval =
        std::min(spec.interval,
                 Millis(DurationOption(options.At("rolling_policy.interval"), "100 ms", "1 day") / 1000));
  if (!options.Has("rolling_policy.file_size")) return;
  const sql::Option size = options.At("rolling_policy.file_size");
  spec.file_bytes = ParseByteSize(size.value).value_or(0);
  if (spec.file_bytes < 1024)
    throw Error(kInvalid, "{} must be a size of at least 1KB, such as '128MB', not '{}'", size.key,
                Excerpt(size.value))
        .At(size.span);
}

void CheckSink(store::Connector& sink, const ConnectorOptions& options) {
  options.RequireKnown(kOptions);
  options.BadData();
  options.Choice("format", {"parquet"});
  flow::Spec unused;
  ApplyRollingPolicy(options, unused);
  sink.table = {NameOption(options, "namespace", sink.name.schema),
                NameOption(options, "table_name", sink.name.name)};
  if (sink.table.schema == flow::DeadLetters::kTable.schema || sink.table.schema == kInformationSchema)
    throw Error(kInvalid, "the schema {} is read-only", sink.table.schema).At(options.At("namespace").span);
}

std::optional<iceberg::Table> FindSinkTable(Context& context, const store::Connector& sink) {
  return context.catalog->FindTable(sink.table);
}

iceberg::Table EnsureSinkTable(Invocation& call, const store::Connector& sink,
                               const std::vector<sql::ColumnDefinition>& columns) {
  Context& context = call.context;
  if (auto table = FindSinkTable(context, sink)) {
    RequireColumns(*table, sink.columns);
    const auto& spec = table->metadata->spec().fields;
    const auto declared =
        sink.partitioning.empty()
            ? spec
            : DefineTable(call, sink.table, query::ColumnsOf(*table->metadata), sink.partitioning)
                  .spec.fields;
    if (!std::ranges::equal(spec, declared, {}, &iceberg::PartitionField::transform,
                            &iceberg::PartitionField::transform))
      call.warnings.push_back(
          fmt::format("the table {} exists, and keeps its own partitioning", sink.table.ToString()));
    return *std::move(table);
  }
  if (const auto kind = KindOfRelation(context, sink.table); !kind.empty() && sink.table != sink.name)
    throw Error(kAlreadyExists, "the sink's table cannot be {}, which is a {}", sink.table.ToString(), kind);
  iceberg::TableDefinition definition = DefineTable(call, sink.table, columns, sink.partitioning);
  if (!sink.comment.empty()) definition.properties["comment"] = sink.comment;
  context.catalog->CreateNamespace(sink.table.schema);
  return context.catalog->CreateTable(sink.table, std::move(definition));
}

Strings FilledColumns(const Invocation& call, const sql::Insert& insert) {
  const auto sink = Find<store::Connector>(call, insert.table);
  if (!sink || !insert.columns.empty()) return insert.columns;
  Strings names;
  for (const sql::ColumnDefinition& column : sink->columns) {
    if (!column.generated) names.push_back(column.name);
  }
  return names;
}

}  // namespace lakepipe::commands
