#pragma once

#include <memory>
#include <string>

#include "base/json.h"

namespace httplib {
class Client;
}

namespace lakepipe::cli {

// One session with a server.
class Client {
 public:
  explicit Client(std::string url, const std::string& token = "", const std::string& ca_file = "");
  ~Client();

  // The server's answer: columns and rows, or an error. Throws if there is no answer.
  Json Execute(std::string_view sql);

 private:
  std::string url_;
  std::string session_id_;
  std::unique_ptr<httplib::Client> http_;
};

}  // namespace lakepipe::cli
