#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace lakepipe {

enum class ErrorCode {
  kSyntax,   // The text is not SQL that we can parse.
  kInvalid,  // It parses, but cannot be done as written.
  kNotFound,
  kAlreadyExists,
  kInUse,
  kUnsupported,
  kLimitExceeded,
  kBadValue,  // A value in the data: malformed JSON, a failed cast, an overflow.
  kDataLoss,  // Going on would skip or repeat records.
  kFenced,    // Another writer moved the position first.
  kKafkaUnavailable,
  kStorage,             // A commit that fails this way may still have landed.
  kOutOfMemory,         // Queries share the limit.
  kCatalogUnavailable,  // A commit that fails this way may still have landed.
  kRegistryUnavailable,
  kSchemaChanged,  // The target has just gained columns. Start again at once.
  kUnauthenticated,
  kForbidden,
  kCorrupt,
  kCancelled,
  kInternal,
};

// What a caller can do about an error.
enum class ErrorClass {
  kMistake,    // The statement is wrong, or names what is not there. Only another statement helps.
  kLimit,      // It is right, but asks for too much.
  kTransient,  // It may pass by itself.
  kFailure,    // Anything else.
};

// How much of a position in Kafka a kDataLoss has made worthless.
enum class Loss {
  kSomePartitions,  // The others can go on from their offsets.
  kWholePosition,
};

// The stable name that clients see, such as "not_found".
std::string_view CodeName(ErrorCode code);
// kInternal for a name that this release does not know.
ErrorCode CodeNamed(std::string_view name);

// Byte offsets into a statement's text.
struct Span {
  size_t begin = 0;
  size_t end = 0;
};

// The one exception type. Messages reach users and logs, so they never hold a secret.
class Error : public std::exception {
 public:
  template <typename... Args>
  Error(ErrorCode code, fmt::format_string<Args...> format, Args&&... args)
      : code_(code), message_(fmt::format(format, std::forward<Args>(args)...)) {}

  // The way out.
  template <typename... Args>
  Error&& Hint(fmt::format_string<Args...> format, Args&&... args) && {
    hint_ = fmt::format(format, std::forward<Args>(args)...);
    return std::move(*this);
  }
  Error&& At(Span span) && {
    span_ = span;
    return std::move(*this);
  }
  Error&& Losing(Loss loss) && {
    loss_ = loss;
    return std::move(*this);
  }
  void set_span(std::optional<Span> span) { span_ = span; }

  const char* what() const noexcept override { return message_.c_str(); }
  ErrorCode code() const { return code_; }
  ErrorClass error_class() const;
  bool is_mistake() const { return error_class() == ErrorClass::kMistake; }
  // The statement would be refused again, for a mistake or a limit.
  bool is_refusal() const { return is_mistake() || error_class() == ErrorClass::kLimit; }
  bool is_transient() const { return error_class() == ErrorClass::kTransient; }
  Loss loss() const { return loss_; }
  const std::string& message() const { return message_; }
  const std::string& hint() const { return hint_; }
  const std::optional<Span>& span() const { return span_; }
  // Message and hint as one line, for logs and status columns.
  std::string Describe() const;

 private:
  ErrorCode code_;
  std::string message_;
  std::string hint_;
  std::optional<Span> span_;
  Loss loss_ = Loss::kSomePartitions;
};

// The exception being handled, as an Error. Call it only inside a catch block.
Error CurrentError();

// Runs `work`, and points any Error that has no position yet at `span`.
template <typename Work>
decltype(auto) Located(Span span, Work&& work) {
  try {
    return work();
  } catch (Error& error) {
    if (!error.span()) error.set_span(span);
    throw;
  }
}

using enum ErrorCode;

}  // namespace lakepipe
