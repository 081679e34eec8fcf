#pragma once

#include "formats/message_decoder.h"

// Decoding under schema evolution, where a message may widen the columns.
namespace lakepipe::formats {

// Only notes the messages that have more than the columns hold.
std::unique_ptr<MessageDecoder> NewFixedDecoder(const MessageFormat& format, const std::vector<int>& wanted,
                                                const TimeZone& zone);

// Has the columns widened before a message that needs it is loaded, so that no value is left out. All that
// one call's messages need, and can have, is asked for at once.
std::unique_ptr<MessageDecoder> NewGrowingDecoder(const MessageFormat& format, const std::vector<int>& wanted,
                                                  const TimeZone& zone);

}  // namespace lakepipe::formats
