#include <cstring>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/limits.h"
#include "query/engine/execution.h"
#include "query/native/native.h"
#include "query/working_memory.h"

namespace lakepipe::query {
namespace {

duckdb_vector AsVector(void* output) { return static_cast<duckdb_vector>(output); }

void RequireValueSize(size_t bytes) {
  if (bytes > limits::kValueBytes)
    throw Error(kBadValue, "a value exceeds {} MiB", limits::kValueBytes / limits::kMiB);
}

uint64_t* WritableValidity(duckdb_vector vector) {
  duckdb_vector_ensure_validity_writable(vector);
  return duckdb_vector_get_validity(vector);
}

void SetValid(uint64_t* validity, size_t row, bool valid) {
  const uint64_t bit = uint64_t{1} << (row % 64);
  validity[row / 64] = valid ? validity[row / 64] | bit : validity[row / 64] & ~bit;
}

}  // namespace

struct NativeRunner {
  static void Run(duckdb_function_info info, duckdb_data_chunk input, duckdb_vector output) try {
    const auto& function = *static_cast<const NativeFunction*>(duckdb_scalar_function_get_extra_info(info));
    NativeCall call;
    std::vector<const uint64_t*> validities;
    for (idx_t column = 0; column < duckdb_data_chunk_get_column_count(input); ++column) {
      duckdb_vector vector = duckdb_data_chunk_get_vector(input, column);
      call.arguments_.at(column) = duckdb_vector_get_data(vector);
      if (const uint64_t* validity = duckdb_vector_get_validity(vector)) validities.push_back(validity);
    }
    call.on_error_ = static_cast<const int32_t*>(call.arguments_[function.parameters.size()]);
    call.output_ = output;
    call.output_data_ = duckdb_vector_get_data(output);
    call.output_width_ = function.result.kind == Type::kBoolean   ? 1
                         : function.result.kind == Type::kDecimal ? 16
                                                                  : 8;
    uint64_t* output_validity = WritableValidity(output);
    Execution& execution = CurrentExecution();
    for (const idx_t rows = duckdb_data_chunk_get_size(input); call.row_ < rows; ++call.row_) {
      if (execution.is_interrupted) Cancellation::Check();
      uint64_t present = 1;
      for (const uint64_t* validity : validities) present &= validity[call.row_ / 64] >> (call.row_ % 64);
      call.returned_ = false;
      if (present != 0) RunRow(function, call);
      SetValid(output_validity, call.row_, call.returned_);
    }
    ReleaseScratch(execution);
  } catch (const Error& error) {
    duckdb_scalar_function_set_error(info, error.Describe().c_str());
  } catch (...) {
    // DuckDB had no room for a result. As text, that would come back as a fault of the value.
    const Error error = CurrentError();
    Execution& execution = CurrentExecution();
    if (execution.planning == Execution::kDone && !execution.failure)
      execution.failure =
          error.message().contains("Out of Memory") ? PoolShortage(execution) : std::current_exception();
    duckdb_scalar_function_set_error(info, error.what());
  }

  static void RunRow(const NativeFunction& function, NativeCall& call) {
    try {
      function.run(call);
    } catch (const Error& error) {
      // Neither of these is the value's fault.
      Cancellation::Check();
      if (error.code() == kOutOfMemory) throw;
      call.Fail(error.Describe());
    }
  }
};

void RequireRoomForValue(size_t bytes) {
  RequireValueSize(bytes);
  RequireMemory(bytes);
}

std::string_view NativeCall::Text(size_t argument) const {
  auto* text = const_cast<duckdb_string_t*>(static_cast<const duckdb_string_t*>(arguments_[argument]) + row_);
  return {duckdb_string_t_data(text), duckdb_string_t_length(*text)};
}

const TimeZone& NativeCall::Zone(size_t argument) const {
  constexpr size_t kZonesKept = 64;
  thread_local std::map<std::string, TimeZone, std::less<>> zones;
  const std::string_view name = Text(argument);
  if (const auto known = zones.find(name); known != zones.end()) return known->second;
  if (zones.size() == kZonesKept) zones.clear();
  return zones.emplace(name, TimeZone::Named(name)).first->second;
}

void NativeCall::ReturnInteger(Int128 value) {
  std::memcpy(static_cast<char*>(output_data_) + row_ * output_width_, &value, output_width_);
  returned_ = true;
}

void NativeCall::ReturnDouble(double value) {
  static_cast<double*>(output_data_)[row_] = value;
  returned_ = true;
}

void NativeCall::ReturnText(std::string_view text) {
  RequireValueSize(text.size());
  duckdb_unsafe_vector_assign_string_element_len(AsVector(output_), row_, text.empty() ? "" : text.data(),
                                                 text.size());
  returned_ = true;
}

void NativeCall::ReturnList(const std::vector<std::string_view>& items) {
  duckdb_vector list = AsVector(output_);
  idx_t size = duckdb_list_vector_get_size(list);
  static_cast<duckdb_list_entry*>(output_data_)[row_] = {size, items.size()};
  duckdb_list_vector_reserve(list, size + items.size());
  duckdb_vector elements = duckdb_list_vector_get_child(list);
  uint64_t* validity = WritableValidity(elements);
  for (const std::string_view item : items) {
    if (item.data() != nullptr)
      duckdb_unsafe_vector_assign_string_element_len(elements, size, item.data(), item.size());
    SetValid(validity, size++, item.data() != nullptr);
  }
  duckdb_list_vector_set_size(list, size);
  returned_ = true;
}

void NativeCall::Fail(const std::string& reason) const {
  if (!wants_reason()) return;
  Rejections* rejections = CurrentExecution().rejections;
  if (on_error_[row_] == kThrowOnError || rejections == nullptr) throw Error(kBadValue, "{}", reason);
  rejections->try_emplace(on_error_[row_], reason);
}

int64_t QueryStartMicros() { return CurrentExecution().start_micros; }

void RegisterNativeFunctions(duckdb_connection connection) {
  NativeFunctions functions;
  for (const auto add : {AddCastNatives, AddJsonNatives, AddTextNatives, AddRegexNatives, AddDateNatives,
                         AddMathNatives, AddHashNatives, AddNumberFormatNatives}) {
    add(functions);
  }
  for (NativeFunction& function : functions) {
    const Owned<duckdb_scalar_function, duckdb_destroy_scalar_function> owner(
        duckdb_create_scalar_function());
    duckdb_scalar_function handle = owner.get();
    const std::string name = "lp_" + function.name;
    duckdb_scalar_function_set_name(handle, name.c_str());
    for (const Type& type : function.parameters)
      duckdb_scalar_function_add_parameter(handle, ToLogicalType(type).get());
    duckdb_scalar_function_add_parameter(handle, ToLogicalType(Type::kInt).get());
    duckdb_scalar_function_set_return_type(handle, ToLogicalType(function.result).get());
    if (function.is_volatile) duckdb_scalar_function_set_volatile(handle);
    duckdb_scalar_function_set_function(handle, NativeRunner::Run);
    duckdb_scalar_function_set_extra_info(handle, new NativeFunction(std::move(function)),
                                          [](void* stored) { delete static_cast<NativeFunction*>(stored); });
    if (duckdb_register_scalar_function(connection, handle) != DuckDBSuccess)
      throw Error(kInternal, "cannot register {}", name);
  }
}

}  // namespace lakepipe::query
