#include "iceberg/io/object_uri.h"

#include <algorithm>

namespace lakepipe::iceberg {
namespace {

struct Spelling {
  std::string_view prefix;
  std::string_view usual;
  ObjectUri::Store store;
};

constexpr Spelling kSpellings[] = {
    {"s3://", "s3", ObjectUri::kS3},         {"s3a://", "s3", ObjectUri::kS3},
    {"s3n://", "s3", ObjectUri::kS3},        {"abfss://", "abfss", ObjectUri::kAzure},
    {"abfs://", "abfss", ObjectUri::kAzure}, {"wasbs://", "abfss", ObjectUri::kAzure},
    {"wasb://", "abfss", ObjectUri::kAzure}, {"gs://", "gs", ObjectUri::kGcs},
    {"gcs://", "gs", ObjectUri::kGcs},
};

const Spelling* SpellingOf(std::string_view uri) {
  const auto* found =
      std::ranges::find_if(kSpellings, [&](const Spelling& one) { return uri.starts_with(one.prefix); });
  return found == std::end(kSpellings) ? nullptr : found;
}

}  // namespace

std::optional<ObjectUri> ObjectUri::Parse(std::string_view uri) {
  const Spelling* spelling = SpellingOf(uri);
  if (spelling == nullptr) return std::nullopt;
  const std::string_view root = uri.substr(0, uri.find('/', spelling->prefix.size()));
  const std::string_view authority = root.substr(spelling->prefix.size());
  const size_t at = spelling->store == kAzure ? authority.find('@') : std::string_view::npos;
  return ObjectUri{.store = spelling->store,
                   .root = std::string(root),
                   .bucket = std::string(authority.substr(0, at)),
                   .host = std::string(at == std::string_view::npos ? "" : authority.substr(at + 1)),
                   .key = std::string(uri.substr(std::min(root.size() + 1, uri.size())))};
}

bool IsRemote(std::string_view uri) { return SpellingOf(uri) != nullptr; }

std::string_view UsualScheme(std::string_view uri) {
  const Spelling* spelling = SpellingOf(uri);
  return spelling == nullptr ? "" : spelling->usual;
}

}  // namespace lakepipe::iceberg
