#pragma once

#include "iceberg/spec/upserts.h"
#include "keys/index/hash.h"

// A table's key, and what decides between two rows that share it.
namespace lakepipe::keys {

inline constexpr std::string_view kRulePrefix = "lakepipe.upsert.";
inline constexpr const char* kSequenceProperty = "lakepipe.upsert.sequence-by";
inline constexpr const char* kKeepProperty = "lakepipe.upsert.keep";
inline constexpr const char* kWithinProperty = "lakepipe.upsert.within";

// The keys of some rows. A stamp is a row's sequence value as bytes that sort as it does, and all zero for
// NULL.
struct RowKeys {
  std::vector<Hash> hashes;
  size_t stamp_bytes = 0;
  std::string stamps;

  std::string_view stamp(size_t row) const {
    return std::string_view(stamps).substr(row * stamp_bytes, stamp_bytes);
  }
};

inline bool IsNullStamp(std::string_view stamp) { return stamp.find_first_not_of('\0') == stamp.npos; }

struct TableKey {
  std::vector<iceberg::Field> fields;  // In the order of their ids.
  std::optional<iceberg::Field> sequence;
  bool keeps_first = false;
  int64_t within_ms = 0;

  // The key's, and the sequence.
  iceberg::Schema Columns() const;
  size_t stamp_bytes() const;
  bool goes_by_arrival() const { return !sequence && !keeps_first; }
  // `rows` have Columns() among theirs, under their field ids.
  RowKeys Read(const arrow::RecordBatch& rows) const;
  // Whether each part of the row's key is a word of `text`, as 7 is of user-7 and of {"id":7}.
  bool IsSpeltIn(std::string_view text, const arrow::RecordBatch& rows, int64_t row) const;
  // Whether it stands for 0, which a database may send in place of a value that it does not know.
  bool IsZero(std::string_view stamp) const;
  // Why rows cannot be ordered by their sequence value, by their index.
  std::map<int64_t, std::string> FindUnordered(const arrow::RecordBatch& rows,
                                               const std::function<bool(int64_t)>& may_be_null) const;

  // Equal for keys that give the same hashes and stamps.
  std::string Signature() const;
};

// Nothing unless the table is keyed. Throws kInvalid for a key or a rule that cannot work.
std::optional<TableKey> KeyOf(const iceberg::Schema& schema, const iceberg::Properties& properties);
inline std::optional<TableKey> KeyOf(const iceberg::TableMetadata& table) {
  return KeyOf(table.schema(), table.properties());
}
// Whether rows that were written for the one table would be treated alike in the other.
bool HaveSameKey(const iceberg::TableMetadata& one, const iceberg::TableMetadata& other);

}  // namespace lakepipe::keys
