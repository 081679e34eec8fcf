#include "encodings.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/calendar.h"

namespace lakepipe::bench {
namespace {

using enum Value::Kind;

struct JsonWriter {
  std::minstd_rand& random;
  bool only_ascii;
  std::string& out;

  // Returns the length of the UTF-8 character that `text` starts with.
  int Escape(std::string_view text) {
    const auto lead = static_cast<uint8_t>(text[0]);
    const int length = std::countl_one(lead);
    uint32_t code = lead & (0x7fU >> length);
    for (int at = 1; at < length; ++at) code = code << 6 | (text[at] & 0x3f);
    if (code > 0xffff) {
      fmt::format_to(std::back_inserter(out), "\\u{:04x}", 0xd800 + ((code - 0x10000) >> 10));
      code = 0xdc00 + (code & 0x3ff);
    }
    fmt::format_to(std::back_inserter(out), "\\u{:04x}", code);
    return length;
  }

  void Text(std::string_view text) {
    out += '"';
    for (size_t at = 0; at < text.size();) {
      if (only_ascii && (text[at] & 0x80) != 0) {
        at += Escape(text.substr(at));
        continue;
      }
      const char one = text[at++];
      if (one == '"' || one == '\\' || one == '\n' || one == '\t') out += '\\';
      out += one == '\n' ? 'n' : one == '\t' ? 't' : one;
    }
    out += '"';
  }

  void Parts(const Value& value) {
    const bool named = value.kind != kList;
    std::vector<const Value*> present;
    present.reserve(value.parts.size());
    for (const Value& part : value.parts) {
      if (part.kind != kAbsent) present.push_back(&part);
    }
    if (named) std::ranges::shuffle(present, random);
    out += named ? '{' : '[';
    for (const Value* part : present) {
      if (part != present.front()) out += ',';
      if (named) out.append("\"").append(part->name).append("\":");
      Write(*part);
    }
    out += named ? '}' : ']';
  }

  void Write(const Value& value) {
    switch (value.kind) {
      case kAbsent: out += "null"; break;
      case kBoolean: out += value.integer != 0 ? "true" : "false"; break;
      case kInteger: fmt::format_to(std::back_inserter(out), "{}", value.integer); break;
      case kDouble: fmt::format_to(std::back_inserter(out), "{}", value.real); break;
      case kText: Text(value.text); break;
      case kMillis: {
        std::string time = FormatTimestamp(value.integer / 1000 * kMicrosPerSecond);
        time[time.find(' ')] = 'T';
        fmt::format_to(std::back_inserter(out), R"("{}.{:03}Z")", time, value.integer % 1000);
        break;
      }
      case kRecord:
      case kList:
      case kMap: Parts(value); break;
    }
  }
};

void AppendVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

void AppendDouble(double value, std::string& out) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// No number of a workload is negative.
void AppendAvroNatural(uint64_t value, std::string& out) { AppendVarint(value << 1, out); }

void AppendAvroText(std::string_view text, std::string& out) {
  AppendAvroNatural(text.size(), out);
  out += text;
}

void AppendAvroValue(const Value& value, std::string& out) {
  if (value.optional) AppendAvroNatural(value.kind == kAbsent ? 0 : 1, out);
  switch (value.kind) {
    case kAbsent: break;
    case kBoolean: out += static_cast<char>(value.integer); break;
    case kInteger:
    case kMillis: AppendAvroNatural(value.integer, out); break;
    case kDouble: AppendDouble(value.real, out); break;
    case kText: AppendAvroText(value.text, out); break;
    case kRecord: AppendAvro(value, out); break;
    case kList:
    case kMap:
      if (!value.parts.empty()) AppendAvroNatural(value.parts.size(), out);
      for (const Value& part : value.parts) {
        if (value.kind == kMap) AppendAvroText(part.name, out);
        AppendAvroValue(part, out);
      }
      AppendAvroNatural(0, out);
      break;
  }
}

enum class Wire { kVarint = 0, kFixed64 = 1, kDelimited = 2 };

void AppendTag(int number, Wire wire, std::string& out) {
  AppendVarint(number << 3 | static_cast<int>(wire), out);
}

void AppendDelimited(int number, std::string_view bytes, std::string& out) {
  AppendTag(number, Wire::kDelimited, out);
  AppendVarint(bytes.size(), out);
  out += bytes;
}

void AppendField(int number, const Value& value, std::string& out) {
  std::string inner;
  switch (value.kind) {
    case kAbsent: break;
    case kBoolean:
    case kInteger:
      AppendTag(number, Wire::kVarint, out);
      AppendVarint(value.integer, out);
      break;
    case kDouble:
      AppendTag(number, Wire::kFixed64, out);
      AppendDouble(value.real, out);
      break;
    case kText: AppendDelimited(number, value.text, out); break;
    case kMillis:
      AppendField(1, Value::Integer(value.integer / 1000), inner);
      AppendField(2, Value::Integer(value.integer % 1000 * 1'000'000), inner);
      AppendDelimited(number, inner, out);
      break;
    case kRecord:
      AppendProtobuf(value, inner);
      AppendDelimited(number, inner, out);
      break;
    case kList:
      for (const Value& part : value.parts) AppendField(number, part, out);
      break;
    case kMap:
      for (const Value& part : value.parts) {
        inner.clear();
        AppendDelimited(1, part.name, inner);
        AppendField(2, part, inner);
        AppendDelimited(number, inner, out);
      }
      break;
  }
}

}  // namespace

void AppendJson(const Value& record, std::minstd_rand& random, std::string& out) {
  JsonWriter{random, random() % 3 == 0, out}.Write(record);
}

void AppendAvro(const Value& record, std::string& out) {
  for (const Value& field : record.parts) AppendAvroValue(field, out);
}

void AppendProtobuf(const Value& record, std::string& out) {
  int number = 0;
  for (const Value& field : record.parts) AppendField(++number, field, out);
}

}  // namespace lakepipe::bench
