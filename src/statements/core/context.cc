#include "statements/core/context.h"

#include <filesystem>

#include "control/maintained_tables.h"
#include "kafka/fetch/fetch_budget.h"
#include "planning/core/warehouse.h"
#include "planning/flow_spec.h"
#include "planning/tables/names.h"
#include "query/working_memory.h"
#include "store/database_place.h"
#include "store/directory/directory_place.h"
#include "store/stored_definition.h"

namespace lakepipe::statements {
namespace {

// Of the memory limit.
constexpr int64_t kWorkingDivisor = 2;
constexpr int64_t kSpillDivisor = 3;  // Part of the working memory.
constexpr int64_t kWriterDivisor = 4;
constexpr int64_t kFetchDivisor = 8;
constexpr int64_t kJoinedTablesDivisor = 8;
constexpr int64_t kReadAheadDivisor = 32;
constexpr int64_t kKeySortDivisor = 64;  // For each who sorts keys.
constexpr int64_t kBytesPerWorker = int64_t{16} << 20;

std::unique_ptr<store::DataDirectory> OpenDirectory(const ServiceSettings& settings) {
  if (!settings.state.empty()) return nullptr;
  auto directory = std::make_unique<store::DataDirectory>(settings.data_directory);
  store::RefuseMigrated(directory->path());
  store::RequireOwnPlace(directory->path());
  store::RecordPlace(directory->path());
  return directory;
}

std::string EmptySpillDirectory(const store::DataDirectory* directory) {
  if (directory == nullptr) return "";
  std::string path = directory->path() + "/spill";
  std::filesystem::remove_all(path);
  return path;
}

planning::BuiltInCatalog BuiltInCatalogOf(const ServiceSettings& settings,
                                          const store::DataDirectory* directory) {
  const std::string folder = directory != nullptr ? directory->path() : "";
  return {directory != nullptr ? folder + "/catalog.db" : settings.state,
          settings.warehouse.empty() ? "file://" + folder + "/warehouse"
                                     : planning::CheckedWarehouse(settings.warehouse),
          settings.s3};
}

control::Planner PlannerOf(const planning::Environment& environment) {
  return {[&](const store::Flow& flow) { return planning::SpecOf(environment, flow); },
          [&](const store::Flow& flow) { return planning::TargetTableOf(environment, flow); },
          [&](const std::string& flow_id) { environment.kafka_clients.Forget(flow_id); }};
}

}  // namespace

Context::Context(const ServiceSettings& settings)
    : directory(OpenDirectory(settings)),
      state(directory ? directory->path() + "/state.db" : settings.state),
      nodes(state.is_shared() ? store::NewPostgresNodes(state) : nullptr, settings.virtual_clusters),
      jobs(directory ? directory->path() + "/jobs.db" : settings.state, nodes.own_id()),
      engine(settings.memory_limit / kSpillDivisor, EmptySpillDirectory(directory.get())),
      memory(settings.memory_limit / kWriterDivisor),
      read_ahead(settings.memory_limit / kReadAheadDivisor),
      joined_tables(settings.memory_limit / kJoinedTablesDivisor),
      catalogs(BuiltInCatalogOf(settings, directory.get()), definitions,
               [this](const iceberg::Table& table) { maintenance.Notice(table); }),
      maintenance(memory, jobs, state,
                  {[this] { return control::TablesToMaintain(environment, supervisor); },
                   [this] { return control::PendingLetterFiles(environment, dead_letters); }}),
      dead_letters(catalogs.built_in(), memory),
      slots(static_cast<int>(std::min<int64_t>(settings.memory_limit / kBytesPerWorker, INT32_MAX / 2))),
      keys(settings.cache_directory.empty() && directory ? directory->path() + "/cache"
                                                         : settings.cache_directory,
           settings.memory_limit / kKeySortDivisor, catalogs.built_in()),
      supervisor(definitions, nodes, pools, services, PlannerOf(environment)) {
  if (state.is_shared()) {
    store::RequireOwnDatabase(state);
    store::SealStoredDefinitions(state);
  }
  query::SetWorkingMemory(settings.memory_limit / kWorkingDivisor);
  kafka::SetFetchBudget(settings.memory_limit / kFetchDivisor);
}

}  // namespace lakepipe::statements
