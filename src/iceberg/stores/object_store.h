#pragma once

#include <arrow/filesystem/type_fwd.h>
#include <arrow/io/type_fwd.h>

#include "iceberg/io/object_uri.h"
#include "iceberg/stores/store_settings.h"

// Private to this folder: the little in which S3, Azure and GCS differ. All of it may throw whatever its
// library does, with URLs that hold secrets, so it is only called through Attempt().
namespace lakepipe::iceberg {

// One file on its way up. If it goes before Finish() has succeeded, it leaves no file.
class Upload {
 public:
  virtual ~Upload() = default;

  virtual void Add(std::string_view part) = 0;
  // For most files this is the only call.
  virtual void Finish(std::string_view last_part) = 0;
};

struct ListedObject {
  std::string key;
  int64_t modified_ms = 0;
  bool is_folder = false;  // One that stays when its files have gone.
};

// One bucket or container. Thread-safe.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  // Null if there is no such file.
  virtual std::shared_ptr<arrow::io::RandomAccessFile> Open(const ObjectUri& file) = 0;
  // Gives the number of bytes that it has read.
  virtual int64_t Read(arrow::io::RandomAccessFile& file, int64_t position, int64_t bytes, void* out);
  // It asks no server yet, and must not outlive the store.
  virtual std::unique_ptr<Upload> StartUpload(const ObjectUri& file) = 0;
  // All below a folder, whose key has no slash at its end.
  virtual std::vector<ListedObject> List(const ObjectUri& folder) = 0;
  // A file that is not there is no failure.
  virtual void Delete(const ObjectUri& file) = 0;
  // False if the files have to be deleted one by one.
  virtual bool DeleteFolder(const ObjectUri&) { return false; }
};

// These ask no server. The checks throw kInvalid, and pass over a value that is still secret('name').
std::unique_ptr<ObjectStore> NewS3Store(const ObjectUri& root, std::shared_ptr<StoreSettings> settings);
std::unique_ptr<ObjectStore> NewAzureStore(const ObjectUri& root, std::shared_ptr<StoreSettings> settings);
std::unique_ptr<ObjectStore> NewGcsStore(std::shared_ptr<StoreSettings> settings);
void CheckS3Settings(const Properties& settings);
void CheckAzureSettings(const Properties& settings);
void CheckGcsSettings(const Properties& settings);

// Runs a request. Its failure becomes kStorage, without any URL's query. Only a wrong setting stays kInvalid.
void Attempt(std::string_view verb, const ObjectUri& object, const std::function<void()>& request);

// For a store that leaves these to Arrow.
std::shared_ptr<arrow::io::RandomAccessFile> OpenWith(arrow::fs::FileSystem& files, const ObjectUri& file);
std::vector<ListedObject> ListWith(arrow::fs::FileSystem& files, const ObjectUri& folder);
bool SaysMissing(const arrow::Status& status);

// A library's client, which is made again when what it was made from has changed. Thread-safe.
template <typename Recipe, typename Client>
class CachedClient {
 public:
  std::shared_ptr<Client> For(const Recipe& recipe, const std::function<std::shared_ptr<Client>()>& make) {
    const std::scoped_lock lock(mutex_);
    if (!client_ || recipe_ != recipe) {
      client_ = make();
      recipe_ = recipe;
    }
    return client_;
  }

 private:
  std::mutex mutex_;
  Recipe recipe_;
  std::shared_ptr<Client> client_;
};

}  // namespace lakepipe::iceberg
