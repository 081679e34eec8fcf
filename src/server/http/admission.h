#pragma once

#include <condition_variable>
#include <mutex>

namespace lakepipe::server {

// Lets some requests run at once and more wait, in the order of their coming. Thread-safe.
class Admission {
 public:
  Admission(size_t most_running, size_t most_waiting)
      : most_running_(most_running), most_waiting_(most_waiting) {}

  // One request's place, for as long as it lives.
  class Ticket {
   public:
    // Waits for its turn. Throws kLimitExceeded if too many are waiting.
    explicit Ticket(Admission& admission);
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

   private:
    Admission& admission_;
  };

 private:
  const size_t most_running_;
  const size_t most_waiting_;
  std::mutex mutex_;
  std::condition_variable one_ended_;
  size_t begun_ = 0;
  size_t ended_ = 0;
};

}  // namespace lakepipe::server
