#include "server/spark/operation.h"

#include "base/limits.h"
#include "base/numbers.h"

namespace lakepipe::server::connect {
namespace {

constexpr Millis kLivenessInterval{100};

Error Interrupted() { return {kCancelled, "the operation was cancelled"}; }

}  // namespace

void Label(wire::ExecuteResponse& response, const statements::Request& caller, int64_t number) {
  response.set_session_id(caller.session_id);
  response.set_operation_id(caller.operation_id);
  response.set_response_id(fmt::format("{}#{}", caller.operation_id, number));
}

int64_t NumberAfter(const std::string& response_id) {
  return std::clamp<int64_t>(ParseInteger(response_id.substr(response_id.rfind('#') + 1)).value_or(-1), -1,
                             INT32_MAX) +
         1;
}

Operation::Operation(statements::Service& service, statements::Request caller,
                     const wire::ExecuteRequest& request)
    : caller_(std::move(caller)), request_(request) {
  caller_.cancellation = std::make_shared<Cancellation>();
  thread_ = std::thread(&Operation::Run, this, std::ref(service));
}

Operation::~Operation() {
  Abandon();
  thread_.join();
}

void Operation::Run(statements::Service& service) {
  std::exception_ptr failure;
  try {
    RunPlan(service, caller_, request_.plan(),
            [this](wire::ExecuteResponse response) { Add(std::move(response)); });
    wire::ExecuteResponse last;
    last.mutable_complete();
    Add(std::move(last));
  } catch (...) {
    failure = std::current_exception();
  }
  const std::scoped_lock lock(mutex_);
  failure_ = failure;
  ended_ = true;
  changed_.notify_all();
}

void Operation::DropUpTo(int64_t number) {
  for (; first_ < number && !responses_.empty(); ++first_) {
    bytes_ -= responses_.front()->batch().data().size();
    responses_.pop_front();
  }
  changed_.notify_all();
}

void Operation::Add(wire::ExecuteResponse response) {
  std::unique_lock lock(mutex_);
  // What was sent is kept for a reattach. A client that never releases it loses the oldest.
  for (const Deadline deadline(kLivenessInterval * 10); bytes_ > limits::kSparkBufferBytes && !abandoned_;) {
    Cancellation::Check();
    const bool all_sent = sent_ == first_ + std::ssize(responses_);
    if (all_sent && (!releases_ || deadline.passed())) {
      DropUpTo(first_ + 1);
    } else {
      changed_.wait_for(lock, kLivenessInterval);
    }
  }
  if (abandoned_) throw Interrupted();
  Label(response, caller_, first_ + std::ssize(responses_));
  bytes_ += response.batch().data().size();
  responses_.push_back(std::make_shared<const wire::ExecuteResponse>(std::move(response)));
  changed_.notify_all();
}

void Operation::Follow(const std::string& last_response_id, const Stream& stream) {
  std::unique_lock lock(mutex_);
  const int64_t self = ++follower_;
  const int64_t start = NumberAfter(last_response_id);
  if (start < first_ || start > first_ + std::ssize(responses_))
    throw Error(kNotFound, "the responses after '{}' are no longer kept", Excerpt(last_response_id));
  for (sent_ = start; follower_ == self;) {
    last_followed_ = SteadyClock::now();
    if (abandoned_) throw Interrupted();
    const auto next =
        sent_ >= first_ && sent_ < first_ + std::ssize(responses_) ? responses_[sent_ - first_] : nullptr;
    if (!next && ended_) {
      if (failure_) std::rethrow_exception(failure_);
      return;
    }
    ++sending_;
    lock.unlock();
    const bool alive = stream(next.get());
    lock.lock();
    --sending_;
    last_followed_ = SteadyClock::now();
    // A client that comes back to this will send it again, and one that has died should not keep it running.
    if (!alive && !next && sent_ == 0 && follower_ == self && request_.plan().has_root()) {
      lock.unlock();
      return Abandon();
    }
    if (!alive || follower_ != self) return;
    if (next) {
      ++sent_;
      changed_.notify_all();
    } else {
      changed_.wait_for(lock, kLivenessInterval,
                        [&] { return ended_ || sent_ < first_ + std::ssize(responses_); });
    }
  }
}

void Operation::ReleaseUpTo(const std::string& response_id) {
  const std::scoped_lock lock(mutex_);
  releases_ = true;
  DropUpTo(std::min(NumberAfter(response_id), sent_));
}

void Operation::Abandon() {
  const std::scoped_lock lock(mutex_);
  abandoned_ = true;
  DropUpTo(INT64_MAX);
  if (request_.plan().has_root()) caller_.cancellation->Cancel(Interrupted());
}

bool Operation::Interrupt() {
  const std::scoped_lock lock(mutex_);
  if (!ended_) caller_.cancellation->Cancel(Interrupted());
  return !ended_;
}

bool Operation::is_running() const {
  const std::scoped_lock lock(mutex_);
  return !ended_;
}

bool Operation::is_abandoned() const {
  const std::scoped_lock lock(mutex_);
  return abandoned_;
}

bool Operation::Expire() {
  if (caller_.cancellation->cancelled()) Interrupt();
  std::unique_lock lock(mutex_);
  if (abandoned_) return ended_;
  const bool idle = sending_ == 0 && SteadyClock::now() - last_followed_ > limits::kSparkReattach;
  lock.unlock();
  if (idle) Abandon();
  return false;
}

}  // namespace lakepipe::server::connect
