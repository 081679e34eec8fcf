#include "store/directory/data_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "base/log.h"

namespace lakepipe::store {

namespace fs = std::filesystem;

DataDirectory::DataDirectory(const std::string& directory) {
  if (fs::absolute(directory).string().find_first_of("?#") != std::string::npos) {
    throw Error(kInvalid, "the data directory's path has a ? or #, at which Iceberg readers would cut it")
        .Hint("Choose another");
  }
  std::error_code error;
  fs::create_directories(directory, error);
  if (error) throw Error(kStorage, "cannot create the data directory {}: {}", directory, error.message());
  path_ = fs::canonical(directory);
  // Definitions hold passwords. A volume that somebody else owns cannot be changed, and is still usable.
  fs::permissions(path_, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove, error);
  if (error) LogWarning(fmt::format("cannot make the data directory {} private: {}", path_, error.message()));
  descriptor_ = open((path_ + "/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (descriptor_ < 0)
    throw Error(kStorage, "cannot write in the data directory {}: {}", path_,
                std::generic_category().message(errno));
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return;
  close(descriptor_);
  throw Error(kInUse, "the data directory {} is in use by another lakepipe server", path_)
      .Hint("Stop that one, or pass another --data-dir");
}

DataDirectory::~DataDirectory() { close(descriptor_); }

}  // namespace lakepipe::store
