#include <array>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/ids.h"
#include "flow/position/lineage.h"
#include "flow/position/position_commit.h"
#include "support/support.h"

namespace lakepipe::flow {
namespace {

TEST(Position, LoadedRangesAreJoinedWhereTheyTouch) {
  Position position;
  position.progress.offsets = {{0, 30}, {1, 4}, {2, 9}};
  position.coverage.starts = {{0, 10}, {2, 9}};
  position.coverage.earlier = {{0, 0, 5}, {0, 8, 12}};
  position.coverage.ahead = {{1, 4, 6}};
  std::vector<std::array<int64_t, 3>> ranges;
  for (const Segment& one : position.Loaded()) ranges.push_back({one.partition, one.begin, one.end});
  EXPECT_EQ(ranges, (std::vector<std::array<int64_t, 3>>{{0, 0, 5}, {0, 8, 30}, {1, 0, 6}}));
}

TEST(LetterState, CommitsThatWereRolledBackStayOut) {
  using iceberg::SequenceNumber;
  LetterState state;
  state.AddCommit("a", SequenceNumber{3});
  state.AddCommit("a", SequenceNumber{5});
  state.Seal();
  state.AddCommit("a", SequenceNumber{9});
  EXPECT_TRUE(state.HasCommit("a", SequenceNumber{5}) && state.HasCommit("a", SequenceNumber{9}));
  EXPECT_FALSE(state.HasCommit("a", SequenceNumber{7}) || state.HasCommit("b", SequenceNumber{5}));
}

static_assert(!std::is_convertible_v<Epoch, int64_t> && !std::is_convertible_v<int64_t, Claim> &&
              !std::is_convertible_v<iceberg::SequenceNumber, Claim> &&
              !std::is_convertible_v<kafka::LeaderEpoch, Epoch>);

// A table with a start and three batches, which end at the offsets 10, 20 and 30, and what other engines do
// to it.
class History {
 public:
  History() {
    table_ = CommitPositions(table_, Action::kStart, {}, [](PositionChange& change) {
               change.Replace(kKey, {});
             }).table;
    for (const int64_t end : {10, 20, 30}) {
      const std::vector<iceberg::DataFile> files = {{fmt::format("file:///rows-{}", end), 10, 1}};
      table_ = CommitPositions(table_, Action::kLoad, files, [&](PositionChange& change) {
                 change.Continue(kKey).Advance(Epoch{1}, {{0, end - 10, end}});
                 AddOffsets(change.annotations().summary, {{0, end - 10, end}});
               }).table;
      ours_[end] = *table_.metadata->CurrentSnapshot();
    }
  }

  // As after a rollback to the batch that ends there.
  History& CommitOnTopOf(int64_t end) { return CommitForeign(ours_.at(end).id, ours_.at(end).manifest_list); }
  History& DeleteAllRows() { return CommitForeign(ours_.at(30).id, EmptyList()); }
  History& ReplaceTable() { return CommitForeign(std::nullopt, EmptyList()); }
  History& CherryPick(int64_t end) {
    const iceberg::Snapshot head = *table_.metadata->CurrentSnapshot();
    return CommitForeign(head.id, head.manifest_list,
                         {{"source-snapshot-id", std::to_string(ours_.at(end).id)}});
  }

  History& RollBackTo(int64_t end) {
    Json document = Json::parse(table_.metadata->Serialize());
    document["current-snapshot-id"] = document["refs"]["main"]["snapshot-id"] = ours_.at(end).id;
    table_.metadata =
        std::make_shared<const iceberg::TableMetadata>(iceberg::TableMetadata::FromJson(document));
    return *this;
  }

  History& ExpireAllButTheHead() {
    iceberg::TableUpdate update;
    for (const iceberg::Snapshot* snapshot : table_.metadata->snapshots()) {
      if (snapshot->id != table_.metadata->CurrentSnapshot()->id)
        update.removed_snapshots.push_back(snapshot->id);
    }
    table_ = catalog_->Commit(table_, update).value();
    return *this;
  }

  History& DeleteOldMetadata() {
    for (const std::string& file : table_.metadata->PreviousFiles()) table_.io->Discard(file);
    return *this;
  }

  std::string Read() const try {
    const Position position = RequirePosition(table_, kKey);
    const std::string ahead =
        position.coverage.ahead.empty() ? "" : " and " + FormatSegments(position.coverage.ahead);
    return fmt::format("{}{}{}{}", position.OffsetOf(0), ahead,
                       position.lineage.rolled_back ? ", rolled back" : "",
                       position.lineage.is_inferred ? ", inferred" : "");
  } catch (const Error& error) {
    if (error.code() != kDataLoss || error.loss() != Loss::kWholePosition) throw;
    return IsUnproven(table_, kKey) ? "unproven" : "lost";
  }

 private:
  static constexpr const char* kKey = "key";

  std::string EmptyList() {
    iceberg::Snapshot snapshot{.manifest_list = table_.metadata->metadata_location() + "/empty.avro"};
    iceberg::WriteManifestList(*table_.io, snapshot, {}, {}, {});
    return snapshot.manifest_list;
  }

  History& CommitForeign(std::optional<int64_t> parent, const std::string& manifest_list,
                         iceberg::Properties summary = {}) {
    summary["operation"] = "overwrite";
    const iceberg::Snapshot snapshot{
        NewPositiveId(), parent,        Next(table_.metadata->last_sequence_number()),
        NowMillis(),     manifest_list, summary};
    table_ = catalog_->Commit(table_, {.snapshot = snapshot}).value();
    return *this;
  }

  TemporaryDirectory directory_;
  std::unique_ptr<iceberg::Catalog> catalog_ =
      iceberg::NewSqlCatalog("test", ":memory:", "file://" + directory_.path, iceberg::NewLocalFileIo());
  iceberg::Table table_ =
      catalog_->CreateTable({"s", "t"}, {.schema = iceberg::Schema{0, {{1, "a"}}}, .last_column_id = 1});
  std::map<int64_t, iceberg::Snapshot> ours_;
};

TEST(Lineage, ThePositionIsThatOfTheRowsThatTheTableHas) {
  const std::tuple<const char*, std::string, const char*> cases[] = {
      {"untouched", History().Read(), "30"},
      {"another engine commits", History().CommitOnTopOf(30).Read(), "30"},
      {"rows are deleted on purpose", History().DeleteAllRows().Read(), "30"},
      {"rollback", History().RollBackTo(10).Read(), "10, rolled back"},
      {"rollback, then a commit", History().CommitOnTopOf(20).Read(), "20, rolled back"},
      {"the next batch is picked again", History().CommitOnTopOf(10).CherryPick(20).Read(),
       "20, rolled back"},
      {"a later batch is picked again", History().CommitOnTopOf(10).CherryPick(30).Read(),
       R"(10 and {"0":[20,30]}, rolled back)"},
      {"expiry that keeps our last commit", History().ExpireAllButTheHead().Read(), "30"},
      {"expiry of all our commits", History().CommitOnTopOf(30).ExpireAllButTheHead().Read(), "30, inferred"},
      {"a rollback that expiry hides", History().CommitOnTopOf(10).ExpireAllButTheHead().Read(),
       "10, rolled back, inferred"},
      {"only the last file is left as proof",
       History().CommitOnTopOf(30).ExpireAllButTheHead().DeleteOldMetadata().Read(), "30, inferred"},
      {"no proof is left", History().CommitOnTopOf(10).ExpireAllButTheHead().DeleteOldMetadata().Read(),
       "unproven"},
      {"replacement", History().ReplaceTable().Read(), "lost"},
      {"a replacement that expiry hides", History().ReplaceTable().ExpireAllButTheHead().Read(), "lost"},
  };
  for (const auto& [what, found, expected] : cases) EXPECT_EQ(found, expected) << what;
}

}  // namespace
}  // namespace lakepipe::flow
