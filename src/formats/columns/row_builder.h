#pragma once

#include "formats/columns/column_builder.h"
#include "formats/message_decoder.h"

namespace lakepipe::formats {

// Why a value does not fit its column. Functions that can fail return false and fill this in, since an
// exception for each bad record would slow the good ones down.
struct Problem {
  std::string what;
  std::string path;

  bool Set(std::string text) {
    what = std::move(text);
    path.clear();
    return false;
  }
  // Notes, on the way out, a step that leads to the value.
  bool In(std::string_view field);
  bool At(int64_t index);
};

// The used columns of a format, as one struct to which a decoder adds each message. Not thread-safe.
class RowBuilder {
 public:
  RowBuilder(const MessageFormat& format, const std::vector<int>& wanted);

  ColumnBuilder& root() { return root_; }
  Problem& problem() { return problem_; }
  // For the message being added.
  void NoteUnfamiliar() {
    if (const auto row = static_cast<int32_t>(root_.rows()); unfamiliar_.empty() || unfamiliar_.back() != row)
      unfamiliar_.push_back(row);
  }

  // For the message just added.
  void NoteStray(std::string reason) { strays_[static_cast<int32_t>(root_.rows() - 1)] = std::move(reason); }

  // Calls `add` for each message. Where it returns false, whatever it added is taken back.
  template <typename Add>
  DecodedRows Build(std::span<const Message> messages, const Add& add) {
    root_.Truncate(0);
    problems_.clear();
    unfamiliar_.clear();
    strays_.clear();
    for (int32_t row = 0; const Message& message : messages) {
      if (!message.bytes) [[unlikely]] {
        root_.AddNull();
      } else if (!add(message) || !HasRequired()) [[unlikely]] {
        Reject(row);
      }
      ++row;
    }
    return Finish();
  }

 private:
  bool HasRequired();
  void Reject(int32_t row);
  DecodedRows Finish();

  size_t column_count_;
  bool as_struct_;
  std::vector<int> used_;
  std::vector<size_t> required_;  // Among the used.
  ColumnBuilder root_;
  Problem problem_;
  std::map<int32_t, std::string> problems_;
  std::vector<int32_t> unfamiliar_;
  std::map<int32_t, std::string> strays_;
};

// For a message whose top-level fields are these, and none of them one of the columns.
std::string ExplainStray(const std::vector<std::string>& fields, const ValueType& columns);

}  // namespace lakepipe::formats
