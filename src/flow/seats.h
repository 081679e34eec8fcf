#pragma once

#include <functional>
#include <list>
#include <mutex>

namespace lakepipe::flow {

// Bounds how many workers exist at once. Kafka sends each a whole batch of records however small its queue,
// so nothing else bounds their memory. Flows are seated in order of arrival. Thread-safe.
class Seats {
 public:
  // One flow's place in the queue, and then its seats.
  class Ticket {
   public:
    // `on_change` is called when it is seated or asked to leave. It must not call back.
    Ticket(Seats& seats, int workers, std::function<void()> on_change);
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    bool is_seated() const;
    bool is_asked_to_leave() const;

   private:
    friend class Seats;
    Seats& seats_;
    int workers_;
    std::function<void()> on_change_;
    bool seated_ = false;
    bool asked_to_leave_ = false;
  };

  explicit Seats(int count) : count_(count) {}

  int count() const { return count_; }
  // Whether a new ticket would be seated at once.
  bool HasRoom(int workers) const;

 private:
  void Balance();

  const int count_;
  mutable std::mutex mutex_;
  int wanted_ = 0;
  std::list<Ticket*> tickets_;  // Oldest first, so the seated come before those that wait.
};

}  // namespace lakepipe::flow
