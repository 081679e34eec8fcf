#include "formats/message_decoder.h"

#include "formats/changes/change_decoder.h"
#include "formats/growing_decoder.h"
#include "formats/json/json_rows.h"
#include "formats/registry/schema_readers.h"

namespace lakepipe::formats {
namespace {

// The query takes what it needs from the bytes.
class RawDecoder final : public MessageDecoder {
 public:
  DecodedRows Decode(std::span<const Message>) override { return {}; }
};

}  // namespace

std::unique_ptr<MessageDecoder> NewFixedDecoder(const MessageFormat& format, const std::vector<int>& wanted,
                                                const TimeZone& zone) {
  if (format.encoding == MessageFormat::kRaw) return std::make_unique<RawDecoder>();
  if (format.changes) return NewChangeDecoder(format, wanted, zone, NewFixedDecoder);
  return format.encoding == MessageFormat::kJson ? NewJsonRowDecoder(format, wanted, zone)
                                                 : NewRegistryDecoder(format, wanted, zone);
}

std::unique_ptr<MessageDecoder> NewDecoder(const MessageFormat& format, const std::vector<int>& wanted,
                                           const TimeZone& zone) {
  return format.growth ? NewGrowingDecoder(format, wanted, zone) : NewFixedDecoder(format, wanted, zone);
}

}  // namespace lakepipe::formats
