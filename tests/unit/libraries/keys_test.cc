#include <filesystem>
#include <fstream>
#include <random>

#include "keys/index/run_sorter.h"
#include "keys/key_fold.h"
#include "support/support.h"

namespace lakepipe::keys {
namespace {

struct Numbered {
  Hash hash;
  int64_t number = 0;
};

Numbered EntryAt(const char* bytes) {
  Numbered entry;
  std::memcpy(&entry, bytes, sizeof entry);
  return entry;
}

// Many share their upper half, which is all that a block's label has.
std::vector<Numbered> RandomEntries(int64_t count) {
  std::mt19937_64 random(count);
  std::vector<Numbered> entries;
  for (int64_t number = 0; number < count; ++number)
    entries.push_back({{number % 3 == 0 ? uint64_t{1} << 63 : random(), 1 + random() % 50}, number});
  return entries;
}

RunPointer KeptRun(std::vector<Numbered> entries, const std::string& folder) {
  std::ranges::stable_sort(entries, {}, &Numbered::hash);
  RunWriter writer(sizeof(Numbered), {folder, 0, true});
  for (const Numbered& entry : entries) writer.Add(reinterpret_cast<const char*>(&entry));
  return writer.Finish();
}

TEST(RunSorter, SortsBeyondItsMemoryAndKeepsTheOrderOfEqualKeys) {
  const TemporaryDirectory folder;
  std::vector<Numbered> entries = RandomEntries(50'000);
  RunSorter sorter(sizeof(Numbered), {folder.path, 64 << 10});
  for (const Numbered& entry : entries) sorter.Add(entry);
  const std::vector<RunPointer> runs = sorter.Finish();
  EXPECT_GT(runs.size(), 1U);

  std::ranges::stable_sort(entries, {}, &Numbered::hash);
  MergingCursor cursor(runs);
  for (const Numbered& entry : entries) {
    ASSERT_FALSE(cursor.done());
    ASSERT_EQ(EntryAt(cursor.entry()).number, entry.number);
    cursor.Next();
  }
  EXPECT_TRUE(cursor.done());
  EXPECT_TRUE(std::filesystem::is_empty(folder.path));
}

TEST(RunCursor, SeeksWhatABinarySearchFinds) {
  const TemporaryDirectory folder;
  std::vector<Numbered> entries = RandomEntries(20'000);
  const RunPointer run = Run::Open(folder.path, KeptRun(entries, folder.path)->label(), sizeof(Numbered));
  std::ranges::stable_sort(entries, {}, &Numbered::hash);
  for (const int64_t count : {1, 7, 300, 20'000, 90'000}) {
    std::vector<Numbered> wanted = RandomEntries(count);
    std::ranges::sort(wanted, {}, &Numbered::hash);
    RunCursor cursor(run);
    for (const Numbered& one : wanted) {
      cursor.Seek(one.hash);
      const auto expected = std::ranges::lower_bound(entries, one.hash, {}, &Numbered::hash);
      ASSERT_EQ(cursor.done() ? -1 : EntryAt(cursor.entry()).number,
                expected == entries.end() ? -1 : expected->number);
    }
  }
}

TEST(Run, NoticesAChangedByteAnywhere) {
  const TemporaryDirectory folder;
  for (int64_t place = 0; place < 1000 * int64_t{sizeof(Numbered)} + 100; place += 97) {
    const Run::Label label = KeptRun(RandomEntries(1000), folder.path)->label();
    std::fstream file(folder.path + "/" + label.name);
    const int byte = file.seekg(place).get();
    file.seekp(place).put(static_cast<char>(~byte)).flush();
    const auto read = [&] {
      RunCursor cursor(Run::Open(folder.path, label, sizeof(Numbered)));
      while (!cursor.done()) cursor.Next();
    };
    EXPECT_EQ(CodeOf(read), "corrupt") << place;
  }
}

TEST(KeyFold, ADeleteOutlivesItsRowUntilATruncate) {
  const auto change = [](Change::Kind kind, std::string_view stamp) {
    return StampedChange{{.kind = kind}, stamp};
  };
  const TableKey key;
  const KeyIndex::Found stored{{}, "5"};
  KeyFold fold(key, std::span(&stored, 1), "");
  const StampedChange old_row = change(Change::kRow, "4");
  const StampedChange tie = change(Change::kRow, "5");
  EXPECT_EQ(fold.Apply(old_row), KeyFold::Effect::kDropped);
  EXPECT_EQ(fold.Apply(tie), KeyFold::Effect::kUpdated);
  EXPECT_EQ(fold.Apply(change(Change::kDelete, "6")), KeyFold::Effect::kDeleted);
  EXPECT_EQ(fold.Apply(tie), KeyFold::Effect::kDropped);
  EXPECT_EQ(fold.Truncate(), KeyFold::Effect::kNone);
  EXPECT_EQ(fold.Apply(old_row), KeyFold::Effect::kInserted);
}

}  // namespace
}  // namespace lakepipe::keys
