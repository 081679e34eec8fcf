#include "control/maintained_tables.h"

#include "base/cancellation.h"
#include "base/log.h"
#include "flow/position/lineage.h"
#include "flow/position/position_commit.h"
#include "flow/position/position_format.h"
#include "planning/tables/names.h"

namespace lakepipe::control {

std::vector<iceberg::Table> TablesToMaintain(const planning::Environment& environment,
                                             Supervisor& supervisor) {
  std::map<std::string, iceberg::Table> tables;
  const auto attempt = [](const std::function<void()>& work) {
    try {
      Cancellation::Check();
      work();
    } catch (...) {
      if (const Error error = CurrentError(); !error.is_mistake() && error.code() != kCancelled)
        LogWarning("maintenance passes over a table: " + error.message());
    }
  };
  const auto add = [&](const store::ObjectName& name) {
    attempt([&] {
      if (auto table = environment.catalogs.Of(name).FindTable(name))
        tables.try_emplace(table->metadata->uuid(), *table);
    });
  };
  attempt([&] {
    for (const store::Flow& flow : environment.definitions.List<store::Flow>()) {
      supervisor.DeliverLetters(flow);
      add(flow.target.table.name);
      attempt([&] {
        const iceberg::Table table = planning::TargetTableOf(environment, flow);
        if (flow::RequirePosition(table, flow.position_key).lineage.is_inferred)
          flow::Restate(table, {flow.position_key});
      });
    }
    for (const auto& sink : environment.definitions.List<store::Connector>()) {
      if (!sink.is_source) add(sink.table);
    }
    iceberg::Catalog& catalog = environment.catalogs.built_in();
    for (const std::string& schema : catalog.ListNamespaces()) {
      for (const std::string& name : catalog.ListTables(schema)) add({schema, name});
    }
  });
  std::vector<iceberg::Table> list;
  list.reserve(tables.size());
  for (auto& [uuid, table] : tables) list.push_back(std::move(table));
  return list;
}

std::set<std::string> PendingLetterFiles(const planning::Environment& environment,
                                         const flow::DeadLetters& dead_letters) {
  std::set<std::string> names;
  for (const store::Flow& flow : environment.definitions.List<store::Flow>()) {
    const auto table = planning::FindLinked(environment, flow.target.table);
    auto position = table ? flow::LastWrittenPosition(*table, flow.position_key) : std::nullopt;
    if (!position) continue;
    const std::string position_id = flow::PositionId(*table, flow.position_key);
    dead_letters.letters().ForgetDelivered(position_id, position->letters.pending_letters);
    dead_letters.closures().ForgetDelivered(position_id, position->letters.pending_closures);
    for (const auto& files : {position->letters.pending_letters, position->letters.pending_closures}) {
      for (const flow::LetterFile& file : files) names.insert(iceberg::FileName(file.path));
    }
  }
  return names;
}

}  // namespace lakepipe::control
