#include <algorithm>

#include "commands/statements.h"

// Finds the table behind each SHOW and DESC, and holds those that belong to no other family.
namespace lakepipe::commands {
namespace {

using Subject = sql::Show::Subject;

ResolvedTable NameList(const Invocation& call, const sql::Show& show, const char* column,
                       const Strings& names) {
  std::vector<Row> rows;
  for (const std::string& name : names) {
    if (IsListed(call, show, {"", name})) rows.push_back({name});
  }
  return query::RowsTable({{column, Type::kString}}, std::move(rows));
}

ObjectName ListedSchema(const Invocation& call, const sql::Show& show) {
  return show.name.parts.empty() ? ObjectName{call.session.settings.schema} : SchemaName(show.name);
}

ResolvedTable ShowTables(Invocation& call, const sql::Show& show) {
  const ObjectName schema = ListedSchema(call, show);
  std::map<ObjectName, bool> external;
  for (const std::string& name : call.context.catalogs.Of(schema).ListTables(schema.schema))
    external[{schema.schema, name, schema.catalog}] = false;
  for (const auto& table : call.context.definitions.List<store::ExternalTable>()) external[table.name] = true;
  for (const auto& table : call.context.definitions.List<store::Connector>()) external[table.name] = true;
  external[{kInformationSchema, "job_history"}] = false;
  std::vector<Row> rows;
  for (const auto& [name, is_external] : external) {
    if (IsListed(call, show, name)) rows.push_back({name.schema, name.name, int64_t{is_external}});
  }
  return query::RowsTable(
      {{"schema_name", Type::kString}, {"table_name", Type::kString}, {"is_external", Type::kBoolean}},
      std::move(rows));
}

size_t JobColumn(std::string_view name) {
  const auto& columns = store::JobHistory::Columns();
  return std::ranges::find(columns, name, &query::Column::name) - columns.begin();
}

// Newest first.
query::RowReader ReadJobs(Context& context, const std::function<bool(const Row&)>& wanted) {
  return [&context, wanted, before = INT64_MAX]() mutable {
    std::vector<Row> page;
    while (!(page = context.jobs.Page(before, query::kChunkRows)).empty()) {
      std::erase_if(page, std::not_fn(wanted));
      if (!page.empty()) break;
    }
    return page;
  };
}

ResolvedTable ShowJobs(Invocation& call, const sql::Show& show) {
  const std::string cluster =
      show.name.parts.empty() ? "" : ClusterDisplayName(Require<store::Cluster>(call, show.name).name.name);
  const auto wanted = [cluster, like = show.like,
                       cluster_column = JobColumn("virtual_cluster")](const Row& job) {
    return (cluster.empty() || job[cluster_column] == Cell(cluster)) &&
           (!like || MatchesNamePattern(std::get<std::string>(job[0]), *like));
  };
  const ResolvedTable all = query::RowsTable(
      store::JobHistory::Columns(), [&context = call.context, wanted] { return ReadJobs(context, wanted); });
  ResolvedTable shown{.source = all.source};
  for (const std::string& name : SplitList(
           "job_id,status,creator,start_time,end_time,execution_time,vcluster_name,job_text,query_tag")) {
    shown.columns.push_back(all.columns[JobColumn(name == "creator"         ? "job_creator"
                                                  : name == "vcluster_name" ? "virtual_cluster"
                                                                            : name)]);
    shown.columns.back().name = name;
  }
  return shown;
}

ResolvedTable DescribeJob(Invocation& call, const sql::Show& show) {
  const std::vector<Row> found =
      ReadJobs(call.context, [&](const Row& job) { return job[0] == Cell(show.name.parts[0]); })();
  if (found.empty())
    throw Error(kNotFound, "there is no job '{}'", Excerpt(show.name.parts[0]))
        .Hint("SHOW JOBS lists them")
        .At(show.name.span);
  std::vector<std::pair<std::string, std::string>> info;
  for (const query::Column& column : store::JobHistory::Columns()) {
    const Cell& cell = found[0][info.size()];
    std::string& value = info.emplace_back(column.name, "").second;
    if (const auto* text = std::get_if<std::string>(&cell)) value = *text;
    if (const auto* real = std::get_if<double>(&cell)) value = fmt::format("{:.3f}", *real);
    if (const auto* number = std::get_if<int64_t>(&cell)) {
      value =
          column.type.kind == Type::kTimestamp ? FormatTime(call, *number / 1000) : std::to_string(*number);
    }
  }
  return InfoTable(info);
}

}  // namespace

ResolvedTable JobHistoryTable(Context& context) {
  return query::RowsTable(store::JobHistory::Columns(),
                          [&context] { return ReadJobs(context, [](const Row&) { return true; }); });
}

ResolvedTable InfoTable(const std::vector<std::pair<std::string, std::string>>& entries) {
  std::vector<Row> rows;
  rows.reserve(entries.size());
  for (const auto& [name, value] : entries) rows.push_back({name, value});
  return query::RowsTable({{"info_name", Type::kString}, {"info_value", Type::kString}}, std::move(rows));
}

std::vector<std::pair<std::string, std::string>> BasicInfo(const Invocation& call,
                                                           const store::Definition& definition) {
  return {{"name", definition.name.name},
          {"creator", definition.creator},
          {"created_time", FormatTime(call, definition.created_ms)},
          {"last_modified_time", FormatTime(call, definition.modified_ms)},
          {"comment", definition.comment}};
}

bool IsListed(const Invocation& call, const sql::Show& show, const ObjectName& name) {
  return (name.schema.empty() || ObjectName{name.schema, "", name.catalog} == ListedSchema(call, show)) &&
         (!show.like || MatchesNamePattern(name.name, *show.like));
}

ResolvedTable Show(Invocation& call, const sql::Show& show) {
  const bool in_schema = show.subject == Subject::kTables || show.subject == Subject::kPipes ||
                         show.subject == Subject::kPipelines || show.subject == Subject::kStreams;
  if (in_schema && !show.name.parts.empty()) RequireSchema(call, show.name);
  if (!in_schema && show.subject <= Subject::kFunctions && show.subject != Subject::kJobs &&
      show.subject != Subject::kSchemas && !show.name.parts.empty()) {
    throw Error(kInvalid, "this SHOW takes no IN").At(show.name.span);
  }
  if (show.like && show.subject >= Subject::kTable) throw Error(kInvalid, "DESC takes WHERE, but no LIKE");
  switch (show.subject) {
    case Subject::kSchemas:
      return NameList(call, show, "schema_name",
                      call.context.catalogs
                          .Of(show.name.parts.empty() ? ObjectName() : SchemaName({{show.name.parts[0], ""}}))
                          .ListNamespaces());
    case Subject::kFunctions: return NameList(call, show, "name", query::FunctionNames());
    case Subject::kTables: return ShowTables(call, show);
    case Subject::kPipes: return ShowPipes(call, show);
    case Subject::kCatalogs: return ShowCatalogs(call, show);
    case Subject::kCatalog: return DescribeCatalog(call, show);
    case Subject::kSnapshots: return ShowSnapshots(call, show);
    case Subject::kPipeAudit:
    case Subject::kPipelineAudit: return Verify(call, show);
    case Subject::kTopic: RequireAdmin(call, "look into a topic"); return DescribeTopic(call, show);
    case Subject::kPipelines: return ShowPipelines(call, show);
    case Subject::kPipeline: return DescribePipeline(call, show);
    case Subject::kPipelineLetters: return ShowPipelineLetters(call, show);
    case Subject::kConnections: return ShowConnections(call, show);
    case Subject::kStreams: return ShowStreams(call, show);
    case Subject::kClusters: return ShowClusters(call, show);
    case Subject::kNodes: return ShowNodes(call, show);
    case Subject::kJobs: return ShowJobs(call, show);
    case Subject::kDeadLetters: return ShowDeadLetters(call, show);
    case Subject::kCreateTable: return ShowCreateTable(call, show);
    case Subject::kCreatePipe: return ShowCreatePipe(call, show);
    case Subject::kTableProperties: return ShowTableProperties(call, show);
    case Subject::kTable: return DescribeTable(call, show);
    case Subject::kPipe: return DescribePipe(call, show);
    case Subject::kConnection: return DescribeConnection(call, show);
    case Subject::kStream: return DescribeStream(call, show);
    case Subject::kCluster: return DescribeCluster(call, show);
    case Subject::kJob: break;
  }
  return DescribeJob(call, show);
}

}  // namespace lakepipe::commands
