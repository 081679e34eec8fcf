#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "base/ids.h"

namespace lakepipe {

struct TemporaryDirectory {
  std::string path = testing::TempDir() + "lakepipe-test-" + NewUuid();

  TemporaryDirectory() { std::filesystem::create_directories(path); }
  ~TemporaryDirectory() { std::filesystem::remove_all(path); }
};

// The code of the Error that `work` throws, or "no error".
inline std::string_view CodeOf(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return CodeName(error.code());
  }
  return "no error";
}

// Waits for what other threads bring about. False if it has not come in a long time.
inline bool Eventually(const std::function<bool()>& condition) {
  for (const Deadline deadline(Millis(30'000)); !deadline.passed(); std::this_thread::sleep_for(Millis(5))) {
    if (condition()) return true;
  }
  return false;
}

}  // namespace lakepipe
