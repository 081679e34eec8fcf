#pragma once

#include "base/secrets/sealing.h"
#include "iceberg/spec/metadata.h"
#include "iceberg/spec/table.h"
#include "statements/core/request.h"
#include "store/receipts.h"

namespace lakepipe::statements {

// Makes one request's change happen once, however often it is sent. It does nothing for a request without
// an operation id.
//
// A definition is changed in the same transaction as the receipt. A catalog cannot join that transaction, so
// there a pending receipt comes first, the change carries its id, and a retry looks for that id.
class Receipt {
 public:
  // Waits for a duplicate that is running, on whichever node.
  Receipt(Database& state, store::Receipts& receipts, const Request& request);
  Receipt(const Receipt&) = delete;
  Receipt& operator=(const Receipt&) = delete;

  // Throws if the identity was used for another statement.
  void RequireSameStatement() const;
  // The answer, if the change has been made.
  std::optional<Result> outcome() const;

  // Runs `change` and stores `result`, in one transaction.
  void Seal(const std::function<void()>& change, const Result& result);
  // Stores the final answer, and gives it the id of what was sealed.
  void Finish(Result& result);

  // What an earlier attempt noted just before it changed a catalog. Empty if none came that far.
  const std::string& earlier_note() const { return earlier_note_; }
  void Begin(const std::string& note = "begun");
  // Adds the receipt's id and the answer to the properties that a commit sets. `head` is what it replaces.
  void AddTo(const iceberg::Table* head, iceberg::Properties& properties, const Result& result);
  // The answer that an earlier attempt left in the table.
  std::optional<Result> FindIn(const iceberg::Table& table) const;

 private:
  bool active() const { return !receipt_.identity.operation_id.empty(); }

  Database& state_;
  store::Receipts& receipts_;
  std::string_view statement_;
  Database::Lock identity_lock_;
  std::unique_lock<Database::Lock> held_;
  store::Receipt receipt_;
  std::string earlier_note_;
};

}  // namespace lakepipe::statements
