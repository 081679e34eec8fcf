#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>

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

}  // namespace lakepipe
