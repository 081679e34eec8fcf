#pragma once

#include <arrow/io/type_fwd.h>

#include <memory>
#include <string>

namespace lakepipe::iceberg {

// Where a table's files live, by URI. Thread-safe. Failures are kStorage.
class FileIo {
 public:
  virtual ~FileIo() = default;

  virtual std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& uri) = 0;
  // The file is durable once Close() has succeeded, and not before.
  virtual std::shared_ptr<arrow::io::OutputStream> Create(const std::string& uri) = 0;
  // Removes a file or a folder, as far as it can. What stays behind is harmless.
  virtual void Discard(const std::string& uri) noexcept = 0;

  std::string Read(const std::string& uri);
  void Write(const std::string& uri, std::string_view bytes);
};

// For "file:" URIs.
std::unique_ptr<FileIo> NewLocalFileIo();

}  // namespace lakepipe::iceberg
