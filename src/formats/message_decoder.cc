#include "formats/message_decoder.h"

#include "formats/json_rows.h"

namespace lakepipe::formats {
namespace {

// The query takes what it needs from the bytes.
class RawDecoder final : public MessageDecoder {
 public:
  DecodedRows Decode(std::span<const Message>) override { return {}; }
};

}  // namespace

std::unique_ptr<MessageDecoder> NewDecoder(const MessageFormat& format, const std::vector<int>& wanted,
                                           const TimeZone& zone) {
  if (format.encoding == MessageFormat::kRaw) return std::make_unique<RawDecoder>();
  return NewJsonRowDecoder(format, wanted, zone);
}

}  // namespace lakepipe::formats
