#pragma once

#include "base/text.h"
#include "statements/core/settings.h"

// Whole copies of a server or a cluster. One that fails removes what it has written.
namespace lakepipe::backup {

struct Copied {
  int64_t definitions = 0;
  int64_t tables = 0;
  Strings rest_catalogs;  // And sinks that bring their own. Their tables are not copied.
};

// Copies the state of a server or a cluster, which may be running, and every table of its built-in catalog,
// as of one moment. `target` is a new folder or prefix in an object store.
Copied BackUp(const statements::ServiceSettings& server, const std::string& target);

// Makes a new data directory, or fills a new database, with tables of its own. `source` is a backup, or a
// stopped server's data directory in any place. It is left as it is.
Copied Restore(const std::string& source, const statements::ServiceSettings& server);

}  // namespace lakepipe::backup
