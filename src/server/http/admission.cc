#include "server/http/admission.h"

#include "base/error.h"

namespace lakepipe::server {

Admission::Ticket::Ticket(Admission& admission) : admission_(admission) {
  std::unique_lock lock(admission.mutex_);
  if (admission.begun_ - admission.ended_ >= admission.most_running_ + admission.most_waiting_) {
    throw Error(kLimitExceeded, "the server is busy: {} such requests are running, and {} are waiting",
                admission.most_running_, admission.most_waiting_)
        .Hint("Try again later");
  }
  const size_t number = admission.begun_++;
  admission.one_ended_.wait(lock, [&] { return number < admission.ended_ + admission.most_running_; });
}

Admission::Ticket::~Ticket() {
  const std::scoped_lock lock(admission_.mutex_);
  ++admission_.ended_;
  admission_.one_ended_.notify_all();
}

}  // namespace lakepipe::server
