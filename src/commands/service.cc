#include "commands/service.h"

#include "base/limits.h"
#include "commands/statements.h"
#include "sql/script.h"

namespace lakepipe::commands {
namespace {

Result Execute(Invocation& call, const sql::Drop& drop) {
  const std::scoped_lock lock(call.context.definitions_mutex);
  switch (drop.kind) {
    case sql::ObjectKind::kSchema: DropSchema(call, drop); break;
    case sql::ObjectKind::kTable: DropTable(call, drop); break;
    case sql::ObjectKind::kPipe: DropPipe(call, drop); break;
    case sql::ObjectKind::kConnection: DropConnection(call, drop); break;
    case sql::ObjectKind::kStream: DropStream(call, drop); break;
    case sql::ObjectKind::kCluster: DropCluster(call, drop); break;
  }
  return {};
}

Result Dispatch(Invocation& call, const sql::Statement& statement) {
  return std::visit([&](const auto& one) { return Execute(call, one); }, statement);
}

}  // namespace

Service::Service(const std::string& data_directory, int64_t memory_limit)
    : context_(std::make_unique<Context>(data_directory, memory_limit)),
      sessions_(std::make_unique<Sessions>()) {
  context_->catalog->CreateNamespace(query::Settings().schema);
  if (!context_->definitions.Find<store::Cluster>({"", kDefaultCluster})) {
    context_->definitions.Put(store::Cluster{{.name = {"", kDefaultCluster},
                                              .creator = "system",
                                              .created_ms = NowMillis(),
                                              .modified_ms = NowMillis()}});
  }
  context_->pipes.StartAll();
}

Service::~Service() { Shutdown(); }

void Service::Shutdown() {
  // The pipes go first, since a statement may take a while to notice.
  context_->pipes.Close();
  context_->engine.CancelStatements();
}

Result Service::Execute(const Request& request) {
  if (request.session_id.size() > limits::kNameBytes)
    throw Error(kLimitExceeded, "a session id has at most {} bytes", limits::kNameBytes);
  std::string_view text = request.sql;
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  Session session = sessions_->Get(request.session_id);
  const std::string shown = sql::MaskSecrets(Trim(FirstCodePoints(text, 2 * limits::kJobTextCharacters)));
  Result result;
  context_->jobs.Track(
      {"SQL", shown, request.user, ClusterDisplayName(session.cluster), session.tag}, [&](store::Job& job) {
        const sql::Statement statement = sql::ParseStatement(request.sql);
        Invocation call{*context_, session, request.sql, job};
        result = Dispatch(call, statement);
        result.warnings = std::move(call.warnings);
        if (!std::holds_alternative<sql::Set>(statement) && !std::holds_alternative<sql::Use>(statement))
          return;
        if (request.session_id.empty()) {
          result.warnings.emplace_back("without a session_id, this has no effect on later statements");
        } else {
          sessions_->Put(request.session_id, session);
        }
      });
  return result;
}

}  // namespace lakepipe::commands
