#include "server/http_server.h"

#include <httplib.h>

#include <future>
#include <list>

#include "base/clock.h"
#include "base/limits.h"
#include "base/numbers.h"
#include "query/working_memory.h"
#include "server/api/api.h"
#include "server/iceberg_api.h"
#include "server/metrics.h"
#include "server/workbench.h"

namespace lakepipe::server {
namespace {

// A body is held as it came, as a document, and as a statement.
constexpr size_t kBodyCopies = 4;

// A connection never waits for another, so a probe is answered whatever the others do. The library's pool
// leaves some of a burst queued behind busy threads.
class ThreadPerConnection final : public httplib::TaskQueue {
 public:
  bool enqueue(std::function<void()> serve) override {
    threads_.remove_if(
        [](const auto& thread) { return thread.wait_for(Millis(0)) == std::future_status::ready; });
    if (threads_.size() == limits::kHttpConnections) return false;
    try {
      threads_.push_back(std::async(std::launch::async, std::move(serve)));
    } catch (const std::system_error&) {
      return false;  // The system allows no more threads.
    }
    return true;
  }

  void shutdown() override { threads_.clear(); }

 private:
  std::list<std::future<void>> threads_;
};

void Send(httplib::Response& response, Reply reply) {
  response.status = reply.status;
  response.set_header("X-Content-Type-Options", "nosniff");
  if (!reply.memory) return response.set_content(std::move(reply.body), "application/json");
  const auto held = std::make_shared<const Reply>(std::move(reply));
  response.set_content_provider(held->body.size(), "application/json",
                                [held](size_t offset, size_t length, httplib::DataSink& sink) {
                                  return sink.write(held->body.data() + offset, length);
                                });
}

Reply Busy(const Error& error) { return {503, ErrorReply(error).body}; }

// Nothing if it is incomplete, too large or too slow. Throws kOutOfMemory.
std::optional<std::string> ReadBody(const httplib::ContentReader& read, query::MemoryCharge& memory) {
  std::string body;
  std::exception_ptr shortage;
  const Deadline deadline(limits::kRequestBodyTime);
  // After a shortage it reads on, since a client that is still sending would not get the answer.
  const bool is_whole = read([&](const char* data, size_t size) {
    try {
      if (!shortage) memory.Add(kBodyCopies * size);
      if (!shortage) body.append(data, size);
    } catch (const Error&) {
      shortage = std::current_exception();
    }
    return body.size() <= limits::kRequestBytes && !deadline.passed();
  });
  if (shortage) std::rethrow_exception(shortage);
  return is_whole ? std::optional(std::move(body)) : std::nullopt;
}

HttpRequest Plain(const Access& access, const httplib::Request& request, std::string body = "") {
  return {request.method,
          request.target.substr(0, request.target.find('?')),
          {request.params.begin(), request.params.end()},
          request.get_header_value("Idempotency-Key"),
          std::move(body),
          access.UserOf(request.get_header_value("Authorization"))};
}

// A web page must not be able to drive a server on its visitor's machine. Its request would carry the
// page's origin or, if the page's name was pointed at this machine, that name as the host.
bool IsFromForeignPage(const httplib::Request& request, bool loopback) {
  const std::string host = request.get_header_value("Host");
  const std::string origin = request.get_header_value("Origin");
  if (request.has_header("Origin") && origin != "http://" + host && origin != "https://" + host) return true;
  const std::string name =
      host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
  return loopback && !host.empty() && !Address{name}.is_loopback();
}

std::optional<Reply> Refusal(const Access& access, const Address& address,
                             const httplib::Request& request) try {
  // A page has no token, so with tokens a proxy in front may use any host name.
  if (IsFromForeignPage(request, address.is_loopback() && !access.has_tokens()))
    throw Error(kForbidden, "requests from another origin or host name are refused");
  // The Workbench's files hold no data, and its sign-in page is one of them.
  if (request.path != "/healthz" && request.path != "/readyz" && !FindWebFile(request.path))
    access.UserOf(request.get_header_value("Authorization"));
  return std::nullopt;
} catch (const Error& error) {
  return request.path.starts_with("/iceberg") ? IcebergRefusal(error) : ErrorReply(error);
}

void SendWebFile(const httplib::Request& request, httplib::Response& response) {
  const auto file = FindWebFile(request.path);
  if (!file) {
    response.status = 404;
    return;
  }
  // An asset's name changes with its content.
  response.set_header("Cache-Control",
                      file->path.starts_with("/assets/") ? "max-age=31536000, immutable" : "no-cache");
  response.set_header("Content-Security-Policy", kContentSecurityPolicy);
  response.set_header("X-Content-Type-Options", "nosniff");
  response.set_content(file->content.data(), file->content.size(), ContentTypeOf(*file));
}

void SendMetrics(statements::Service& service, httplib::Response& response) try {
  response.set_content(MetricsText(service), "text/plain; version=0.0.4; charset=utf-8");
} catch (...) {
  Send(response, ErrorReply(CurrentError()));
}

std::shared_ptr<httplib::Server> NewServer(const std::optional<Tls>& tls) {
  if (!tls) return std::make_shared<httplib::Server>();
  return std::make_shared<httplib::SSLServer>(tls->certificate_file.c_str(), tls->key_file.c_str());
}

}  // namespace

HttpServer::HttpServer(Address address, Access access)
    : address_(std::move(address)), access_(std::move(access)), routes_(NewServer(access_.tls)) {
  // The library's default, SO_REUSEPORT, would let a second server share the port unnoticed.
  routes_->set_socket_options([](socket_t socket) {
    const int enabled = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled);
  });
  routes_->set_tcp_nodelay(true);
  const int port = address_.port == 0 ? routes_->bind_to_any_port(address_.host)
                   : routes_->bind_to_port(address_.host, address_.port) ? address_.port
                                                                         : -1;
  if (port < 0) {
    throw Error(kInUse, "cannot listen on {}: it is in use, or is not an address of this machine",
                address_.ToString())
        .Hint("Pass another with --http");
  }
  address_.port = port;
}

Reply HttpServer::Answer(statements::Service& service, const HttpRequest& request) {
  // It is how a statement's place is freed.
  if (request.path == "/api/v1/sql/cancel") return HandleApi(service, request);
  std::optional<Admission::Ticket> ticket;
  try {
    ticket.emplace(request.path == "/api/v1/sql" ? statements_ : other_requests_);
  } catch (const Error& error) {
    return Busy(error);
  }
  return request.path.starts_with("/iceberg") ? HandleIceberg(service, request) : HandleApi(service, request);
}

void HttpServer::Start(statements::Service& service) {
  using Handled = httplib::Server::HandlerResponse;
  routes_->new_task_queue = [] { return new ThreadPerConnection; };
  routes_->set_payload_max_length(limits::kRequestBytes);
  routes_->set_keep_alive_timeout(1);
  routes_->set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
    const auto refusal = Refusal(access_, address_, request);
    if (!refusal) return Handled::Unhandled;
    if (refusal->status == 401) response.set_header("WWW-Authenticate", "Bearer");
    Send(response, *refusal);
    return Handled::Handled;
  });
  routes_->Get("/healthz", [](const httplib::Request&, httplib::Response& response) {
    response.set_content("ok\n", "text/plain");
  });
  routes_->Get("/readyz", [&service](const httplib::Request&, httplib::Response& response) {
    const bool is_ready = service.is_ready();
    response.status = is_ready ? 200 : 503;
    response.set_content(is_ready ? "ok\n" : "stopping, or waiting for PostgreSQL\n", "text/plain");
  });
  // Reading the body here keeps the library from taking it for a form, as curl's -d labels it.
  const auto with_body = [this, &service](const httplib::Request& request, httplib::Response& response,
                                          const httplib::ContentReader& read) {
    const bool has_body = request.has_header("Content-Length") || request.has_header("Transfer-Encoding");
    query::MemoryCharge memory;
    std::optional<std::string> body = "";
    try {
      if (has_body && !request.is_multipart_form_data()) body = ReadBody(read, memory);
    } catch (const Error& error) {
      return Send(response, ErrorReply(error));
    }
    if (body) return Send(response, Answer(service, Plain(access_, request, *std::move(body))));
    response.status = 413;
  };
  const auto without_body = [this, &service](const httplib::Request& request, httplib::Response& response) {
    Send(response, Answer(service, Plain(access_, request)));
  };
  const std::string api = "/(api/v1|iceberg)/.*";
  routes_->Post(api, with_body)
      .Patch(api, with_body)
      .Delete(api, with_body)
      .Delete(api, without_body)
      .Get(api, without_body)
      .Get("/metrics", [&service](const httplib::Request&,
                                  httplib::Response& response) { SendMetrics(service, response); })
      .Get("/(assets/)?[^/]*", SendWebFile);
  routes_->set_error_handler([](const httplib::Request& request, httplib::Response& response) {
    if (!response.body.empty()) return;
    const Error error =
        response.status == 404
            ? Error(kNotFound, "there is no {} {}", Excerpt(request.method), Excerpt(request.path))
                  .Hint("SQL goes to POST /api/v1/sql")
        : response.status == 413
            ? Error(kLimitExceeded, "the request is incomplete, too slow, or larger than {} MiB",
                    limits::kRequestBytes / limits::kMiB)
            : Error(kInvalid, "{}", httplib::status_message(response.status));
    Send(response, {response.status, ErrorReply(error).body});
  });
  service.SetAddress(address_.ToString());
  listener_ = std::thread([this] { routes_->listen_after_bind(); });
  routes_->wait_until_ready();
}

void HttpServer::Stop() {
  routes_->stop();
  if (listener_.joinable()) listener_.join();
}

}  // namespace lakepipe::server
