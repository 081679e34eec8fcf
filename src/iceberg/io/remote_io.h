#pragma once

#include "iceberg/io/file_io.h"

namespace lakepipe::iceberg {

// An upload holds at most one part in memory. R2 wants all parts but the last to have one size.
inline constexpr int64_t kUploadPartBytes = int64_t{10} << 20;

// A FileIo that also reaches object stores. It can say how a request for one of their files ended.
class RemoteIo : public FileIo {
 public:
  // Without a listing, which not every account may ask for.
  virtual bool Has(const std::string& uri) = 0;
  // Returns once there is no such file.
  virtual void Remove(const std::string& uri) = 0;
  // Whether the catalog cleans up itself, and has told its clients to delete nothing.
  virtual bool IsKeptByCatalog() = 0;
};

bool IsKeptByCatalog(FileIo& io);
// Removes as many as it can, and then throws kStorage if any is left.
void RemoveAll(FileIo& io, const std::vector<std::string>& uris);

}  // namespace lakepipe::iceberg
