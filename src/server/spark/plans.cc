#include "server/spark/plans.h"

#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <nlohmann/json.hpp>

#include "base/limits.h"
#include "server/spark/arrow_ipc.h"
#include "server/spark/expressions.h"
#include "server/spark/relations.h"
#include "server/spark/show.h"
#include "sql/script.h"
#include "sql/statement.h"

namespace lakepipe::server::connect {
namespace {

using query::Type;
using statements::Request;
using statements::Service;

constexpr int64_t kBatchBytes = limits::kMiB;

wire::ExecuteResponse LocalResult(std::string rows) {
  wire::ExecuteResponse response;
  response.mutable_command_result()->mutable_relation()->mutable_local()->set_data(std::move(rows));
  return response;
}

void RespondWithSchema(const std::vector<query::Column>& columns, const Respond& respond) {
  wire::ExecuteResponse response;
  *response.mutable_schema() = ToWire(RowType(columns));
  respond(std::move(response));
}

void RespondWithRows(int64_t count, std::string rows, const Respond& respond) {
  wire::ExecuteResponse response;
  response.mutable_batch()->set_row_count(count);
  response.mutable_batch()->set_data(std::move(rows));
  respond(std::move(response));
}

// Calls `flush` whenever the rows come to `bytes`, and once at the end unless nothing is left to say.
void Gather(Service& service, const Request& request, int64_t bytes,
            const std::function<void(const std::vector<query::Column>&)>& begin,
            const std::function<void(int64_t count, std::string rows)>& flush) {
  std::vector<query::Column> columns;
  arrow::RecordBatchVector batches;
  int64_t count = 0;
  int64_t size = 0;
  bool flushed = false;
  const auto send = [&] {
    flush(std::exchange(count, 0), EncodeRows(columns, std::exchange(batches, {})));
    size = 0;
    flushed = true;
  };
  service.Stream(request, {[&](const auto& found) { begin(columns = found); },
                           [&](const auto& batch) {
                             batches.push_back(batch);
                             count += batch->num_rows();
                             if ((size += arrow::util::TotalBufferSize(*batch)) >= bytes) send();
                           }});
  if (count > 0 || !flushed) send();
}

// A command runs now and returns its rows. A query is only checked, since each action on it runs it again.
wire::ExecuteResponse RunCommand(Service& service, Request request, const wire::Sql& command) {
  wire::ExecuteResponse response;
  wire::Relation& relation = *response.mutable_command_result()->mutable_relation();
  if (command.input().has_with_relations()) {
    service.Analyze(Translator(service, request).Translate(command.input()));
    relation = command.input();
    return response;
  }
  request.sql = BindArguments(command.has_input() ? command.input().sql() : command);
  try {
    const sql::Statement statement = sql::ParseStatement(request.sql);
    const auto* query = std::get_if<sql::QueryPointer>(&statement);
    if (query == nullptr) return CommandResponse(service.Execute(request));
    if ((*query)->from && (*query)->from->kind == sql::TableRef::kShow) {
      Gather(
          service, request, limits::kRequestBytes / 2, [](const auto&) {},
          [&](int64_t, std::string rows) {
            if (relation.has_local())
              throw Error(kLimitExceeded, "the answer is too large for a command")
                  .Hint("Add a LIMIT, or write SELECT * FROM (SHOW ...)");
            relation.mutable_local()->set_data(std::move(rows));
          });
    } else {
      service.Analyze(request);
      relation.mutable_sql()->set_text(request.sql);
    }
    return response;
  } catch (const Error& error) {
    if (!error.span()) throw;
    const sql::LineAndColumn place = sql::Locate(request.sql, error.span()->begin);
    throw Error(error.code(), "{} (line {}, pos {})", error.message(), place.line, place.column - 1)
        .Hint("{}", error.hint());
  }
}

std::string ShowString(Service& service, const Request& caller, const wire::Relation::Show& show) {
  Translator translator(service, caller);
  Request request = translator.Translate(show.input());
  if (translator.has_no_columns()) return DrawRows({{}}, false, show.truncate(), show.vertical());
  std::vector<Strings> rows(1);
  Strings names;
  Strings cells;
  for (const query::Column& column : service.Analyze(request)) {
    rows[0].push_back(column.name);
    const std::string& name = names.emplace_back(fmt::format("c{}", names.size()));
    cells.push_back(column.type.kind == Type::kBinary
                        ? fmt::format("concat('[', rtrim(regexp_replace(hex({}), '(..)', '$1 ')), ']')", name)
                        : fmt::format("CAST({} AS STRING)", name));
  }
  const size_t most = std::clamp(show.rows(), 0, INT32_MAX - 1);
  request.sql = fmt::format("SELECT {} FROM ({}) AS shown({}) LIMIT {}", Join(cells), request.sql,
                            Join(names), most + 1);
  const statements::Result result = service.Execute(request);
  for (const Json& row : result.rows->Parse()) {
    if (rows.size() > most) break;
    Strings& texts = rows.emplace_back();
    for (const Json& cell : row) texts.push_back(cell.is_null() ? "NULL" : cell.get<std::string>());
  }
  return DrawRows(std::move(rows), result.rows->size() > most, show.truncate(), show.vertical());
}

void RespondWithResult(const statements::Result& result, const Respond& respond) {
  RespondWithSchema(result.columns, respond);
  RespondWithRows(result.rows ? std::ssize(*result.rows) : 0, EncodeRows(result), respond);
}

void RunRelation(Service& service, Request caller, const wire::Relation& root, const Respond& respond) {
  if (root.has_show()) {
    const Json row = Json::array({ShowString(service, caller, root.show())});
    return RespondWithResult({{query::Column{"show_string", Type::kString}},
                              std::make_shared<const query::ResultRows>(Json::array({row}))},
                             respond);
  }
  if (root.catalog().has_set_current_database()) {
    caller.sql = "USE SCHEMA " + QuotePath(SplitName(root.catalog().set_current_database().value()));
    return RespondWithResult(service.Execute(caller), respond);
  }
  Translator translator(service, caller);
  Request request = translator.Translate(root);
  if (translator.has_no_columns()) return RespondWithResult({}, respond);
  if (root.catalog().has_table_exists()) {
    try {
      service.Analyze(request);
    } catch (const Error& error) {
      if (error.code() != kNotFound) throw;
      request.sql = "SELECT false";
    }
  }
  // The schema waits for the first rows: a client that has received nothing can still send its plan again.
  std::optional<std::vector<query::Column>> columns;
  Gather(
      service, request, kBatchBytes, [&](const auto& found) { ToWire(RowType(*(columns = found))); },
      [&](int64_t count, std::string rows) {
        if (columns) RespondWithSchema(*std::exchange(columns, std::nullopt), respond);
        RespondWithRows(count, std::move(rows), respond);
      });
}

Type RowTypeOf(Service& service, const Request& caller, const wire::Plan& plan) {
  Translator translator(service, caller);
  const Request request = translator.Translate(plan.root());
  return RowType(translator.has_no_columns() ? std::vector<query::Column>() : service.Analyze(request));
}

}  // namespace

wire::ExecuteResponse CommandResponse(const statements::Result& result) {
  return LocalResult(EncodeRows(result));
}

void RunPlan(Service& service, const Request& caller, const wire::Plan& plan, const Respond& respond) {
  if (plan.has_root()) return RunRelation(service, caller, plan.root(), respond);
  if (plan.command().has_sql()) return respond(RunCommand(service, caller, plan.command().sql()));
  static const std::map<int, std::string> kCommands = {{1, "user-defined functions"},
                                                       {2, "DataFrame.write"},
                                                       {3, "temporary views"},
                                                       {4, "DataFrame.writeTo"},
                                                       {6, "DataFrame.writeStream"}};
  const int field = UnknownField(plan.command());
  throw NotServed(kCommands.contains(field) ? kCommands.at(field)
                  : plan.has_command()      ? fmt::format("this command ({})", field)
                                            : "compressed plans");
}

void Analyze(Service& service, const Request& caller, const wire::AnalyzeRequest& request,
             wire::AnalyzeResponse& response) {
  using wire::AnalyzeRequest;
  switch (request.kind_case()) {
    case AnalyzeRequest::kSchema:
      *response.mutable_schema()->mutable_type() =
          ToWire(RowTypeOf(service, caller, request.schema().plan()));
      break;
    case AnalyzeRequest::kTreeString:
      response.mutable_tree_string()->set_value(
          TreeString(RowTypeOf(service, caller, request.tree_string().plan())));
      break;
    case AnalyzeRequest::kIsLocal:
      response.mutable_is_local()->set_value(request.is_local().plan().root().has_local());
      break;
    case AnalyzeRequest::kIsStreaming: response.mutable_is_streaming()->set_value(false); break;
    // The release whose SQL we follow.
    case AnalyzeRequest::kVersion: response.mutable_version()->set_value("4.1.0"); break;
    case AnalyzeRequest::kParseType:
      *response.mutable_parse_type()->mutable_type() = ToWire(sql::ParseType(request.parse_type().value()));
      break;
    default: throw NotServed("explain, cache, persist or the like");
  }
}

}  // namespace lakepipe::server::connect
