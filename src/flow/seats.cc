#include "flow/seats.h"

#include <algorithm>
#include <utility>

namespace lakepipe::flow {

Seats::Ticket::Ticket(Seats& seats, int workers, std::function<void()> on_change)
    : seats_(seats), workers_(std::min(workers, seats.count_)), on_change_(std::move(on_change)) {
  const std::scoped_lock lock(seats_.mutex_);
  seats_.tickets_.push_back(this);
  seats_.wanted_ += workers_;
  seats_.Balance();
}

Seats::Ticket::~Ticket() {
  const std::scoped_lock lock(seats_.mutex_);
  seats_.tickets_.remove(this);
  seats_.wanted_ -= workers_;
  seats_.Balance();
}

bool Seats::Ticket::is_seated() const {
  const std::scoped_lock lock(seats_.mutex_);
  return seated_;
}

bool Seats::Ticket::is_asked_to_leave() const {
  const std::scoped_lock lock(seats_.mutex_);
  return asked_to_leave_;
}

bool Seats::HasRoom(int workers) const {
  const std::scoped_lock lock(mutex_);
  return wanted_ + std::min(workers, count_) <= count_;
}

// Those that have sat longest leave, and only as many as the queue needs.
void Seats::Balance() {
  int ahead = 0;
  for (Ticket* ticket : tickets_) {
    const bool leaves = wanted_ - ahead > count_;
    ahead += ticket->workers_;
    if (ahead > count_) return;
    const bool was_seated = std::exchange(ticket->seated_, true);
    if (std::exchange(ticket->asked_to_leave_, leaves) != leaves || !was_seated) ticket->on_change_();
  }
}

}  // namespace lakepipe::flow
