#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <span>

#include "formats/values/scalar.h"
#include "query/native/json_path.h"
#include "query/native/native.h"

// A value of the type JSON is minified, valid JSON text, and never the text "null".
namespace lakepipe::query {
namespace {

using formats::JsonMember;
using formats::JsonReader;
using formats::JsonStep;
using formats::JsonValue;
using Steps = std::span<const JsonStep>;

// What reading JSON takes for each of its bytes: a copy, an index and a tree.
constexpr size_t kReadingFactor = 8;

JsonReader& Reader() {
  thread_local JsonReader reader;
  reader.WatchMembers();
  return reader;
}

// Null when the first argument is malformed, which fails the call.
const JsonValue* ReadArgument(NativeCall& call) {
  RequireMemory(call.Text(0).size() * kReadingFactor);
  JsonReader& reader = Reader();
  if (reader.Read(call.Text(0))) return &reader.value(JsonReader::kRoot);
  if (call.wants_reason()) call.Fail(formats::ExplainMalformed(call.Text(0), reader.problem()));
  return nullptr;
}

void ReturnJson(NativeCall& call, const JsonValue& value) {
  thread_local formats::Scalar scalar;
  if (!value.absent() && formats::Convert(value, {}, {}, scalar)) call.ReturnText(scalar.text);
}

// A copy of a container's members, which outlives the reader's next use.
struct Members {
  JsonValue::Kind kind = JsonValue::kMissing;
  std::vector<std::pair<std::string, std::string>> items;

  explicit Members(std::string_view json) {
    RequireMemory(json.size() * kReadingFactor);
    JsonReader& reader = Reader();
    if (!reader.Read(json)) return;
    kind = reader.value(JsonReader::kRoot).kind;
    for (const JsonMember& member : reader.members()) items.emplace_back(member.key, member.value.raw);
  }

  // The position of the member that `step` names.
  std::optional<size_t> Find(const JsonStep& step) const {
    if (const auto* index = std::get_if<int64_t>(&step)) {
      return kind == JsonValue::kArray && *index >= 0 && *index < std::ssize(items)
                 ? std::optional<size_t>(*index)
                 : std::nullopt;
    }
    for (size_t i = items.size(); kind == JsonValue::kObject && i-- > 0;) {
      if (items[i].first == std::get<std::string>(step)) return i;
    }
    return std::nullopt;
  }
};

void Select(const std::string& json, Steps path, Strings& found) {
  if (path.empty()) return found.push_back(json);
  const Members members(json);
  if (path[0] == JsonStep(kEveryElement) && members.kind == JsonValue::kArray) {
    for (const auto& [key, item] : members.items) Select(item, path.subspan(1), found);
  } else if (const auto position = members.Find(path[0])) {
    Select(members.items[*position].second, path.subspan(1), found);
  }
}

std::string Remove(const std::string& json, Steps path) {
  Members members(json);
  const auto position = path.empty() ? std::nullopt : members.Find(path[0]);
  if (!position) return json;
  const bool object = members.kind == JsonValue::kObject;
  Strings parts;
  for (size_t i = 0; i < members.items.size(); ++i) {
    const auto& [key, item] = members.items[i];
    const bool named = i == *position || (object && key == members.items[*position].first);
    if (named && path.size() == 1) continue;
    parts.push_back((object ? JsonQuote(key) + ":" : "") + (named ? Remove(item, path.subspan(1)) : item));
  }
  return (object ? "{" : "[") + Join(parts, ",") + (object ? "}" : "]");
}

void AtPath(NativeCall& call) {
  const auto path = ParseJsonPath(call.Text(1));
  const JsonValue* root = ReadArgument(call);
  if (root == nullptr || !path) return;
  Strings found;
  Select(std::string(root->raw), *path, found);
  std::erase(found, "null");
  if (found.empty()) return;
  std::string minified;
  formats::Minify(found.size() == 1 ? found[0] : "[" + Join(found, ",") + "]", minified);
  call.ReturnText(minified);
}

void WithoutPath(NativeCall& call) {
  const auto path = ParseJsonPath(call.Text(1));
  if (!path) return call.Fail("'" + Excerpt(call.Text(1)) + "' is not a JSON path such as '$.a[0]'");
  call.ReturnText(Remove(std::string(call.Text(0)), *path));
}

void AtKey(NativeCall& call) {
  const JsonValue* root = ReadArgument(call);
  if (root == nullptr || root->kind != JsonValue::kObject) return;
  const auto members = Reader().members() | std::views::reverse;
  const auto found = std::ranges::find(members, call.Text(1), &JsonMember::key);
  if (found != members.end()) ReturnJson(call, found->value);
}

void AtIndex(NativeCall& call) {
  const JsonValue* root = ReadArgument(call);
  if (root == nullptr || root->kind != JsonValue::kArray) return;
  const auto& members = Reader().members();
  if (call.Long(1) >= 0 && call.Long(1) < std::ssize(members)) ReturnJson(call, members[call.Long(1)].value);
}

// The second argument is the column that a failure names.
auto ListMembers(JsonValue::Kind expected, bool keys) {
  return [=](NativeCall& call) {
    const JsonValue* root = ReadArgument(call);
    if (root == nullptr || root->absent()) return;
    if (root->kind != expected) {
      return call.Fail(formats::BlameColumn(
          call.Text(1), fmt::format("expected a JSON {}, found {}",
                                    expected == JsonValue::kArray ? "array" : "object", Excerpt(root->raw))));
    }
    std::vector<std::string_view> items;
    std::set<std::string_view> seen;
    for (const JsonMember& member : Reader().members() | std::views::reverse) {
      if (expected == JsonValue::kObject && !seen.insert(member.key).second) continue;
      items.push_back(keys ? member.key : member.value.absent() ? std::string_view() : member.value.raw);
    }
    std::ranges::reverse(items);
    call.ReturnList(items);
  };
}

}  // namespace

std::optional<formats::JsonPath> ParseJsonPath(std::string_view text) {
  if (!text.starts_with('$')) return std::nullopt;
  formats::JsonPath path;
  for (text.remove_prefix(1); !text.empty();) {
    size_t end = 0;
    if (text[0] == '.') {
      end = std::min(text.find_first_of(".[", 1), text.size());
      if (end == 1) return std::nullopt;
      path.emplace_back(std::string(text.substr(1, end - 1)));
    } else if ((text.starts_with("['") || text.starts_with("[\"")) &&
               (end = text.find(std::string{text[1], ']'}, 2)) != std::string_view::npos) {
      path.emplace_back(std::string(text.substr(2, end - 2)));
      end += 2;
    } else if (text[0] == '[' && (end = text.find(']')) != std::string_view::npos) {
      const std::string_view inside = text.substr(1, end++ - 1);
      const int64_t index = ParseInteger(inside).value_or(-1);
      if (index < 0 && inside != "*") return std::nullopt;
      path.emplace_back(inside == "*" ? kEveryElement : index);
    } else {
      return std::nullopt;
    }
    text.remove_prefix(end);
  }
  return path;
}

void AddJsonNatives(NativeFunctions& functions) {
  functions.insert(
      functions.end(),
      {
          {"json_parse",
           {kText},
           kText,
           [](NativeCall& call) {
             if (const JsonValue* root = ReadArgument(call)) ReturnJson(call, *root);
           }},
          {"json_valid",
           {kText},
           Type::kBoolean,
           [](NativeCall& call) { call.ReturnInteger(Reader().Read(call.Text(0)) ? 1 : 0); }},
          {"json_key", {kText, kText}, kText, AtKey},
          {"json_index", {kText, kLong}, kText, AtIndex},
          {"json_path", {kText, kText}, kText, AtPath},
          {"json_remove", {kText, kText}, kText, WithoutPath},
          {"json_elements", {kText, kText}, kTexts, ListMembers(JsonValue::kArray, false)},
          {"json_keys", {kText, kText}, kTexts, ListMembers(JsonValue::kObject, true)},
          {"json_values", {kText, kText}, kTexts, ListMembers(JsonValue::kObject, false)},
          {"json_quote", {kText}, kText, [](NativeCall& call) { call.ReturnText(JsonQuote(call.Text(0))); }},
      });
}

}  // namespace lakepipe::query
