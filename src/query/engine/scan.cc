#include <arrow/array/array_nested.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>

#include <algorithm>

#include "base/arrow/status.h"
#include "base/cancellation.h"
#include "base/text.h"
#include "query/engine/execution.h"
#include "query/types.h"

// lp_scan(i) hands a Source's Arrow arrays to DuckDB, which reads them in place.
namespace lakepipe::query {
namespace {

using ConvertedSchema = Owned<duckdb_arrow_converted_schema, duckdb_destroy_arrow_converted_schema>;

// A query that needs no column, such as count(*), still asks for the first. So the first costs nothing.
constexpr idx_t kPlaceholderColumns = 1;

struct Binding {
  Source* source;
  std::vector<Type> types;
  std::map<int, ConvertedSchema> schemas;

  duckdb_arrow_converted_schema SchemaOf(int column) {
    if (!schemas.contains(column)) {
      ArrowSchema exported;
      lakepipe::Check(
          arrow::ExportSchema(*arrow::schema({arrow::field("value", ArrowType(types[column]))}), &exported));
      duckdb_error_data error =
          duckdb_schema_from_arrow(CurrentExecution().connection, &exported, schemas[column].address());
      exported.release(&exported);
      Check(error);
    }
    return schemas[column].get();
  }
};

// A dictionary's values in DuckDB's form, and then a NULL.
struct ConvertedDictionary {
  std::shared_ptr<arrow::ArrayData> source;
  DataChunk values;
};

struct Scan {
  Binding* binding;
  std::vector<int> columns;
  std::vector<idx_t> outputs;
  Cursor cursor;
  std::map<int, ConvertedDictionary> dictionaries;  // The last of each column.
};

template <typename T>
void Delete(void* object) {
  delete static_cast<T*>(object);
}

void Bind(duckdb_bind_info info) {
  const Owned<duckdb_value, duckdb_destroy_value> index(duckdb_bind_get_parameter(info, 0));
  Source& source = *(*CurrentExecution().sources)[duckdb_get_int64(index.get())];
  auto* binding = new Binding{&source, source.types()};
  duckdb_bind_set_bind_data(info, binding, Delete<Binding>);
  duckdb_bind_set_cardinality(info, source.EstimateRows(), false);
  duckdb_bind_add_result_column(info, "placeholder", ToLogicalType(Type::kTinyInt).get());
  for (size_t i = 0; i < binding->types.size(); ++i) {
    duckdb_bind_add_result_column(info, fmt::format("c{}", i).c_str(),
                                  ToLogicalType(binding->types[i]).get());
  }
}

void Start(duckdb_init_info info) {
  auto* scan = new Scan{static_cast<Binding*>(duckdb_init_get_bind_data(info))};
  duckdb_init_set_init_data(info, scan, Delete<Scan>);
  for (idx_t output = 0; output < duckdb_init_get_column_count(info); ++output) {
    const idx_t column = duckdb_init_get_column_index(info, output) - kPlaceholderColumns;
    if (column >= scan->binding->types.size()) continue;
    scan->columns.push_back(static_cast<int>(column));
    scan->outputs.push_back(output);
  }
}

DataChunk Convert(Binding& binding, int column, const std::shared_ptr<arrow::Array>& values) {
  duckdb_arrow_converted_schema schema = binding.SchemaOf(column);
  ArrowArray exported;
  lakepipe::Check(arrow::ExportArray(
      arrow::StructArray(arrow::struct_({{"value", values->type()}}), values->length(), {values}),
      &exported));
  DataChunk converted;
  Check(duckdb_data_chunk_from_arrow(CurrentExecution().connection, &exported, schema, converted.address()));
  return converted;
}

void ReferToDictionary(Scan& scan, int column, const arrow::ArrayData& codes, duckdb_vector vector) {
  const auto last = scan.dictionaries.find(column);
  if (last == scan.dictionaries.end() || last->second.source != codes.dictionary) {
    const auto null = Unwrap(arrow::MakeArrayOfNull(codes.dictionary->type, 1));
    const auto values = Unwrap(arrow::Concatenate({arrow::MakeArray(codes.dictionary), null}));
    scan.dictionaries.erase(column);
    scan.dictionaries.emplace(column,
                              ConvertedDictionary{codes.dictionary, Convert(*scan.binding, column, values)});
  }
  const auto null_code = static_cast<uint32_t>(codes.dictionary->length);
  const std::unique_ptr<std::remove_pointer_t<duckdb_selection_vector>,
                        decltype(&duckdb_destroy_selection_vector)>
      selection(duckdb_create_selection_vector(codes.length), duckdb_destroy_selection_vector);
  uint32_t* selected = duckdb_selection_vector_get_data_ptr(selection.get());
  std::copy_n(codes.GetValues<uint32_t>(1), codes.length, selected);
  for (int64_t row = 0, end = codes.GetNullCount() > 0 ? codes.length : 0; row < end; ++row) {
    if (codes.IsNull(row)) selected[row] = null_code;
  }
  duckdb_vector_reference_vector(vector,
                                 duckdb_data_chunk_get_vector(scan.dictionaries.at(column).values.get(), 0));
  reinterpret_cast<duckdb::Vector*>(vector)->Dictionary(
      null_code + 1, *reinterpret_cast<duckdb::SelectionVector*>(selection.get()), codes.length);
}

void Produce(duckdb_function_info info, duckdb_data_chunk output) try {
  Scan& scan = *static_cast<Scan*>(duckdb_function_get_init_data(info));
  const CallbackScope callback;
  Cancellation::Check();
  if (!scan.cursor) scan.cursor = scan.binding->source->Open(scan.columns);
  const std::optional<Chunk> chunk = scan.cursor();
  if (!chunk) return duckdb_data_chunk_set_size(output, 0);
  // One at a time, because of several converted together only the first would keep the memory alive.
  for (size_t i = 0; i < scan.columns.size(); ++i) {
    const auto& column = chunk->columns[i];
    duckdb_vector vector = duckdb_data_chunk_get_vector(output, scan.outputs[i]);
    // Half of a flow's columns say that a field has no problem.
    if (column->null_count() == chunk->rows && column->num_fields() == 0) {
      duckdb_vector_ensure_validity_writable(vector);
      std::fill_n(duckdb_vector_get_validity(vector), (chunk->rows + 63) / 64, 0);
    } else if (column->type_id() == arrow::Type::DICTIONARY) {
      ReferToDictionary(scan, scan.columns[i], *column->data(), vector);
    } else {
      const DataChunk converted = Convert(*scan.binding, scan.columns[i], column);
      duckdb_vector_reference_vector(vector, duckdb_data_chunk_get_vector(converted.get(), 0));
    }
  }
  duckdb_data_chunk_set_size(output, chunk->rows);
} catch (...) {
  if (!CurrentExecution().failure) CurrentExecution().failure = std::current_exception();
  duckdb_function_set_error(info, "the source failed");
}

}  // namespace

LogicalType ToLogicalType(const Type& type) {
  if (type.kind == Type::kDecimal) return LogicalType(duckdb_create_decimal_type(type.precision, type.scale));
  if (!type.is_nested()) {
    static const std::map<std::string, duckdb_type> kIds = {
        {"BOOLEAN", DUCKDB_TYPE_BOOLEAN},    {"TINYINT", DUCKDB_TYPE_TINYINT},
        {"SMALLINT", DUCKDB_TYPE_SMALLINT},  {"INTEGER", DUCKDB_TYPE_INTEGER},
        {"BIGINT", DUCKDB_TYPE_BIGINT},      {"FLOAT", DUCKDB_TYPE_FLOAT},
        {"DOUBLE", DUCKDB_TYPE_DOUBLE},      {"VARCHAR", DUCKDB_TYPE_VARCHAR},
        {"BLOB", DUCKDB_TYPE_BLOB},          {"DATE", DUCKDB_TYPE_DATE},
        {"TIMESTAMP", DUCKDB_TYPE_TIMESTAMP}};
    return LogicalType(duckdb_create_logical_type(kIds.at(DuckType(type))));
  }
  std::vector<LogicalType> owners;
  std::vector<duckdb_logical_type> children;
  Strings names(type.children.size());
  std::vector<const char*> name_pointers;
  for (size_t i = 0; i < type.children.size(); ++i) {
    children.push_back(owners.emplace_back(ToLogicalType(type.children[i])).get());
    name_pointers.push_back((names[i] = fmt::format("f{}", i)).c_str());
  }
  if (type.kind == Type::kArray) return LogicalType(duckdb_create_list_type(children[0]));
  if (type.kind == Type::kMap) return LogicalType(duckdb_create_map_type(children[0], children[1]));
  return LogicalType(duckdb_create_struct_type(children.data(), name_pointers.data(), children.size()));
}

void RegisterScan(duckdb_connection connection) {
  const Owned<duckdb_table_function, duckdb_destroy_table_function> owner(duckdb_create_table_function());
  duckdb_table_function function = owner.get();
  duckdb_table_function_set_name(function, "lp_scan");
  duckdb_table_function_add_parameter(function, ToLogicalType(Type::kBigInt).get());
  duckdb_table_function_supports_projection_pushdown(function, true);
  duckdb_table_function_set_bind(function, Bind);
  duckdb_table_function_set_init(function, Start);
  duckdb_table_function_set_function(function, Produce);
  if (duckdb_register_table_function(connection, function) != DuckDBSuccess)
    throw Error(kInternal, "cannot register lp_scan");
}

}  // namespace lakepipe::query
