#pragma once

#include <string>

namespace lakepipe::store {

// Holds a data directory against other servers, until the process ends however it does.
class DataDirectory {
 public:
  // Its presence says that the state has gone to PostgreSQL.
  static constexpr const char* kMovedFile = "/moved";

  explicit DataDirectory(const std::string& directory);
  DataDirectory(const DataDirectory&) = delete;
  DataDirectory& operator=(const DataDirectory&) = delete;
  ~DataDirectory();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  int descriptor_ = -1;
};

}  // namespace lakepipe::store
