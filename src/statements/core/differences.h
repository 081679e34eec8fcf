#pragma once

#include <functional>

#include "sql/statement.h"
#include "statements/core/invocation.h"
#include "store/objects.h"

// CREATE ... IF NOT EXISTS changes nothing, so it says when what exists is not what it describes.
namespace lakepipe::statements {

// Names the parts that differ. Their values may be secrets, and stay out.
class Differences {
 public:
  Differences& Compare(const std::string& part, bool is_same);
  Differences& Compare(const store::Options& existing, const store::Options& wanted);
  // Does nothing without IF NOT EXISTS.
  void Warn(Invocation& call, std::string_view kind, const sql::Create& statement) const;

 private:
  Strings parts_;
};

// Apart from spacing, comments and the letter case of words.
bool IsSameSql(std::string_view left, std::string_view right);
// Apart from their comments.
bool AreSameColumns(const std::vector<sql::ColumnDefinition>& existing,
                    const std::vector<sql::ColumnDefinition>& wanted);
bool AreSameEntries(const std::vector<sql::PartitionEntry>& existing,
                    const std::vector<sql::PartitionEntry>& wanted);
// What `is_same` says, without its warnings. A statement that is wrong does not describe what exists, and an
// outage proves nothing.
bool Holds(Invocation& call, const std::function<bool()>& is_same);
// Whether the name is taken by a `kind`. If by another, that is the difference, and it warns.
bool IsTakenBy(Invocation& call, std::string_view kind, const sql::Create& statement);

}  // namespace lakepipe::statements
