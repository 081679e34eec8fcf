#pragma once

#include <optional>

#include "flow/position/position.h"

// Finds the position that belongs to a table's present rows, whatever other engines have done to its history.
namespace lakepipe::flow {

// Nothing if the table never had it. Throws kDataLoss if it had, but its history no longer shows whether
// the rows are still there.
std::optional<Position> ReadPosition(const iceberg::Table& table, const std::string& key);
// Throws kDataLoss if there is none.
Position RequirePosition(const iceberg::Table& table, const std::string& key);
// Whether ReadPosition() fails for lack of any record, rather than because one shows that rows were undone.
bool IsUnproven(const iceberg::Table& table, const std::string& key);

}  // namespace lakepipe::flow
