#pragma once

#include "iceberg/spec/data_file.h"
#include "iceberg/spec/name_mapping.h"

namespace lakepipe::iceberg {

// Turns one file's columns into the table's present ones. A field is found by its id or, if the file gives it
// none, by the table's name mapping. One that the file lacks has its identity partition's value, or else its
// initial default.
class Projection {
 public:
  // `names` and `spec` may be null.
  Projection(const DataFile& file, Schema wanted, std::shared_ptr<const NameMapping> names,
             const PartitionSpec* spec, bool keeps_dictionaries);

  // Whether a column at the file's top level is needed. `id` is negative if it has none.
  bool Needs(int id, const std::string& name) const;
  std::shared_ptr<arrow::RecordBatch> Apply(const arrow::RecordBatch& batch) const;

 private:
  using ArrayPointer = std::shared_ptr<arrow::Array>;
  using TypePointer = std::shared_ptr<arrow::DataType>;

  int IdOf(int id, const std::string& name, const NameMapping* parent) const;
  arrow::ArrayDataVector Members(const arrow::FieldVector& stored, const arrow::ArrayDataVector& arrays,
                                 const NameMapping* names, const std::vector<Field>& wanted,
                                 const arrow::FieldVector& types, int64_t length) const;
  ArrayPointer Conform(ArrayPointer array, const NameMapping* names, const Field& field,
                       const TypePointer& type) const;
  ArrayPointer Absent(const Field& field, const TypePointer& type, int64_t length) const;
  bool HasPartitionValue(const Field& field) const;

  std::string path_;
  bool keeps_dictionaries_;
  Schema wanted_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<const NameMapping> names_;
  std::map<int, Datum> partition_values_;  // By the source's id, without NULLs.
};

// `value` is not NULL.
std::shared_ptr<arrow::Array> Repeated(const Datum& value, const Field& field, int64_t length);

}  // namespace lakepipe::iceberg
