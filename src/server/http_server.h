#pragma once

#include <memory>
#include <string>
#include <thread>

#include "base/limits.h"
#include "server/http/access.h"
#include "server/http/address.h"
#include "server/http/admission.h"
#include "server/http/http.h"
#include "statements/service.h"

namespace httplib {
class Server;
}

namespace lakepipe::server {

// The HTTP API, the metrics and the Workbench. It only carries requests to the service and answers back.
class HttpServer {
 public:
  // Takes the port at once, and throws kInUse if it cannot.
  explicit HttpServer(Address address, Access access = {});
  ~HttpServer() { Stop(); }

  const Address& address() const { return address_; }
  // Answers on threads of its own. `service` must last until Stop() has returned.
  void Start(statements::Service& service);
  // Waits for the requests in hand.
  void Stop();

 private:
  // Once it is the request's turn.
  Reply Answer(statements::Service& service, const HttpRequest& request);

  Address address_;
  Access access_;
  // Apart, so that long queries keep nobody from looking at the flows.
  Admission statements_{limits::kConcurrentRequests, limits::kWaitingRequests};
  Admission other_requests_{limits::kConcurrentRequests, limits::kWaitingRequests};
  std::shared_ptr<httplib::Server> routes_;
  std::thread listener_;
};

}  // namespace lakepipe::server
