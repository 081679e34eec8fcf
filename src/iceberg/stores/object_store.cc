#include "iceberg/stores/object_store.h"

#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/io_util.h>

#include "base/arrow/status.h"
#include "base/clock.h"

namespace lakepipe::iceberg {
namespace {

constexpr size_t kLongestReason = 600;

// Azure's signatures and Google's upload sessions are there.
std::string WithoutQueries(std::string text) {
  for (size_t at = text.find('?'); at != std::string::npos; at = text.find('?', at))
    text.erase(at, text.find_first_of(" '\"\r\n", at) - at);
  return text;
}

}  // namespace

int64_t ObjectStore::Read(arrow::io::RandomAccessFile& file, int64_t position, int64_t bytes, void* out) {
  return Unwrap(file.ReadAt(position, bytes, out));
}

void Attempt(std::string_view verb, const ObjectUri& object, const std::function<void()>& request) try {
  request();
} catch (...) {
  const Error error = CurrentError();
  if (error.code() == kInvalid) throw;
  // Arrow takes a store's "slow down" for a limit, and some of its outages for a fault of the caller's.
  std::string reason = Join(SplitList(WithoutQueries(error.message()), '\n'), " ");
  // Google's library goes on to list its own retry settings.
  reason.resize(std::min(reason.size(), reason.find(" error_info={")));
  throw Error(kStorage, "cannot {} {}: {}", verb, object.ToString(), Excerpt(reason, kLongestReason));
}

bool SaysMissing(const arrow::Status& status) { return arrow::internal::ErrnoFromStatus(status) == ENOENT; }

std::shared_ptr<arrow::io::RandomAccessFile> OpenWith(arrow::fs::FileSystem& files, const ObjectUri& file) {
  auto opened = files.OpenInputFile(file.path());
  return SaysMissing(opened.status()) ? nullptr : Unwrap(std::move(opened));
}

std::vector<ListedObject> ListWith(arrow::fs::FileSystem& files, const ObjectUri& folder) {
  arrow::fs::FileSelector selector;
  selector.base_dir = folder.path();
  selector.recursive = selector.allow_not_found = true;
  std::vector<ListedObject> objects;
  for (const arrow::fs::FileInfo& info : Unwrap(files.GetFileInfo(selector))) {
    if (!info.IsFile()) continue;
    objects.push_back({info.path().substr(folder.bucket.size() + 1),
                       std::chrono::floor<Millis>(info.mtime().time_since_epoch()).count()});
  }
  return objects;
}

}  // namespace lakepipe::iceberg
