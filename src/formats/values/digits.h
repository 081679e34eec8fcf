#pragma once

#include <optional>
#include <string>
#include <string_view>

// Numbers and times whose text has more digits than a machine type may hold.
namespace lakepipe::formats {

inline constexpr size_t kDecimalBytes = 1024;

// Whether the number in `text` can be told from the FLOAT or DOUBLE nearest to it only by printing more
// digits than it has. So 0.1 keeps its digits, and 9007199254740993 does not.
bool KeepsDigits(std::string_view text, float nearest);
bool KeepsDigits(std::string_view text, double nearest);

// Whether a timestamp's fraction goes on after its microseconds.
bool HasNanoseconds(std::string_view timestamp);

// From an unscaled value in big-endian two's complement. Nothing if it has more than kDecimalBytes.
std::optional<std::string> DecimalText(std::string_view big_endian, int scale);

}  // namespace lakepipe::formats
