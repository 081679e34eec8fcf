#pragma once

#include "iceberg/stores/object_store.h"

// Private to this folder: an object as one of Arrow's streams. Their failures are IOErrors.
namespace lakepipe::iceberg {

// It outlasts the credentials that it was opened with. Throws kStorage, also if there is no such file.
std::shared_ptr<arrow::io::RandomAccessFile> OpenObject(std::shared_ptr<ObjectStore> store,
                                                        std::shared_ptr<StoreSettings> settings,
                                                        const ObjectUri& file);
// It asks the store nothing until it has a whole part, or is closed.
std::shared_ptr<arrow::io::OutputStream> CreateObject(std::shared_ptr<ObjectStore> store,
                                                      const ObjectUri& file);

}  // namespace lakepipe::iceberg
