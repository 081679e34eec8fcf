#pragma once

#include <condition_variable>
#include <thread>

#include "base/cancellation.h"
#include "statements/core/context.h"

namespace lakepipe::statements {

// Has every mirror look for new topics, on a thread of its own. Each node of a cluster does.
class MirrorWatch {
 public:
  explicit MirrorWatch(Context& context) : context_(context), thread_(&MirrorWatch::Work, this) {}
  MirrorWatch(const MirrorWatch&) = delete;
  MirrorWatch& operator=(const MirrorWatch&) = delete;
  ~MirrorWatch() { Close(); }

  void Close();

 private:
  void Work();

  Context& context_;
  Cancellation cancellation_;
  std::mutex mutex_;
  std::condition_variable closing_;
  std::thread thread_;
};

}  // namespace lakepipe::statements
