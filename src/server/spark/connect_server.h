#pragma once

#include "server/http/access.h"
#include "server/http/address.h"
#include "statements/service.h"

namespace lakepipe::server {

// Spark Connect, over gRPC.
class ConnectServer {
 public:
  // Answers at once, on threads of its own. Throws kInUse if it cannot have the port.
  ConnectServer(Address address, const Access& access, statements::Service& service);
  // The service must have been shut down.
  ~ConnectServer();

  const Address& address() const { return address_; }

 private:
  class Calls;

  Address address_;
  std::unique_ptr<Calls> calls_;
};

}  // namespace lakepipe::server
