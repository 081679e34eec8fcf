#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <condition_variable>
#include <mutex>
#include <set>

#include "base/arrow/status.h"
#include "base/cancellation.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/type_depth.h"
#include "query/engine/execution.h"
#include "query/working_memory.h"

namespace lakepipe::query {
namespace {

using Connection = Owned<duckdb_connection, duckdb_disconnect>;
using Result = Owned<duckdb_result, duckdb_destroy_result>;

constexpr std::string_view kDeclaredVersion = "v1.5.";

thread_local Execution* current_execution = nullptr;

// Executions nest when a source runs a query of its own.
class ExecutionScope {
 public:
  explicit ExecutionScope(Execution& execution)
      : outer_(std::exchange(current_execution, &execution)), interrupt_([&execution] {
          execution.is_interrupted = true;
          duckdb_interrupt(execution.connection);
        }) {}
  ExecutionScope(const ExecutionScope&) = delete;
  ExecutionScope& operator=(const ExecutionScope&) = delete;
  ~ExecutionScope() {
    ReleaseScratch(*current_execution);
    current_execution = outer_;
  }

 private:
  Execution* outer_;
  Cancellation::Interrupt interrupt_;
};

// DuckDB may have hidden these, or given incomplete rows after them.
void ThrowWhatStopped(const Execution& execution) {
  Cancellation::Check();
  if (execution.failure) std::rethrow_exception(execution.failure);
}

int LevelsBelow(const arrow::DataType& type) {
  int levels = 0;
  for (const auto& child : type.fields()) levels = std::max(levels, 1 + LevelsBelow(*child->type()));
  return levels;
}

// What DuckDB takes to plan it, as measured. Text in quotes is only copied.
size_t PlanningBytes(std::string_view sql) {
  constexpr size_t kForCode = 100;
  constexpr size_t kForText = 12;
  size_t bytes = 0;
  for (bool is_text = false; const char c : sql) {
    is_text = is_text != (c == '\'');
    bytes += is_text ? kForText : kForCode;
  }
  return bytes;
}

// DuckDB's text is "Kind Error: what", then lines that quote the generated SQL.
Error Translate(std::string_view text) {
  const size_t colon = text.find(": ");
  const std::string_view kind = text.substr(0, colon);
  const std::string_view rest = colon == std::string_view::npos ? text : text.substr(colon + 2);
  const std::string what = Excerpt(rest.substr(0, rest.find('\n')), 400);
  if (what.contains("expression depth"))
    return Error(kLimitExceeded, "the statement nests too deeply").Hint("Simplify it");

  if (what.contains("non-inner join on subquery"))
    return Error(kUnsupported,
                 "an outer join, or a MERGE with NOT MATCHED, cannot have such a subquery in its ON")
        .Hint("Move it into the joined query, or into a clause's condition");
  if (kind.starts_with("IO")) return {kStorage, "{}", what};
  for (const std::string_view in_data :
       {"Conversion", "Out of Range", "Invalid Input", "Divide by Zero", "Decimal"}) {
    if (kind.starts_with(in_data)) return {kBadValue, "{}", what};
  }
  return {kind.starts_with("Binder") || kind.starts_with("Not implemented") ? kUnsupported : kInternal,
          "the query cannot be run: {}", what};
}

[[noreturn]] void Throw(const Execution& execution, std::string_view problem) {
  if (problem.starts_with("Out of Memory")) std::rethrow_exception(PoolShortage(execution));
  throw Translate(problem);
}

}  // namespace

Execution& CurrentExecution() { return *current_execution; }

Execution* FindExecution() { return current_execution; }

void Check(duckdb_error_data error) {
  if (error == nullptr) return;
  const Owned<duckdb_error_data, duckdb_destroy_error_data> owner(error);
  throw Error(kInternal, "{}", duckdb_error_data_message(error));
}

struct Engine::State {
  Owned<duckdb_database, duckdb_close> database;
};

Engine::Engine(int64_t memory_limit, const std::string& spill_directory) : state_(std::make_unique<State>()) {
  if (const std::string_view version = duckdb_library_version(); !version.starts_with(kDeclaredVersion)) {
    throw Error(kUnsupported, "found DuckDB {}, but lakepipe is built for {}x", version, kDeclaredVersion);
  }
  Owned<duckdb_config, duckdb_destroy_config> config;
  duckdb_create_config(config.address());
  for (const auto& [name, value] :
       std::map<const char*, std::string>{{"threads", "1"},
                                          {"memory_limit", fmt::format("{}B", memory_limit)},
                                          {"temp_directory", spill_directory},
                                          // Otherwise one query's internal error would end every flow.
                                          {"disable_database_invalidation", "true"},
                                          {"autoload_known_extensions", "false"},
                                          {"autoinstall_known_extensions", "false"}}) {
    duckdb_set_config(config.get(), name, value.c_str());
  }
  char* problem = nullptr;
  if (duckdb_open_ext(nullptr, state_->database.address(), config.get(), &problem) != DuckDBSuccess) {
    const std::string text = problem;
    duckdb_free(problem);
    throw Error(kInternal, "cannot start DuckDB: {}", text);
  }
  Connection connection;
  duckdb_connect(state_->database.get(), connection.address());
  RegisterScan(connection.get());
  RegisterNativeFunctions(connection.get());
  // Those optimizers move an expression ahead of the filter that guards it, and would reject good records.
  Result result;
  if (duckdb_query(connection.get(),
                   "SET disabled_optimizers = 'filter_pushdown,filter_pullup,reorder_filter,common_subplan';"
                   "SET enable_external_access = false; SET lock_configuration = true",
                   result.address()) != DuckDBSuccess) {
    throw Translate(duckdb_result_error(result.address()));
  }
}

Engine::~Engine() = default;

struct PreparedQuery::State {
  Engine::State& engine;
  std::vector<std::shared_ptr<Source>> sources;
  std::shared_ptr<arrow::Schema> output;
  Connection connection;
  Owned<duckdb_arrow_options, duckdb_destroy_arrow_options> arrow_options;
  Owned<duckdb_prepared_statement, duckdb_destroy_prepare> statement;
};

PreparedQuery::PreparedQuery(Engine& engine, const std::string& sql,
                             std::vector<std::shared_ptr<Source>> sources,
                             std::shared_ptr<arrow::Schema> output)
    : state_(new State{*engine.state_, std::move(sources), std::move(output)}) {
  for (const auto& column : state_->output ? state_->output->fields() : arrow::FieldVector())
    RequireTypeDepth(column->name(), LevelsBelow(*column->type()));
  if (duckdb_connect(state_->engine.database.get(), state_->connection.address()) != DuckDBSuccess) {
    throw Error(kInternal, "cannot connect to DuckDB");
  }
  duckdb_connection_get_arrow_options(state_->connection.get(), state_->arrow_options.address());
  const MemoryCharge plan(PlanningBytes(sql));
  // A large constant is left to the run, unless the plan cannot do without it.
  for (const auto planning : {Execution::kWithSmallConstants, Execution::kWithAnyConstants}) {
    Execution execution{
        .connection = state_->connection.get(), .sources = &state_->sources, .planning = planning};
    const ExecutionScope scope(execution);
    duckdb_destroy_prepare(state_->statement.address());
    const duckdb_state state = duckdb_prepare(execution.connection, sql.c_str(), state_->statement.address());
    ThrowWhatStopped(execution);
    if (state == DuckDBSuccess) return;
    if (!execution.met_large_constant) Throw(execution, duckdb_prepare_error(state_->statement.get()));
  }
}

PreparedQuery::~PreparedQuery() = default;

void PreparedQuery::Run(const Consume& consume, Rejections* rejections) {
  Execution execution{state_->connection.get(), &state_->sources, rejections, NowMicros()};
  const ExecutionScope scope(execution);
  Cancellation::Check();
  Result result;
  try {
    const duckdb_state state = duckdb_execute_prepared_streaming(state_->statement.get(), result.address());
    while (state == DuckDBSuccess) {
      const DataChunk chunk(duckdb_fetch_chunk(result.get()));
      if (chunk.get() == nullptr) break;
      if (!state_->output) continue;
      ArrowArray array{};
      Check(duckdb_data_chunk_to_arrow(state_->arrow_options.get(), chunk.get(), &array));
      const CallbackScope callback;
      consume(Unwrap(arrow::ImportRecordBatch(&array, state_->output)));
    }
  } catch (...) {
    // Not all of its C interface catches a refusal of memory.
    ThrowWhatStopped(execution);
    throw;
  }
  ThrowWhatStopped(execution);
  if (const char* problem = duckdb_result_error(result.address())) Throw(execution, problem);
}

}  // namespace lakepipe::query
