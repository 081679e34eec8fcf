#pragma once

#include "formats/change_format.h"

// Decodes the messages of a format that has `changes`.
namespace lakepipe::formats {

using DecoderFactory = std::unique_ptr<MessageDecoder> (*)(const MessageFormat&,
                                                           const std::vector<int>& wanted, const TimeZone&);

// It has a decoder of plain rows read each message, as an envelope if that is what it is, and then takes each
// column from the new row, the old row or the record's key.
std::unique_ptr<MessageDecoder> NewChangeDecoder(const MessageFormat& format, const std::vector<int>& wanted,
                                                 const TimeZone& zone, DecoderFactory new_plain_decoder);

}  // namespace lakepipe::formats
