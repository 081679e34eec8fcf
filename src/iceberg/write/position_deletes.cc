#include "iceberg/write/position_deletes.h"

#include <arrow/api.h>
#include <parquet/arrow/writer.h>

#include "base/arrow/status.h"
#include "iceberg/io/lease.h"
#include "iceberg/read/projection.h"
#include "iceberg/spec/metadata_columns.h"

namespace lakepipe::iceberg {

DataFile WritePositionDeletes(FileIo& io, const std::string& path,
                              const std::map<std::string, Positions>& positions) {
  constexpr int64_t kPositionsPerWrite = 8192;
  DataFile file{.path = path, .lease = LeaseFile(path), .content = DataFile::kPositionDeletes};
  const auto schema = ToArrow(Schema{0, {kDeletedPathField, kDeletedPositionField}});
  const auto sink = io.Create(path);
  const auto properties = parquet::WriterProperties::Builder()
                              .compression(arrow::Compression::ZSTD)
                              ->disable_dictionary(kDeletedPositionField.name)
                              ->build();
  const auto writer =
      Unwrap(parquet::arrow::FileWriter::Open(*schema, arrow::system_memory_pool(), sink, properties));
  for (const auto& [data_file, deleted] : positions) {
    file.records += deleted.size();
    for (int64_t first = 0, left = deleted.size(); left > 0; first += kPositionsPerWrite) {
      const std::vector<int64_t> some = deleted.Within(first, first + kPositionsPerWrite);
      if (some.empty()) continue;
      left -= std::ssize(some);
      const auto numbers = std::make_shared<arrow::Int64Array>(some.size(), arrow::Buffer::Wrap(some));
      Check(writer->WriteRecordBatch(*arrow::RecordBatch::Make(
          schema, numbers->length(), {Repeated(data_file, kDeletedPathField, numbers->length()), numbers})));
    }
  }
  Check(writer->Close());
  file.bytes = Unwrap(sink->Tell());
  Check(sink->Close());
  if (positions.empty()) return file;
  // Some readers look only at the bounds, and others only at the reference.
  file.columns[kDeletedPathField.id] = {.lower_bound = positions.begin()->first,
                                        .upper_bound = positions.rbegin()->first};
  if (positions.size() == 1) file.referenced_data_file = positions.begin()->first;
  return file;
}

}  // namespace lakepipe::iceberg
