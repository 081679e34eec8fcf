#pragma once

#include <functional>
#include <list>
#include <mutex>

namespace lakepipe::flow {

// Bounds how many workers exist at once. Kafka sends each a whole batch of records however small its queue,
// so nothing else bounds their memory. Flows get slots in order of arrival. Thread-safe.
class WorkerSlots {
 public:
  // One flow's place in the queue, and then its slots.
  class Reservation {
   public:
    // `on_change` is called when it is granted, or must yield. It must not call back.
    Reservation(WorkerSlots& slots, int workers, std::function<void()> on_change);
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

    bool is_granted() const;
    bool must_yield() const;

   private:
    friend class WorkerSlots;
    WorkerSlots& slots_;
    int workers_;
    std::function<void()> on_change_;
    bool is_granted_ = false;
    bool must_yield_ = false;
  };

  explicit WorkerSlots(int count) : count_(count) {}

  int count() const { return count_; }
  // Whether a new reservation would be granted at once.
  bool HasRoom(int workers) const;

 private:
  void Balance();

  const int count_;
  mutable std::mutex mutex_;
  int wanted_ = 0;
  std::list<Reservation*> reservations_;  // Oldest first, so the granted come before those that wait.
};

}  // namespace lakepipe::flow
