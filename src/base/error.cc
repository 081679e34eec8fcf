#include "base/error.h"

#include <filesystem>

namespace lakepipe {

std::string_view CodeName(ErrorCode code) {
  switch (code) {
    case kSyntax: return "syntax_error";
    case kInvalid: return "invalid_statement";
    case kNotFound: return "not_found";
    case kAlreadyExists: return "already_exists";
    case kInUse: return "in_use";
    case kUnsupported: return "unsupported";
    case kLimitExceeded: return "limit_exceeded";
    case kBadValue: return "bad_value";
    case kDataLoss: return "data_loss";
    case kFenced: return "fenced";
    case kKafkaUnavailable: return "kafka_unavailable";
    case kStorage: return "storage_unavailable";
    case kOutOfMemory: return "out_of_memory";
    case kCatalogUnavailable: return "catalog_unavailable";
    case kRegistryUnavailable: return "registry_unavailable";
    case kSchemaChanged: return "schema_changed";
    case kUnauthenticated: return "unauthenticated";
    case kForbidden: return "forbidden";
    case kCorrupt: return "corrupt";
    case kCancelled: return "cancelled";
    case kInternal: break;
  }
  return "internal";
}

ErrorCode CodeNamed(std::string_view name) {
  auto code = ErrorCode{};
  while (code != kInternal && CodeName(code) != name)
    code = static_cast<ErrorCode>(std::to_underlying(code) + 1);
  return code;
}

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
