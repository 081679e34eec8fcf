#include "formats/json/parser/json_layout.h"

#include <algorithm>

namespace lakepipe::formats {

JsonLayout::Place JsonLayout::PlaceOf(const char* learnt) const {
  const auto gap =
      std::ranges::upper_bound(gaps_, learnt, {}, [](const Gap& one) { return one.text.data(); }) - 1;
  return {static_cast<size_t>(gap - gaps_.begin()), static_cast<size_t>(learnt - gap->text.data())};
}

bool JsonLayout::CanLearn(std::string_view text, const std::vector<JsonNode>& tree) {
  // A key with an escape lies in the parser's buffer.
  const auto is_in_text = [&](const JsonNode& node) {
    return node.key.empty() ||
           (std::less_equal()(text.begin(), node.key.data()) && std::less()(node.key.data(), text.end()));
  };
  return tree[0].value.is_container() && text.size() <= kMaxBytes && std::ranges::all_of(tree, is_in_text);
}

void JsonLayout::Learn(std::string_view text, const std::vector<JsonNode>& tree) {
  text_.assign(text).append(JsonScanner::Block::size(), ' ');
  const auto own = [&](std::string_view part) {
    return part.empty() ? "" : std::string_view(text_).substr(part.data() - text.data(), part.size());
  };
  tree_ = tree;
  gaps_.clear();
  containers_.clear();
  const char* at = text_.data();
  for (JsonNode& node : tree_) {
    node.key = own(node.key);
    node.value.raw = own(node.value.raw);
    if (node.value.is_container()) continue;
    gaps_.push_back({{at, node.value.raw.data()}, &node.value});
    at = node.value.raw.end();
  }
  gaps_.push_back({{at, own(text).end()}});
  for (JsonNode& node : tree_) {
    if (node.value.is_container())
      containers_.push_back({&node.value, PlaceOf(node.value.raw.begin()), PlaceOf(node.value.raw.end())});
  }
}

bool JsonLayout::Match(std::string_view text) {
  const char* at = text.begin();
  const char* const end = text.end();
  scanner_.Start(text);
  for (Gap& gap : gaps_) {
    if (end - at < std::ssize(gap.text) || !JsonScanner::StartsWith(at, gap.text)) return false;
    gap.found = at;
    at += gap.text.size();
    if (gap.scalar != nullptr && (at = scanner_.ReadScalar(at, *gap.scalar)) == nullptr) return false;
  }
  if (at != end) return false;
  for (const auto& [value, from, to] : containers_)
    value->raw = value->text = {gaps_[from.gap].found + from.offset, gaps_[to.gap].found + to.offset};
  return true;
}

}  // namespace lakepipe::formats
