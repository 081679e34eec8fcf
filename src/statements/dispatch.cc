#include "statements/dispatch.h"

#include "statements/admin/jobs.h"
#include "statements/admin/nodes.h"
#include "statements/admin/sessions.h"
#include "statements/admin/virtual_clusters.h"
#include "statements/core/results.h"
#include "statements/flows/alter.h"
#include "statements/flows/connectors.h"
#include "statements/flows/create.h"
#include "statements/flows/dead_letters.h"
#include "statements/flows/show_create.h"
#include "statements/flows/show_pipelines.h"
#include "statements/flows/show_pipes.h"
#include "statements/flows/verify.h"
#include "statements/kafka/connections.h"
#include "statements/kafka/external_tables.h"
#include "statements/kafka/streams.h"
#include "statements/kafka/topics.h"
#include "statements/mirrors/mirrors.h"
#include "statements/rows/changes.h"
#include "statements/rows/insert.h"
#include "statements/rows/queries.h"
#include "statements/tables/alter.h"
#include "statements/tables/catalogs.h"
#include "statements/tables/history.h"
#include "statements/tables/maintain.h"
#include "statements/tables/schemas.h"
#include "statements/tables/table_info.h"
#include "statements/tables/tables.h"
#include "statements/tables/views.h"

namespace lakepipe::statements {
namespace {

// Sources, sinks and external tables go by DROP TABLE too.
void DropRelation(Invocation& call, const sql::Drop& drop) {
  // An earlier attempt at this request found an Iceberg table, whatever has its name now.
  if (!call.receipt.earlier_note().empty()) return DropTable(call, drop);
  const std::string_view kind =
      drop.name.is_id
          ? store::Connector::kKind
          : planning::KindOfRelation(call.environment, planning::Qualify(call.session.settings, drop.name));
  if (kind == store::View::kKind)
    throw Error(kInvalid, "{} is a view", Join(drop.name.parts, "."))
        .Hint("Use DROP VIEW")
        .At(drop.name.span);
  if (kind == store::Connector::kKind) return DropConnector(call, drop);
  if (kind == store::ExternalTable::kKind) return DropExternalTable(call, drop);
  DropTable(call, drop);
}

Result Execute(Invocation& call, const sql::Drop& drop) {
  std::unique_lock lock(call.context.definitions_mutex, std::defer_lock);
  if (drop.kind != sql::ObjectKind::kMirror) lock.lock();
  switch (drop.kind) {
    case sql::ObjectKind::kMirror: DropMirror(call, drop); break;
    case sql::ObjectKind::kSchema: DropSchema(call, drop); break;
    case sql::ObjectKind::kTable: DropRelation(call, drop); break;
    case sql::ObjectKind::kView: DropView(call, drop); break;
    case sql::ObjectKind::kPipe: DropFlow(call, sql::FlowSpelling::kPipe, drop); break;
    case sql::ObjectKind::kPipeline: DropFlow(call, sql::FlowSpelling::kPipeline, drop); break;
    case sql::ObjectKind::kConnection: DropConnection(call, drop); break;
    case sql::ObjectKind::kStream: DropStream(call, drop); break;
    case sql::ObjectKind::kVirtualCluster: DropVirtualCluster(call, drop); break;
    case sql::ObjectKind::kCatalog: DropCatalog(call, drop); break;
  }
  return {};
}

void CheckClauses(Invocation& call, const sql::Show& show) {
  using Show = sql::Show;
  if (show.like && show.form == Show::Form::kDescribe) throw Error(kInvalid, "DESC takes WHERE, but no LIKE");
  if (show.form != Show::Form::kList || show.name.parts.empty()) return;
  if (std::ranges::contains(std::array{Show::kTables, Show::kViews, Show::kPipes, Show::kPipelines,
                                       Show::kStreams, Show::kMirrors},
                            show.subject)) {
    RequireSchema(call, show.name);
  } else if (show.subject != Show::kJobs && show.subject != Show::kSchemas) {
    throw Error(kInvalid, "this SHOW takes no IN").At(show.name.span);
  }
}

}  // namespace

Result Dispatch(Invocation& call, const sql::Statement& statement) {
  const auto execute = [&](const auto& one) {
    if constexpr (requires { WarnIfDifferent(call, one); }) {
      if (one.if_not_exists) WarnIfDifferent(call, one);
    }
    return Execute(call, one);
  };
  return std::visit(execute, statement);
}

ResolvedTable Show(Invocation& call, const sql::Show& show) {
  CheckClauses(call, show);
  switch (show.subject) {
    case sql::Show::kSchemas: return ShowSchemas(call, show);
    case sql::Show::kTables: return ShowTables(call, show);
    case sql::Show::kViews: return ShowViews(call, show);
    case sql::Show::kPartitions: return ShowPartitions(call, show);
    case sql::Show::kTable: return DescribeTable(call, show);
    case sql::Show::kCreateTable: return ShowCreateTable(call, show);
    case sql::Show::kTableProperties: return ShowTableProperties(call, show);
    case sql::Show::kSnapshots: return ShowSnapshots(call, show);
    case sql::Show::kCatalogs: return ShowCatalogs(call, show);
    case sql::Show::kCatalog: return DescribeCatalog(call, show);
    case sql::Show::kPipes: return ShowPipes(call, show);
    case sql::Show::kPipe: return DescribePipe(call, show);
    case sql::Show::kPipelines: return ShowPipelines(call, show);
    case sql::Show::kPipeline: return DescribePipeline(call, show);
    case sql::Show::kCreateFlow: return ShowCreateFlow(call, show);
    case sql::Show::kDeadLetters: return ShowDeadLetters(call, show);
    case sql::Show::kAudit: return Verify(call, show);
    case sql::Show::kTopics: return ShowTopics(call, show);
    case sql::Show::kTopic: return DescribeTopic(call, show);
    case sql::Show::kConnections: return ShowConnections(call, show);
    case sql::Show::kConnection: return DescribeConnection(call, show);
    case sql::Show::kStreams: return ShowStreams(call, show);
    case sql::Show::kStream: return DescribeStream(call, show);
    case sql::Show::kVirtualClusters: return ShowVirtualClusters(call, show);
    case sql::Show::kVirtualCluster: return DescribeVirtualCluster(call, show);
    case sql::Show::kMirrors: return ShowMirrors(call, show);
    case sql::Show::kMirror: return DescribeMirror(call, show);
    case sql::Show::kNodes: return ShowNodes(call, show);
    case sql::Show::kJobs: return ShowJobs(call, show);
    case sql::Show::kJob: return DescribeJob(call, show);
    case sql::Show::kFunctions: break;
  }
  return NameList(call, show, "name", query::FunctionNames());
}

}  // namespace lakepipe::statements
