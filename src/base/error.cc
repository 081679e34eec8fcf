#include "base/error.h"

#include <algorithm>
#include <filesystem>

namespace lakepipe {
namespace {

struct Meaning {
  ErrorCode code;
  std::string_view name;
  ErrorClass error_class;
};

constexpr Meaning kInternalMeaning = {kInternal, "internal", ErrorClass::kFailure};
constexpr Meaning kMeanings[] = {
    {kSyntax, "syntax_error", ErrorClass::kMistake},
    {kInvalid, "invalid_statement", ErrorClass::kMistake},
    {kNotFound, "not_found", ErrorClass::kMistake},
    {kAlreadyExists, "already_exists", ErrorClass::kMistake},
    {kInUse, "in_use", ErrorClass::kMistake},
    {kUnsupported, "unsupported", ErrorClass::kMistake},
    {kLimitExceeded, "limit_exceeded", ErrorClass::kLimit},
    {kBadValue, "bad_value", ErrorClass::kFailure},
    {kDataLoss, "data_loss", ErrorClass::kFailure},
    {kFenced, "fenced", ErrorClass::kTransient},
    {kKafkaUnavailable, "kafka_unavailable", ErrorClass::kTransient},
    {kStorage, "storage_unavailable", ErrorClass::kTransient},
    {kOutOfMemory, "out_of_memory", ErrorClass::kTransient},
    {kCatalogUnavailable, "catalog_unavailable", ErrorClass::kTransient},
    {kRegistryUnavailable, "registry_unavailable", ErrorClass::kTransient},
    {kSchemaChanged, "schema_changed", ErrorClass::kFailure},
    {kUnauthenticated, "unauthenticated", ErrorClass::kFailure},
    {kForbidden, "forbidden", ErrorClass::kFailure},
    {kCorrupt, "corrupt", ErrorClass::kFailure},
    {kCancelled, "cancelled", ErrorClass::kFailure},
};

template <typename Key>
const Meaning& MeaningOf(Key key, Key Meaning::* field) {
  const auto* found = std::ranges::find(kMeanings, key, field);
  return found == std::end(kMeanings) ? kInternalMeaning : *found;
}

}  // namespace

std::string_view CodeName(ErrorCode code) { return MeaningOf(code, &Meaning::code).name; }

ErrorCode CodeNamed(std::string_view name) { return MeaningOf(name, &Meaning::name).code; }

ErrorClass Error::error_class() const { return MeaningOf(code_, &Meaning::code).error_class; }

std::string Error::Describe() const { return hint_.empty() ? message_ : message_ + ". " + hint_; }

Error CurrentError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::filesystem::filesystem_error& error) {
    return {kStorage, "{}", error.what()};
  } catch (const std::exception& error) {
    return {kInternal, "{}", error.what()};
  } catch (...) {
    return {kInternal, "unknown failure"};
  }
}

}  // namespace lakepipe
