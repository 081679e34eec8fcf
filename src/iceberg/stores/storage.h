#pragma once

#include "iceberg/io/file_io.h"
#include "iceberg/stores/store_settings.h"

// Files on local disk, S3, Azure and GCS, told apart by their URIs.
namespace lakepipe::iceberg {

// Iceberg's names for the settings. Some of Azure's may also be followed by an account or its host.
const Strings& StorageSettingNames();
bool IsStorageSetting(std::string_view name);
// Throws kInvalid. It asks no server.
void CheckStorageSettings(const Properties& settings);

std::shared_ptr<FileIo> NewFileIo(const Properties& settings);
std::shared_ptr<FileIo> NewFileIo(std::shared_ptr<StoreSettings> settings);

}  // namespace lakepipe::iceberg
