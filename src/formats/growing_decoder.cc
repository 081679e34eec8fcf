#include "formats/growing_decoder.h"

#include <algorithm>
#include <set>

#include "base/limits.h"
#include "base/text.h"
#include "formats/change_format.h"
#include "formats/columns/guess.h"
#include "formats/values/value_types.h"

namespace lakepipe::formats {
namespace {

class GrowingDecoder final : public MessageDecoder {
 public:
  GrowingDecoder(MessageFormat format, std::vector<int> wanted, const TimeZone& zone)
      : format_(std::move(format)),
        wanted_(std::move(wanted)),
        zone_(zone),
        decoder_(NewFixedDecoder(format_, wanted_, zone)) {}

  DecodedRows Decode(std::span<const Message> messages) override {
    DecodedRows rows = decoder_->Decode(messages);
    std::set<int32_t> suspects(rows.unfamiliar.begin(), rows.unfamiliar.end());
    for (const auto& [index, problem] : rows.problems) suspects.insert(index);

    std::vector<int32_t> needy;
    for (const int32_t index : suspects) {
      ValueType seen = format_.columns;
      decoder_->Widen(messages[index], seen);
      const ValueType own = Finished(std::move(seen));
      if (own == format_.columns) continue;
      // A message that is bad anyway must not leave columns behind.
      std::string problem = ProblemUnder(own, messages[index]);
      problem.empty() ? needy.push_back(index) : void(rows.problems[index] = std::move(problem));
    }
    if (needy.empty()) return rows;

    ValueType seen = format_.columns;
    Admit(messages, needy, seen, rows);
    const ValueType all = Finished(std::move(seen));
    if (all == format_.columns) return rows;
    // This returns only if another writer has changed the table since the check.
    const std::string refusal = format_.growth->apply(all);
    for (const int32_t index : needy) rows.problems[index] = refusal;
    return rows;
  }

 private:
  // Adds to `seen` what these messages need, halving them to find those for which the table has no room.
  void Admit(std::span<const Message> messages, std::span<const int32_t> some, ValueType& seen,
             DecodedRows& rows) {
    ValueType wider = seen;
    for (const int32_t index : some) decoder_->Widen(messages[index], wider);
    if (std::string refusal = Refusal(Finished(wider)); refusal.empty()) {
      seen = std::move(wider);
    } else if (some.size() == 1) {
      rows.problems[some[0]] = std::move(refusal);
    } else {
      Admit(messages, some.first(some.size() / 2), seen, rows);
      Admit(messages, some.subspan(some.size() / 2), seen, rows);
    }
  }

  // The columns to ask for, given all that has been seen.
  ValueType Finished(ValueType seen) const {
    if (format_.encoding == MessageFormat::kJson) {
      FinishGuesses(seen, format_.columns);
      MarkGuesses(seen, format_.columns);
    }
    ValueType wider = format_.columns;
    for (const int column : wanted_) wider.children[column] = std::move(seen.children[column]);
    for (size_t i = wider.names.size(); i < seen.names.size() && format_.growth->adds_columns; ++i) {
      const bool is_delete_flag = format_.changes && seen.names[i] == kDeletedField;
      if (!is_delete_flag && !std::ranges::contains(format_.growth->taken_names, Lower(seen.names[i])))
        AddField(wider, seen.names[i], std::move(seen.children[i]));
    }
    return wider;
  }

  std::string ProblemUnder(const ValueType& columns, const Message& message) {
    if (CountFields(columns) > limits::kColumns) return Refusal(columns);
    if (!candidate_ || candidate_columns_ != columns) {
      MessageFormat format = format_;
      format.columns = candidate_columns_ = columns;
      std::vector<int> wanted = wanted_;
      for (size_t i = format_.columns.names.size(); i < columns.names.size(); ++i)
        wanted.push_back(static_cast<int>(i));
      candidate_ = NewFixedDecoder(format, wanted, zone_);
    }
    return candidate_->Decode({&message, 1}).problems[0];
  }

  std::string Refusal(const ValueType& columns) {
    if (checked_.first != columns) checked_ = {columns, format_.growth->check(columns)};
    return checked_.second;
  }

  MessageFormat format_;
  std::vector<int> wanted_;
  TimeZone zone_;
  std::unique_ptr<MessageDecoder> decoder_;
  // Neighbours mostly need the same, so the last of each is kept.
  ValueType candidate_columns_;
  std::unique_ptr<MessageDecoder> candidate_;
  std::pair<ValueType, std::string> checked_;
};

}  // namespace

std::unique_ptr<MessageDecoder> NewGrowingDecoder(const MessageFormat& format, const std::vector<int>& wanted,
                                                  const TimeZone& zone) {
  return std::make_unique<GrowingDecoder>(format, wanted, zone);
}

}  // namespace lakepipe::formats
