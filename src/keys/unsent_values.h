#pragma once

#include "keys/key_walk.h"

namespace lakepipe::keys {

// Finds the values that partial rows lack, in the rows that they replace, and writes the whole rows. After a
// change of key, that row is the one which the old key's delete removed. Not thread-safe.
class UnsentValues {
 public:
  // Stored values, by row and column, that have turned out to be NULL and so are not the missing ones.
  using Gaps = std::set<std::pair<Place, int>>;

  explicit UnsentValues(const Meeting& meeting, const Gaps& gaps = {});

  // By the partial row's index.
  bool AreFound(uint32_t partial) const;
  std::string WhyNotFound(uint32_t partial) const;
  // Whether a row has come from a key whose delete is still to be read.
  bool awaits_departure() const { return awaits_departure_; }

  struct Written {
    std::vector<iceberg::DataFile> files;
    std::map<int, iceberg::Positions> unwanted;  // Rows that are only there for `departures`.
    // For the rows whose new key is still to be read. Their files must stay, in the table or not.
    std::vector<DeletedKeys::Entry> departures;
    Gaps gaps;  // If there are any, the files are wrong.
  };
  // The values of all `partials` must have been found.
  Written Write(const std::vector<uint32_t>& partials, MemoryBudget& memory) const;

 private:
  struct Source {
    enum Kind { kNone, kFile, kPartial };
    Kind kind = kNone;
    Place place;  // In files_, or with the partial row's index as its file.
  };
  struct Link {
    Hash key;
    Origin origin;
    Source replaced;
    bool follows_letter = false;
    bool meets_gap = false;
    std::vector<std::optional<Source>> sources;  // For each of the unsent columns.
  };
  struct Departure {
    Hash new_key;
    Origin origin;
    Source row;
    bool has_arrived = false;
  };

  Source RowOf(const KeyFold& fold) const;
  void LinkKey(KeyWalk& walk, bool is_former);
  void LinkArrivals();
  Source Resolve(uint32_t partial, int column);
  std::shared_ptr<arrow::RecordBatch> Complete(std::span<const uint32_t> partials, Gaps& gaps) const;

  const Meeting& meeting_;
  const std::vector<PartialRow>& partials_;
  std::vector<iceberg::ScanFile> files_;  // The table's, the batch's, and those of remembered rows.
  uint32_t first_own_file_ = 0;
  std::vector<Link> links_;  // For each partial row.
  std::map<Hash, std::vector<Departure>> departures_;
  bool awaits_departure_ = false;
};

}  // namespace lakepipe::keys
