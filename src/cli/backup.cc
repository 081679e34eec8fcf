#include "backup/backup.h"

#include <iostream>

#include "base/error.h"
#include "base/secrets/sealing.h"
#include "base/secrets/secrets.h"
#include "cli/cli.h"
#include "db/database.h"
#include "iceberg/stores/storage.h"
#include "store/database_place.h"
#include "store/directory/directory_place.h"
#include "store/directory/state_stores.h"

namespace lakepipe::cli {
namespace {

statements::ServiceSettings Prepare(const ServeOptions& options) {
  SetSecretsFolder(options.secrets_folder);
  SetStateKeys(options.state_key);
  statements::ServiceSettings settings{.data_directory = options.data_directory,
                                       .warehouse = options.warehouse,
                                       .s3 = S3Settings(options),
                                       .state = std::string(Trim(options.state))};
  iceberg::CheckStorageSettings(settings.s3);
  if (!settings.state.empty()) DescribePostgres(settings.state);
  return settings;
}

std::string PlaceOf(const statements::ServiceSettings& server) {
  return server.state.empty() ? server.data_directory : DescribePostgres(server.state);
}

void Report(const backup::Copied& copied, std::string_view place, std::string_view about_others) {
  std::cout << fmt::format("{} definitions and {} tables, with receipts and history, are now in {}.\n",
                           copied.definitions, copied.tables, place);
  if (copied.rest_catalogs.empty()) return;
  std::cerr << fmt::format("warning: the tables of {} are in REST catalogs, and {}\n",
                           Excerpt(Join(copied.rest_catalogs), 2000), about_others);
}

}  // namespace

int BackUp(const ServeOptions& options, const std::string& target) {
  Report(backup::BackUp(Prepare(options), target), target, "are not in the backup");
  return 0;
}

int Restore(const std::string& source, const ServeOptions& options) {
  const statements::ServiceSettings settings = Prepare(options);
  const backup::Copied copied = backup::Restore(source, settings);
  Report(copied, PlaceOf(settings), "the restored flows will load the same ones as the original's");
  return 0;
}

int Adopt(const ServeOptions& options) {
  const statements::ServiceSettings settings = Prepare(options);
  if (settings.state.empty()) {
    store::AdoptPlace(settings.data_directory);
  } else {
    store::AdoptDatabase(store::StateStores::Open(settings.state).state());
  }
  std::cout << fmt::format("{} can be served where it is now.\n", PlaceOf(settings));
  return 0;
}

}  // namespace lakepipe::cli
