// DuckDB's C interface. Nothing outside `query` may include it.

#pragma once

// conda-forge ships DuckDB's library without its header, so this declares the calls that we make.
// Engine checks at start that the library is the version they were declared for.
#if __has_include(<duckdb.h>)
#include <duckdb.h>
#else

#include <cstdint>

struct ArrowArray;
struct ArrowSchema;

extern "C" {

using idx_t = uint64_t;
enum duckdb_state { DuckDBSuccess, DuckDBError };
enum duckdb_type {
  DUCKDB_TYPE_BOOLEAN = 1,
  DUCKDB_TYPE_TINYINT = 2,
  DUCKDB_TYPE_SMALLINT = 3,
  DUCKDB_TYPE_INTEGER = 4,
  DUCKDB_TYPE_BIGINT = 5,
  DUCKDB_TYPE_FLOAT = 10,
  DUCKDB_TYPE_DOUBLE = 11,
  DUCKDB_TYPE_TIMESTAMP = 12,
  DUCKDB_TYPE_DATE = 13,
  DUCKDB_TYPE_VARCHAR = 17,
  DUCKDB_TYPE_BLOB = 18,
};

struct duckdb_result {
  uint64_t opaque[6];
};
struct duckdb_string_t {
  uint64_t opaque[2];
};
struct duckdb_list_entry {
  uint64_t offset;
  uint64_t length;
};

using duckdb_arrow_converted_schema = struct DuckDbConvertedSchema*;
using duckdb_arrow_options = struct DuckDbArrowOptions*;
using duckdb_bind_info = struct DuckDbBindInfo*;
using duckdb_config = struct DuckDbConfig*;
using duckdb_connection = struct DuckDbConnection*;
using duckdb_data_chunk = struct DuckDbDataChunk*;
using duckdb_database = struct DuckDbDatabase*;
using duckdb_error_data = struct DuckDbErrorData*;
using duckdb_function_info = struct DuckDbFunctionInfo*;
using duckdb_init_info = struct DuckDbInitInfo*;
using duckdb_logical_type = struct DuckDbLogicalType*;
using duckdb_prepared_statement = struct DuckDbPreparedStatement*;
using duckdb_scalar_function = struct DuckDbScalarFunction*;
using duckdb_selection_vector = struct DuckDbSelectionVector*;
using duckdb_table_function = struct DuckDbTableFunction*;
using duckdb_value = struct DuckDbValue*;
using duckdb_vector = struct DuckDbVector*;
using duckdb_delete_callback_t = void (*)(void*);

const char* duckdb_library_version();
void duckdb_free(void*);
duckdb_state duckdb_create_config(duckdb_config*);
duckdb_state duckdb_set_config(duckdb_config, const char* name, const char* value);
void duckdb_destroy_config(duckdb_config*);
duckdb_state duckdb_open_ext(const char* path, duckdb_database*, duckdb_config, char** error);
void duckdb_close(duckdb_database*);
duckdb_state duckdb_connect(duckdb_database, duckdb_connection*);
void duckdb_disconnect(duckdb_connection*);
void duckdb_interrupt(duckdb_connection);

duckdb_state duckdb_query(duckdb_connection, const char* sql, duckdb_result*);
duckdb_state duckdb_prepare(duckdb_connection, const char* sql, duckdb_prepared_statement*);
const char* duckdb_prepare_error(duckdb_prepared_statement);
void duckdb_destroy_prepare(duckdb_prepared_statement*);
duckdb_state duckdb_execute_prepared_streaming(duckdb_prepared_statement, duckdb_result*);
duckdb_data_chunk duckdb_fetch_chunk(duckdb_result);
const char* duckdb_result_error(duckdb_result*);
void duckdb_destroy_result(duckdb_result*);
const char* duckdb_error_data_message(duckdb_error_data);
void duckdb_destroy_error_data(duckdb_error_data*);
int64_t duckdb_get_int64(duckdb_value);
void duckdb_destroy_value(duckdb_value*);

duckdb_logical_type duckdb_create_logical_type(duckdb_type);
duckdb_logical_type duckdb_create_decimal_type(uint8_t precision, uint8_t scale);
duckdb_logical_type duckdb_create_list_type(duckdb_logical_type);
duckdb_logical_type duckdb_create_map_type(duckdb_logical_type key, duckdb_logical_type value);
duckdb_logical_type duckdb_create_struct_type(duckdb_logical_type*, const char** names, idx_t count);
void duckdb_destroy_logical_type(duckdb_logical_type*);

idx_t duckdb_data_chunk_get_size(duckdb_data_chunk);
void duckdb_data_chunk_set_size(duckdb_data_chunk, idx_t);
idx_t duckdb_data_chunk_get_column_count(duckdb_data_chunk);
duckdb_vector duckdb_data_chunk_get_vector(duckdb_data_chunk, idx_t column);
void duckdb_destroy_data_chunk(duckdb_data_chunk*);
void* duckdb_vector_get_data(duckdb_vector);
uint64_t* duckdb_vector_get_validity(duckdb_vector);
void duckdb_vector_ensure_validity_writable(duckdb_vector);
void duckdb_vector_reference_vector(duckdb_vector to, duckdb_vector from);
duckdb_selection_vector duckdb_create_selection_vector(idx_t size);
uint32_t* duckdb_selection_vector_get_data_ptr(duckdb_selection_vector);
void duckdb_destroy_selection_vector(duckdb_selection_vector);
void duckdb_unsafe_vector_assign_string_element_len(duckdb_vector, idx_t row, const char*, idx_t size);
uint32_t duckdb_string_t_length(duckdb_string_t);
const char* duckdb_string_t_data(duckdb_string_t*);
duckdb_vector duckdb_list_vector_get_child(duckdb_vector);
idx_t duckdb_list_vector_get_size(duckdb_vector);
duckdb_state duckdb_list_vector_set_size(duckdb_vector, idx_t);
duckdb_state duckdb_list_vector_reserve(duckdb_vector, idx_t);

void duckdb_connection_get_arrow_options(duckdb_connection, duckdb_arrow_options*);
void duckdb_destroy_arrow_options(duckdb_arrow_options*);
duckdb_error_data duckdb_data_chunk_to_arrow(duckdb_arrow_options, duckdb_data_chunk, ArrowArray*);
duckdb_error_data duckdb_schema_from_arrow(duckdb_connection, ArrowSchema*, duckdb_arrow_converted_schema*);
duckdb_error_data duckdb_data_chunk_from_arrow(duckdb_connection, ArrowArray*, duckdb_arrow_converted_schema,
                                               duckdb_data_chunk*);
void duckdb_destroy_arrow_converted_schema(duckdb_arrow_converted_schema*);

duckdb_scalar_function duckdb_create_scalar_function();
void duckdb_scalar_function_set_name(duckdb_scalar_function, const char*);
void duckdb_scalar_function_add_parameter(duckdb_scalar_function, duckdb_logical_type);
void duckdb_scalar_function_set_return_type(duckdb_scalar_function, duckdb_logical_type);
void duckdb_scalar_function_set_volatile(duckdb_scalar_function);
void duckdb_scalar_function_set_extra_info(duckdb_scalar_function, void*, duckdb_delete_callback_t);
void duckdb_scalar_function_set_function(duckdb_scalar_function,
                                         void (*)(duckdb_function_info, duckdb_data_chunk, duckdb_vector));
duckdb_state duckdb_register_scalar_function(duckdb_connection, duckdb_scalar_function);
void duckdb_destroy_scalar_function(duckdb_scalar_function*);
void* duckdb_scalar_function_get_extra_info(duckdb_function_info);
void duckdb_scalar_function_set_error(duckdb_function_info, const char*);

duckdb_table_function duckdb_create_table_function();
void duckdb_table_function_set_name(duckdb_table_function, const char*);
void duckdb_table_function_add_parameter(duckdb_table_function, duckdb_logical_type);
void duckdb_table_function_supports_projection_pushdown(duckdb_table_function, bool);
void duckdb_table_function_set_bind(duckdb_table_function, void (*)(duckdb_bind_info));
void duckdb_table_function_set_init(duckdb_table_function, void (*)(duckdb_init_info));
void duckdb_table_function_set_function(duckdb_table_function,
                                        void (*)(duckdb_function_info, duckdb_data_chunk));
duckdb_state duckdb_register_table_function(duckdb_connection, duckdb_table_function);
void duckdb_destroy_table_function(duckdb_table_function*);
duckdb_value duckdb_bind_get_parameter(duckdb_bind_info, idx_t);
void duckdb_bind_add_result_column(duckdb_bind_info, const char* name, duckdb_logical_type);
void duckdb_bind_set_bind_data(duckdb_bind_info, void*, duckdb_delete_callback_t);
void duckdb_bind_set_cardinality(duckdb_bind_info, idx_t, bool exact);
void* duckdb_init_get_bind_data(duckdb_init_info);
idx_t duckdb_init_get_column_count(duckdb_init_info);
idx_t duckdb_init_get_column_index(duckdb_init_info, idx_t);
void duckdb_init_set_init_data(duckdb_init_info, void*, duckdb_delete_callback_t);
void* duckdb_function_get_init_data(duckdb_function_info);
void duckdb_function_set_error(duckdb_function_info, const char*);
}

#endif

// What the C interface's handles point to. Its duckdb_slice_vector cannot tell the size of a dictionary,
// without which a GROUP BY hashes every row instead of every value.
namespace duckdb {
struct SelectionVector;
class Vector {
 public:
  void Dictionary(idx_t dictionary_size, const SelectionVector& selection, idx_t count);
};

// Where all of its vectors and tables get their memory. We define these.
struct PrivateAllocatorData;
class Allocator {
 public:
  static uint8_t* DefaultAllocate(PrivateAllocatorData* data, idx_t size);
  static uint8_t* DefaultReallocate(PrivateAllocatorData* data, uint8_t* memory, idx_t old_size, idx_t size);
  static void DefaultFree(PrivateAllocatorData* data, uint8_t* memory, idx_t size);
};
}  // namespace duckdb
