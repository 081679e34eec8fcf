#include "statements/admin/virtual_clusters.h"

#include "planning/core/options.h"
#include "query/sources/sources.h"
#include "statements/core/dependents.h"
#include "statements/core/differences.h"
#include "statements/core/results.h"

namespace lakepipe::statements {
namespace {

const std::vector<query::Column> kVirtualClusterColumns = {{"name", Type::kString},
                                                           {"vcluster_type", Type::kString},
                                                           {"state", Type::kString},
                                                           {"current_vcluster_size", Type::kInt},
                                                           {"running_jobs", Type::kInt},
                                                           {"queued_jobs", Type::kInt},
                                                           {"auto_suspend_in_second", Type::kBigInt},
                                                           {"auto_resume", Type::kString},
                                                           {"comment", Type::kString}};

void ApplyOptions(store::VirtualCluster& vcluster, const sql::Options& options) {
  planning::CheckOptions(options);
  for (const sql::Option& option : options) {
    const std::string key = Upper(option.key);
    if (key == "VCLUSTER_SIZE") {
      vcluster.threads = static_cast<int>(planning::IntegerOption(option, 1, limits::kVirtualClusterThreads));
    } else if (key == "VCLUSTER_TYPE") {
      vcluster.type = Upper(option.value);
      if (vcluster.type != "GENERAL" && vcluster.type != "ANALYTICS" && vcluster.type != "INTEGRATION") {
        throw Error(kInvalid, "VCLUSTER_TYPE is GENERAL, ANALYTICS or INTEGRATION, not '{}'",
                    Excerpt(option.value))
            .At(option.span);
      }
    } else if (key == "AUTO_SUSPEND_IN_SECOND") {
      vcluster.auto_suspend_seconds = planning::IntegerOption(option, -1, INT32_MAX);
    } else if (key == "AUTO_RESUME") {
      vcluster.auto_resume = planning::BooleanOption(option);
    } else if (key == "COMMENT") {
      vcluster.comment = option.value;
    } else {
      planning::RefuseOption(
          option, {"VCLUSTER_SIZE", "VCLUSTER_TYPE", "AUTO_SUSPEND_IN_SECOND", "AUTO_RESUME", "COMMENT"});
    }
  }
}

Row RowOf(Context& context, const store::VirtualCluster& vcluster) {
  const auto pool = context.pools.Named(vcluster.name.name);
  flow::WorkerPool::Load load = pool->load();
  for (store::Node& node : context.nodes.All()) {
    if (node.id == context.nodes.own_id() || !node.loads.contains(vcluster.name.name)) continue;
    const store::PoolLoad& other = node.loads[vcluster.name.name];
    load = {vcluster.suspended || (load.suspended && other.suspended), load.running + other.running,
            load.queued + other.queued};
  }
  return {store::VirtualClusterName(vcluster.name.name),
          vcluster.type,
          load.suspended ? "SUSPENDED" : "RUNNING",
          int64_t{pool->threads()},
          int64_t{load.running},
          int64_t{load.queued},
          vcluster.auto_suspend_seconds,
          vcluster.auto_resume ? "true" : "false",
          vcluster.comment};
}

}  // namespace

Result Execute(Invocation& call, const sql::CreateVirtualCluster& statement) {
  store::VirtualCluster vcluster{NewDefinition(call, NameOf<store::VirtualCluster>(call, statement.name), ""),
                                 1};
  ApplyOptions(vcluster, statement.options);
  const std::scoped_lock lock(call.context.definitions_mutex);
  if (const auto existing = call.context.definitions.Find<store::VirtualCluster>(vcluster.name)) {
    Differences()
        .Compare("vcluster_size", existing->threads == vcluster.threads)
        .Compare("vcluster_type", existing->type == vcluster.type)
        .Compare("auto_suspend_in_second", existing->auto_suspend_seconds == vcluster.auto_suspend_seconds)
        .Compare("auto_resume", existing->auto_resume == vcluster.auto_resume)
        .Warn(call, store::VirtualCluster::kKind, statement);
    return AlreadyExists(store::VirtualCluster::kKind, statement);
  }
  Save(call, vcluster);
  call.context.pools.Refresh();
  return {};
}

Result Execute(Invocation& call, const sql::AlterVirtualCluster& statement) {
  const std::scoped_lock lock(call.context.definitions_mutex);
  auto vcluster = Existing<store::VirtualCluster>(call, statement);
  if (!vcluster) return {};
  ApplyOptions(*vcluster, statement.options);
  if (statement.action != sql::AlterVirtualCluster::kSet)
    vcluster->suspended = statement.action == sql::AlterVirtualCluster::kSuspend;
  vcluster->modified_ms = NowMillis();
  Save(call, *vcluster);
  call.context.pools.Refresh();
  return {};
}

void DropVirtualCluster(Invocation& call, const sql::Drop& drop) {
  const auto vcluster = Existing<store::VirtualCluster>(call, drop);
  if (!vcluster) return;
  if (vcluster->name.name == store::kDefaultVirtualCluster)
    throw Error(kInvalid, "the virtual cluster DEFAULT cannot be dropped").At(drop.name.span);
  const Strings users = FlowsWhere(call.context.definitions, [&](const store::Flow& flow) {
    return flow.policy.virtual_cluster == vcluster->name.name;
  });
  RequireUnused(store::VirtualCluster::kKind, drop.name, users);
  Erase(call, *vcluster);
  call.context.pools.Refresh();
}

ResolvedTable ShowVirtualClusters(Invocation& call, const sql::Show& show) {
  std::vector<Row> rows;
  for (const auto& vcluster : call.context.definitions.List<store::VirtualCluster>()) {
    if (IsListed(call, show, vcluster.name)) rows.push_back(RowOf(call.context, vcluster));
  }
  return query::RowsTable(kVirtualClusterColumns, std::move(rows));
}

ResolvedTable DescribeVirtualCluster(Invocation& call, const sql::Show& show) {
  const auto vcluster = Require<store::VirtualCluster>(call, show.name);
  auto info = BasicInfo(call, vcluster);
  info[0].second = store::VirtualClusterName(vcluster.name.name);
  const Row row = RowOf(call.context, vcluster);
  for (size_t i = 1; i + 1 < row.size(); ++i) {
    const auto* text = std::get_if<std::string>(&row[i]);
    info.emplace_back(kVirtualClusterColumns[i].name,
                      text != nullptr ? *text : std::to_string(std::get<int64_t>(row[i])));
  }
  return InfoTable(info);
}

std::string VirtualClusterOption(const Invocation& call, const sql::Option& option) {
  return Require<store::VirtualCluster>(call, {{Lower(Trim(option.value))}, option.span}).name.name;
}

}  // namespace lakepipe::statements
