#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "audit/audit.h"
#include "flow/letters/open_letters.h"
#include "iceberg/read/table_reader.h"
#include "world.h"

namespace lakepipe::simulation {
namespace {

constexpr int kLetterPartition = 2;
constexpr int kLetterOffset = 3;

void Count(const arrow::ArrayVector& columns, Places& places) {
  for (int64_t row = 0; row < columns[0]->length(); ++row)
    ++places[{columns[0]->data()->GetValues<int32_t>(1)[row],
              columns[1]->data()->GetValues<int64_t>(1)[row]}];
}

}  // namespace

Places PlacesIn(iceberg::Table table, const std::vector<int>& columns) {
  table.metadata = std::make_shared<iceberg::TableMetadata>(
      iceberg::TableMetadata::Parse(table.io->Read(table.metadata_file)));
  Places places;
  iceberg::TableReader reader(table, iceberg::PlanScan(table), columns, 1024);
  while (const auto batch = reader.Next()) Count(batch->columns(), places);
  return places;
}

int Take(Places& places, const Places::key_type& place) {
  const auto entry = places.extract(place);
  return entry ? entry.mapped() : 0;
}

Places OpenLettersOf(Node& node) {
  const flow::Spec spec = node.SpecFor(true);
  Places open;
  flow::OpenLetters open_letters(node.services.dead_letters, spec.load_target(), spec.position_key);
  for (auto next = open_letters.Open({kLetterPartition, kLetterOffset}); const auto chunk = next();)
    Count(chunk->columns, open);
  return open;
}

flow::Counts VerifiedTotals(Node& node) {
  const audit::Audit audit = audit::RunAudit(node.services, node.SpecFor(true), true);
  for (const audit::Finding& finding : audit.findings) Fail("VERIFY reports that " + finding.detail);
  for (const auto& [number, partition] : audit.partitions) {
    for (const audit::Finding& finding : partition.findings) Fail("VERIFY reports that " + finding.detail);
  }
  tally["records"] += audit.position.activity.totals.read;
  return audit.position.activity.totals;
}

void CheckOutcome(Node& node) {
  Places rows = PlacesIn(node.SpecFor(true).load_target(), {0, 1});
  Places letters = PlacesIn(node.letters.letters().table(), {kLetterPartition, kLetterOffset});
  Places open = OpenLettersOf(node);

  flow::Counts expected;
  for (int32_t partition = 0; const auto& values : node.world.broker->log()) {
    for (int64_t offset = 0; offset < std::ssize(values); ++offset) {
      const std::string& value = values[offset];
      const int as_row = Take(rows, {partition, offset});
      const int as_letter = Take(letters, {partition, offset});
      const int as_open = Take(open, {partition, offset});
      const int rejected = value == kBad || value == kMendable;
      const int loaded = value == kGood || (value == kMendable && as_open == 0);
      if (as_row != loaded || as_letter != rejected || as_open != (rejected && !loaded)) {
        Fail(fmt::format("partition {} offset {} ('{}') is {} rows and {} dead letters, {} of them open",
                         partition, offset, value, as_row, as_letter, as_open));
      }
      expected +=
          {.read = !value.empty(), .filtered = value == kFiltered, .rejected = rejected, .rows = loaded};
    }
    ++partition;
  }
  if (!rows.empty() || !letters.empty() || !open.empty()) Fail("a row or a dead letter comes from no record");

  const flow::Counts totals = VerifiedTotals(node);
  if (std::tie(totals.read, totals.filtered, totals.rejected, totals.rows) !=
      std::tie(expected.read, expected.filtered, expected.rejected, expected.rows))
    Fail("the position's totals are wrong");
}

}  // namespace lakepipe::simulation
