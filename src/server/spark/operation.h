#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "base/clock.h"
#include "server/spark/plans.h"
#include "statements/core/request.h"

namespace lakepipe::server::connect {

// One plan, running on a thread of its own so that it outlives a broken stream. It keeps its responses until
// the client has them, and waits when the client is slow. Thread-safe.
class Operation {
 public:
  // Asked with a response, it sends that. Asked with none, it only says whether the stream is still there.
  using Stream = std::function<bool(const wire::ExecuteResponse*)>;

  Operation(statements::Service& service, statements::Request caller, const wire::ExecuteRequest& request);
  ~Operation();

  // Sends what follows `last_response_id`, to the end or until the stream breaks or another takes over.
  // Throws what the plan has thrown.
  void Follow(const std::string& last_response_id, const Stream& stream);
  void ReleaseUpTo(const std::string& response_id);
  // Nobody will read any more. A query is cancelled; a change goes on.
  void Abandon();
  // False if it had ended already.
  bool Interrupt();

  bool HasTag(const std::string& tag) const { return std::ranges::contains(request_.tags(), tag); }
  bool is_running() const;
  bool is_abandoned() const;
  // Abandons it if nobody has followed it for too long. True when it can be forgotten.
  bool Expire();

 private:
  void Run(statements::Service& service);
  void Add(wire::ExecuteResponse response);
  void DropUpTo(int64_t number);

  statements::Request caller_;
  wire::ExecuteRequest request_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<const wire::ExecuteResponse>> responses_;
  int64_t first_ = 0;  // The number of the first that is kept.
  int64_t sent_ = 0;
  size_t bytes_ = 0;
  int64_t follower_ = 0;
  int sending_ = 0;
  bool releases_ = false;  // The client says what it has received.
  SteadyClock::time_point last_followed_ = SteadyClock::now();
  bool abandoned_ = false;
  bool ended_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

// Gives a response its ids. They depend on nothing but its place, so they hold across a restart.
void Label(wire::ExecuteResponse& response, const statements::Request& caller, int64_t number);
// The place of the response after that one; 0 for an empty id.
int64_t NumberAfter(const std::string& response_id);

}  // namespace lakepipe::server::connect
