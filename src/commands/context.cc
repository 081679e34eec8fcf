#include "commands/context.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>

#include "base/log.h"
#include "commands/upkeep.h"
#include "kafka/fetch_budget.h"

namespace lakepipe::commands {
namespace {

namespace fs = std::filesystem;

// Of the memory limit. The rest is for results, and copies in passing.
constexpr int64_t kQueryDivisor = 3;
constexpr int64_t kWriterDivisor = 4;
constexpr int64_t kFetchDivisor = 8;
constexpr int64_t kBytesPerWorker = int64_t{16} << 20;

std::string EmptySpillDirectory(const std::string& data_directory) {
  std::string path = data_directory + "/spill";
  fs::remove_all(path);
  return path;
}

}  // namespace

DirectoryLock::DirectoryLock(const std::string& directory) {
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

DirectoryLock::~DirectoryLock() { close(descriptor_); }

Context::Context(const ServiceSettings& settings)
    : directory(settings.data_directory),
      state(directory.path() + "/state.db"),
      jobs(directory.path() + "/jobs.db"),
      engine(settings.memory_limit / kQueryDivisor, EmptySpillDirectory(directory.path())),
      memory(settings.memory_limit / kWriterDivisor),
      catalogs(settings, directory.path(), definitions,
               [this](const iceberg::Table& table) { maintenance.Notice(table); }),
      maintenance(memory, jobs, MaintenanceHooks(*this)),
      dead_letters(catalogs.built_in()),
      seats(static_cast<int>(std::min<int64_t>(settings.memory_limit / kBytesPerWorker, INT32_MAX / 2))),
      services{engine, memory, dead_letters, jobs, seats},
      pipes(*this),
      pipelines(*this) {
  kafka::SetFetchBudget(settings.memory_limit / kFetchDivisor);
}

}  // namespace lakepipe::commands
