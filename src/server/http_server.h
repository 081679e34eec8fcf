#pragma once

#include <memory>
#include <string>
#include <thread>

#include "commands/service.h"
#include "server/address.h"

namespace lakepipe::server {

// The HTTP API. It only carries requests to the service and answers back.
class HttpServer {
 public:
  // Takes the port at once, and throws kInUse if it cannot.
  explicit HttpServer(Address address);
  ~HttpServer() { Stop(); }

  const Address& address() const { return address_; }
  // Answers on threads of its own. `service` must last until Stop() has returned.
  void Start(commands::Service& service);
  // Waits for the requests in hand.
  void Stop();

 private:
  struct Routes;
  Address address_;
  std::shared_ptr<Routes> routes_;
  std::thread listener_;
};

}  // namespace lakepipe::server
