#include "server/spark/connect_server.h"

#include <absl/log/globals.h>
#include <connect.grpc.pb.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "base/ids.h"
#include "base/limits.h"
#include "base/log.h"
#include "server/spark/operation.h"
#include "store/receipts.h"

namespace lakepipe::server {
namespace {

namespace wire = connect::wire;
using connect::Operation;
using grpc::ServerContext;
using grpc::Status;
using Writer = grpc::ServerWriter<wire::ExecuteResponse>;

// The message travels twice, in trailers that clients limit to 8 KiB.
constexpr size_t kMessageBytes = 2000;
constexpr Millis kSweepInterval{100};
constexpr std::string_view kAnalysis = "org.apache.spark.sql.AnalysisException";
constexpr std::string_view kRuntime = "org.apache.spark.SparkRuntimeException";

// Clients choose their exception by `classes`. UNAVAILABLE would make them retry.
Status Failure(std::string_view error_class, const std::string& text,
               const std::vector<std::string_view>& classes) {
  wire::RichStatus status;
  status.set_code(grpc::StatusCode::INTERNAL);
  status.set_message(fmt::format("[{}] {}", error_class, Excerpt(text, kMessageBytes)));
  status.mutable_detail()->set_type_url("type.googleapis.com/google.rpc.ErrorInfo");
  auto& info = *status.mutable_detail()->mutable_info();
  info.set_reason(std::string(classes[0]));
  info.set_domain("org.apache.spark");
  (*info.mutable_metadata())["classes"] =
      fmt::format(R"(["{}"])", Join({classes.begin(), classes.end()}, R"(",")"));
  (*info.mutable_metadata())["errorClass"] = error_class;
  return {grpc::StatusCode::INTERNAL, status.message(), status.SerializeAsString()};
}

Status Failure(const Error& error) {
  if (error.code() == kUnauthenticated)
    return {grpc::StatusCode::UNAUTHENTICATED, error.message() + ". Add ;token=... to the sc:// URL"};
  if (error.code() == kSyntax)
    return Failure("PARSE_SYNTAX_ERROR", error.Describe(),
                   {"org.apache.spark.sql.catalyst.parser.ParseException", kAnalysis});
  if (error.code() == kInternal) LogWarning("a statement failed: " + error.message());
  const std::string error_class =
      error.code() == kCancelled                                           ? "OPERATION_CANCELED"
      : error.code() == kNotFound && error.message().starts_with("table ") ? "TABLE_OR_VIEW_NOT_FOUND"
      : error.message().starts_with("unknown column") ? "UNRESOLVED_COLUMN.WITH_SUGGESTION"
                                                      : Upper(CodeName(error.code()));
  return Failure(error_class, error.Describe(), {error.is_mistake() ? kAnalysis : kRuntime});
}

Status Guarded(const std::function<Status()>& work) try {
  return work();
} catch (const connect::NotServed& error) {
  return Failure("UNSUPPORTED", error.Describe(), {"java.lang.UnsupportedOperationException"});
} catch (...) {
  return Failure(CurrentError());
}

std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const std::optional<Tls>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({tls->key, tls->certificate});
  return grpc::SslServerCredentials(options);
}

Status Follow(Operation& operation, const std::string& last_response_id, ServerContext* context,
              Writer* writer) {
  operation.Follow(last_response_id, [&](const wire::ExecuteResponse* response) {
    return response != nullptr ? writer->Write(*response) : !context->IsCancelled();
  });
  return Status::OK;
}

}  // namespace

class ConnectServer::Calls final : public wire::SparkConnectService::Service {
 public:
  Calls(Access access, statements::Service& service)
      : access_(std::move(access)),
        service_(service),
        sweeper_([this](const std::stop_token& stop) { Sweep(stop); }) {}

  ~Calls() override {
    if (server_) server_->Shutdown(std::chrono::system_clock::now());
  }

  // Returns the port, or 0.
  int Listen(const Address& address) {
    // gRPC would log every failure to bind, and its own start-up.
    absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
    int port = 0;
    grpc::ServerBuilder builder;
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(limits::kRequestBytes);
    builder.AddListeningPort(address.ToString(), CredentialsFor(access_.tls), &port);
    server_ = builder.RegisterService(this).BuildAndStart();
    return server_ ? port : 0;
  }

  Status ExecutePlan(ServerContext* context, const wire::ExecuteRequest* request, Writer* writer) override {
    return Guarded([&] {
      const auto caller = CallerOf(*context, request->session_id(),
                                   request->operation_id().empty() ? NewUuid() : request->operation_id());
      return Follow(*Start(caller, *request), "", context, writer);
    });
  }

  Status ReattachExecute(ServerContext* context, const wire::ReattachRequest* request,
                         Writer* writer) override {
    return Guarded([&] {
      const auto caller = CallerOf(*context, request->session_id(), request->operation_id());
      if (const auto found = Find(caller); !found.empty() && !caller.operation_id.empty())
        return Follow(*found.back().second, request->last_response_id(), context, writer);
      const auto result = service_.Recall(caller);
      // On this, a client that has received nothing sends its request again.
      if (!result)
        return Failure("INVALID_HANDLE.OPERATION_NOT_FOUND", "the operation is not known",
                       {"org.apache.spark.SparkSQLException"});
      std::array responses = {connect::CommandResponse(*result), wire::ExecuteResponse()};
      responses[1].mutable_complete();
      for (int64_t number = connect::NumberAfter(request->last_response_id()); number < std::ssize(responses);
           ++number) {
        connect::Label(responses[number], caller, number);
        writer->Write(responses[number]);
      }
      return Status::OK;
    });
  }

  Status ReleaseExecute(ServerContext* context, const wire::ReleaseRequest* request,
                        wire::ReleaseResponse* response) override {
    return Guarded([&] {
      response->set_session_id(request->session_id());
      response->set_operation_id(request->operation_id());
      if (request->operation_id().empty()) return Status::OK;
      for (const auto& [id, operation] :
           Find(CallerOf(*context, request->session_id(), request->operation_id())))
        request->has_until() ? operation->ReleaseUpTo(request->until().value()) : operation->Abandon();
      return Status::OK;
    });
  }

  Status Interrupt(ServerContext* context, const wire::InterruptRequest* request,
                   wire::InterruptResponse* response) override {
    return Guarded([&] {
      response->set_session_id(request->session_id());
      for (const auto& [id, operation] : Find(CallerOf(*context, request->session_id()))) {
        const bool meant =
            request->type() == 1 || id == request->operation_id() || operation->HasTag(request->tag());
        if (meant && operation->Interrupt()) response->add_operation_ids(id);
      }
      return Status::OK;
    });
  }

  Status ReleaseSession(ServerContext* context, const wire::SessionOnly* request,
                        wire::SessionOnly* response) override {
    return Guarded([&] {
      const auto caller = CallerOf(*context, request->session_id());
      for (const auto& [id, operation] : Find(caller)) operation->Abandon();
      service_.sessions().Remove(caller.user, caller.session_id);
      response->set_session_id(caller.session_id);
      return Status::OK;
    });
  }

  Status AnalyzePlan(ServerContext* context, const wire::AnalyzeRequest* request,
                     wire::AnalyzeResponse* response) override {
    return Guarded([&] {
      response->set_session_id(request->session_id());
      connect::Analyze(service_, CallerOf(*context, request->session_id()), *request, *response);
      return Status::OK;
    });
  }

  Status Config(ServerContext* context, const wire::ConfigRequest* request,
                wire::ConfigResponse* response) override {
    return Guarded([&] {
      response->set_session_id(request->session_id());
      connect::Configure(service_, CallerOf(*context, request->session_id()), *request, *response);
      return Status::OK;
    });
  }

  Status AddArtifacts(ServerContext* context, grpc::ServerReader<wire::Nothing>*, wire::Nothing*) override {
    return NoArtifacts(*context);
  }
  Status ArtifactStatus(ServerContext* context, const wire::Nothing*, wire::Nothing*) override {
    return NoArtifacts(*context);
  }

 private:
  using Found = std::vector<std::pair<std::string, std::shared_ptr<Operation>>>;

  std::string UserOf(const ServerContext& context) const {
    const auto header = context.client_metadata().find("authorization");
    return access_.UserOf(header == context.client_metadata().end()
                              ? std::string_view()
                              : std::string_view(header->second.data(), header->second.size()));
  }

  statements::Request CallerOf(const ServerContext& context, const std::string& session_id,
                               const std::string& operation_id = "") const {
    std::string user = UserOf(context);
    if (session_id.empty() || session_id.size() > limits::kNameBytes)
      throw Error(kInvalid, "a session id has 1 to {} bytes", limits::kNameBytes);
    return {.session_id = session_id, .user = std::move(user), .operation_id = operation_id};
  }

  Status NoArtifacts(const ServerContext& context) const {
    return Guarded([&]() -> Status {
      UserOf(context);
      throw connect::NotServed("artifacts");
    });
  }

  // A duplicate runs beside the original. Its receipt decides what it does.
  std::shared_ptr<Operation> Start(const statements::Request& caller, const wire::ExecuteRequest& request) {
    const std::scoped_lock lock(mutex_);
    if (std::cmp_greater_equal(
            std::ranges::count_if(operations_, [](const auto& entry) { return entry.second->is_running(); }),
            limits::kSparkOperations))
      throw Error(kLimitExceeded, "{} Spark Connect operations are running already", limits::kSparkOperations)
          .Hint("Try again when some have ended");
    return operations_
        .emplace(store::Identity{caller.user, caller.session_id, caller.operation_id},
                 std::make_shared<Operation>(service_, caller, request))
        ->second;
  }

  // Without an operation id, all of the session's. The newest is last.
  Found Find(const statements::Request& caller) {
    const std::scoped_lock lock(mutex_);
    Found found;
    for (auto entry = operations_.lower_bound({caller.user, caller.session_id, caller.operation_id});
         entry != operations_.end(); ++entry) {
      const auto& [user, session_id, operation_id] = entry->first;
      if (user != caller.user || session_id != caller.session_id ||
          (!caller.operation_id.empty() && operation_id != caller.operation_id))
        break;
      if (!entry->second->is_abandoned() || caller.operation_id.empty())
        found.emplace_back(operation_id, entry->second);
    }
    return found;
  }

  void Sweep(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
      idle_.wait_for(lock, stop, operations_.empty() ? 10 * kSweepInterval : kSweepInterval,
                     [] { return false; });
      std::erase_if(operations_, [](const auto& entry) { return entry.second->Expire(); });
    }
  }

  Access access_;
  statements::Service& service_;
  std::mutex mutex_;
  std::condition_variable_any idle_;
  std::multimap<store::Identity, std::shared_ptr<Operation>> operations_;
  std::jthread sweeper_;
  std::unique_ptr<grpc::Server> server_;
};

ConnectServer::ConnectServer(Address address, const Access& access, statements::Service& service)
    : address_(std::move(address)), calls_(std::make_unique<Calls>(access, service)) {
  const int port = calls_->Listen(address_);
  if (port == 0) {
    throw Error(kInUse, "cannot listen on {}: it is in use, or is not an address of this machine",
                address_.ToString())
        .Hint("Pass another with --spark-connect, or 'off'");
  }
  address_.port = port;
}

ConnectServer::~ConnectServer() = default;

}  // namespace lakepipe::server
