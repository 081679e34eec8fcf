#include "planning/core/warehouse.h"

#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/io/file_io.h"

namespace lakepipe::planning {

std::string CheckedWarehouse(std::string_view text) {
  text = Trim(text);
  while (text.size() > 1 && text.ends_with('/')) text.remove_suffix(1);
  if (text.starts_with("file://")) text.remove_prefix(7);
  const bool s3 = iceberg::IsS3(text);
  if (text.empty() || text.find_first_of("?#@") != std::string_view::npos || (!s3 && text.contains(':')))
    throw Error(kInvalid, "a warehouse is s3://bucket/prefix or a folder, without ?, # or @");
  return s3 ? "s3" + std::string(text.substr(text.find(':')))
            : "file://" + std::filesystem::weakly_canonical(std::filesystem::absolute(text)).string();
}

}  // namespace lakepipe::planning
