#include "keys/index/run_sorter.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace lakepipe::keys {
namespace {

// Each is an open file, with a buffer while it is read.
constexpr size_t kRunsPerMerge = 32;

}  // namespace

// Hashes are spread evenly, so their first bits put nearly every entry in its place.
RunPointer RunSorter::Sorted(const Spill& spill) {
  const size_t count = unsorted_.size() / width_;
  const auto entry = [&](uint32_t index) { return &unsorted_[index * width_]; };
  const int bits = std::clamp(static_cast<int>(std::bit_width(count)) - 1, 1, 20);
  const auto bucket_of = [&](uint32_t index) { return Hash::At(entry(index)).high >> (64 - bits); };
  std::vector<uint32_t> ends((size_t{1} << bits) + 1);
  for (uint32_t i = 0; i < count; ++i) ++ends[bucket_of(i) + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<uint32_t> order(count);
  for (uint32_t i = 0; i < count; ++i) order[ends[bucket_of(i)]++] = i;

  RunWriter writer(width_, spill);
  for (uint32_t begin = 0; const uint32_t end : ends) {
    std::ranges::sort(order.begin() + begin, order.begin() + end, {},
                      [&](uint32_t index) { return std::pair(Hash::At(entry(index)), index); });
    for (; begin < end; ++begin) {
      __builtin_prefetch(entry(order[std::min<size_t>(begin + 16, count - 1)]));
      writer.Add(entry(order[begin]));
    }
  }
  unsorted_.clear();
  return writer.Finish();
}

void RunSorter::SpillRun() {
  const Spill at_once{spill_.folder};
  runs_.push_back(Sorted(at_once));
  if (runs_.size() < kRunsPerMerge) return;
  const std::vector<RunPointer> last(runs_.end() - kRunsPerMerge, runs_.end());
  if (last.front()->size() > last.back()->size()) return;
  RunWriter writer(width_, at_once);
  for (MergingCursor all(last); !all.done(); all.Next()) writer.Add(all.entry());
  runs_.resize(runs_.size() - kRunsPerMerge);
  runs_.push_back(writer.Finish());
}

std::vector<RunPointer> RunSorter::Finish() {
  if (!unsorted_.empty()) runs_.push_back(Sorted({spill_.folder, INT64_MAX}));
  unsorted_ = std::string();
  return std::exchange(runs_, {});
}

}  // namespace lakepipe::keys
