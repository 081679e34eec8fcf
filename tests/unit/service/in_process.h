#pragma once

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "statements/service.h"
#include "support/support.h"

namespace lakepipe {

// A whole server without its sockets, and one session with it.
class InProcess {
 public:
  InProcess() { Restart(); }

  void Restart() {
    service_.reset();
    service_.emplace(statements::ServiceSettings{directory_.path, int64_t{1} << 30});
  }

  statements::Service& service() { return *service_; }

  Json Rows(const std::string& sql, const std::string& session = "test") {
    const statements::Result result = service_->Execute({.sql = sql, .session_id = session, .user = "admin"});
    return result.rows ? result.rows->Parse() : Json::array();
  }

 private:
  TemporaryDirectory directory_;
  std::optional<statements::Service> service_;
};

// The tests run in the project's top folder.
inline Strings FilesIn(const std::string& folder, const std::string& extension) {
  Strings paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == extension) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

inline Strings LinesOf(const std::string& path) {
  Strings lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

inline std::string NameOfFile(const testing::TestParamInfo<std::string>& path) {
  std::string name = std::filesystem::path(path.param).stem();
  std::ranges::replace_if(name, [](char c) { return !IsLetter(c) && !IsDigit(c); }, '_');
  return name;
}

}  // namespace lakepipe
