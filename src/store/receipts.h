#pragma once

#include <optional>

#include "db/database.h"

namespace lakepipe::store {

// What a client calls one request, whenever it sends it.
struct Identity {
  std::string user;
  std::string session_id;
  std::string operation_id;

  auto operator<=>(const Identity&) const = default;
};

struct Receipt {
  Identity identity;
  std::string id;
  std::string digest;   // Of the id and the statement, which may hold a secret.
  std::string note;     // What a pending change needs to find out whether it was made.
  std::string outcome;  // JSON. Empty while the change is pending.
  int64_t created_ms = 0;
};

// Kept for limits::kReceiptRetention. Thread-safe.
class Receipts {
 public:
  explicit Receipts(Database& state) : database_(state) {}

  std::optional<Receipt> Find(const Identity& identity);
  bool IsSettled(const std::string& id);
  void Put(const Receipt& receipt);

 private:
  Database& database_;
};

// Receipts made before this are forgotten.
int64_t OldestReceiptMillis();

}  // namespace lakepipe::store
