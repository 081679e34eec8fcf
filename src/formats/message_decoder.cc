#include "formats/message_decoder.h"

#include <set>

#include "base/text.h"
#include "formats/json_rows.h"
#include "formats/schema_readers.h"
#include "formats/value_types.h"

namespace lakepipe::formats {
namespace {

// The query takes what it needs from the bytes.
class RawDecoder final : public MessageDecoder {
 public:
  DecodedRows Decode(std::span<const Message>) override { return {}; }
};

std::unique_ptr<MessageDecoder> NewFixedDecoder(const MessageFormat& format, const std::vector<int>& wanted,
                                                const TimeZone& zone) {
  if (format.encoding == MessageFormat::kRaw) return std::make_unique<RawDecoder>();
  return format.encoding == MessageFormat::kJson ? NewJsonRowDecoder(format, wanted, zone)
                                                 : NewRegistryDecoder(format, wanted, zone);
}

// Has the columns widened before a message that needs it is loaded, so that no value is left out.
class GrowingDecoder final : public MessageDecoder {
 public:
  GrowingDecoder(const MessageFormat& format, std::vector<int> wanted, const TimeZone& zone)
      : format_(format),
        wanted_(std::move(wanted)),
        zone_(zone),
        decoder_(NewFixedDecoder(format, wanted_, zone)) {}

  DecodedRows Decode(std::span<const Message> messages) override {
    DecodedRows rows = decoder_->Decode(messages);
    std::set<int32_t> suspects(rows.unfamiliar.begin(), rows.unfamiliar.end());
    for (const auto& [index, problem] : rows.problems) suspects.insert(index);

    ValueType all = format_.columns;
    for (auto suspect = suspects.begin(); suspect != suspects.end();) {
      ValueType wider = WidenedFor(messages[*suspect], all);
      // A message that is bad anyway must not leave columns behind.
      const std::string problem = wider == all ? "" : ProblemUnder(wider, messages[*suspect]);
      if (problem.empty()) {
        all = std::move(wider);
        ++suspect;
      } else {
        rows.problems[*suspect] = problem;
        suspect = suspects.erase(suspect);
      }
    }
    if (all == format_.columns) return rows;
    Refusal(all);
    // One of them is to blame, and the others may still get what they need.
    for (const int32_t index : suspects) {
      if (const ValueType own = WidenedFor(messages[index], format_.columns); own != format_.columns)
        rows.problems[index] = Refusal(own);
    }
    return rows;
  }

 private:
  ValueType WidenedFor(const Message& message, const ValueType& columns) {
    ValueType seen = columns;
    decoder_->Widen(message, seen);
    ValueType wider{ValueType::kStruct};
    for (int i = 0; i < std::ssize(seen.names); ++i) {
      const bool is_new = i >= std::ssize(format_.columns.names);
      if (is_new && (!format_.growth->adds_columns ||
                     std::ranges::contains(format_.growth->taken_names, Lower(seen.names[i]))))
        continue;
      AddField(wider, seen.names[i],
               is_new || std::ranges::contains(wanted_, i) ? seen.children[i] : columns.children[i]);
    }
    return wider;
  }

  std::string ProblemUnder(const ValueType& columns, const Message& message) const {
    MessageFormat trial = format_;
    trial.columns = columns;
    std::vector<int> wanted = wanted_;
    for (size_t i = format_.columns.names.size(); i < columns.names.size(); ++i)
      wanted.push_back(static_cast<int>(i));
    return NewFixedDecoder(trial, wanted, zone_)->Decode({&message, 1}).problems[0];
  }

  // Returns only if the columns are refused.
  std::string Refusal(const ValueType& columns) {
    if (refused_.first != columns) refused_ = {columns, format_.growth->apply(columns)};
    return refused_.second;
  }

  MessageFormat format_;
  std::vector<int> wanted_;
  TimeZone zone_;
  std::unique_ptr<MessageDecoder> decoder_;
  std::pair<ValueType, std::string> refused_;
};

}  // namespace

std::unique_ptr<MessageDecoder> NewDecoder(const MessageFormat& format, const std::vector<int>& wanted,
                                           const TimeZone& zone) {
  return format.growth ? std::make_unique<GrowingDecoder>(format, wanted, zone)
                       : NewFixedDecoder(format, wanted, zone);
}

}  // namespace lakepipe::formats
