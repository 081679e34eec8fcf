#include "flow/workers/worker_slots.h"

#include <algorithm>
#include <utility>

namespace lakepipe::flow {

WorkerSlots::Reservation::Reservation(WorkerSlots& slots, int workers, std::function<void()> on_change)
    : slots_(slots), workers_(std::min(workers, slots.count_)), on_change_(std::move(on_change)) {
  const std::scoped_lock lock(slots_.mutex_);
  slots_.reservations_.push_back(this);
  slots_.wanted_ += workers_;
  slots_.Balance();
}

WorkerSlots::Reservation::~Reservation() {
  const std::scoped_lock lock(slots_.mutex_);
  slots_.reservations_.remove(this);
  slots_.wanted_ -= workers_;
  slots_.Balance();
}

bool WorkerSlots::Reservation::is_granted() const {
  const std::scoped_lock lock(slots_.mutex_);
  return is_granted_;
}

bool WorkerSlots::Reservation::must_yield() const {
  const std::scoped_lock lock(slots_.mutex_);
  return must_yield_;
}

bool WorkerSlots::HasRoom(int workers) const {
  const std::scoped_lock lock(mutex_);
  return wanted_ + std::min(workers, count_) <= count_;
}

// Those that have held theirs longest yield, and only as many as the queue needs.
void WorkerSlots::Balance() {
  int ahead = 0;
  for (Reservation* reservation : reservations_) {
    const bool yields = wanted_ - ahead > count_;
    ahead += reservation->workers_;
    if (ahead > count_) return;
    const bool was_granted = std::exchange(reservation->is_granted_, true);
    if (std::exchange(reservation->must_yield_, yields) != yields || !was_granted) reservation->on_change_();
  }
}

}  // namespace lakepipe::flow
