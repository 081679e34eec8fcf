#pragma once

#include "formats/message_decoder.h"

// Decodes JSON messages into a source's declared columns.
namespace lakepipe::formats {

std::unique_ptr<MessageDecoder> NewJsonRowDecoder(const MessageFormat& format, const std::vector<int>& wanted,
                                                  const TimeZone& zone);

}  // namespace lakepipe::formats
