#pragma once

#include <cstdint>
#include <span>
#include <string>

// Parquet's hybrid of run lengths and bit packing, for levels and dictionary codes of up to 16 bits.
namespace lakepipe::iceberg {

void AppendHybrid(std::span<const uint16_t> values, int bit_width, std::string& out);

}  // namespace lakepipe::iceberg
