#pragma once

#include <string_view>
#include <vector>

// What users bring from Flink, Spark and Snowflake that we lack.
namespace lakepipe::sql {

enum class Foreign { kPhrase, kType, kFunction, kOption };

// Words and symbols in lower case, with one space between them.
std::vector<std::string_view> ForeignPhrases();

// If it is known, throws an error that says whose it is and what to write instead.
void RefuseForeign(Foreign kind, std::string_view spelling);

}  // namespace lakepipe::sql
