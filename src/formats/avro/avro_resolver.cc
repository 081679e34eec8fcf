#include "formats/avro/avro_resolver.h"

#include "base/names.h"
#include "base/text.h"
#include "formats/registry/schema_readers.h"
#include "formats/values/value_types.h"

namespace lakepipe::formats {
namespace {

using avro::Node;
using Nodes = std::vector<const Node*>;

std::optional<size_t> MemberNumber(std::string_view name) {
  constexpr std::string_view kMember = "member";
  if (name.size() <= kMember.size() || Lower(name.substr(0, kMember.size())) != kMember ||
      !std::ranges::all_of(name.substr(kMember.size()), IsDigit))
    return std::nullopt;
  return ParseInteger(name.substr(kMember.size()));
}

int PlaceOf(const Strings& names, std::string_view name) {
  const size_t place = PlaceIn(names, name);
  return place == names.size() ? -1 : static_cast<int>(place);
}

bool IsPromotion(const Node& one, const Node& other) {
  const auto both = [&](std::initializer_list<Node::Kind> kinds) {
    return std::ranges::contains(kinds, one.kind) && std::ranges::contains(kinds, other.kind);
  };
  return one.logical_type.empty() && other.logical_type.empty() &&
         (both({Node::kInt, Node::kLong, Node::kFloat, Node::kDouble}) ||
          both({Node::kBytes, Node::kString}));
}

// How much speaks for a column having been made for this type. Negative if more speaks against it.
int Likeness(const ValueType& column, const Node& type) {
  if (type.kind == Node::kRecord && column.shape == ValueType::kStruct) {
    int likeness = 0;
    for (const std::string& name : column.names) likeness += PlaceOf(type.names, name) >= 0 ? 2 : -1;
    return likeness;
  }
  const auto own = AvroType(type, Branches::kNumbered);
  if (!own || own->shape != column.shape) return column.shape == ValueType::kScalar ? -1 : -2;
  return own->scalar.kind == column.scalar.kind ? 2 : 0;
}

void WidenColumn(ValueType& column, const Node& type, AvroResolver& resolver, AvroResolver::Path& path);

void WidenPart(ValueType& part, const Node& owner, size_t child, AvroResolver& resolver,
               AvroResolver::Path& path) {
  path.emplace_back(&owner, child);
  WidenColumn(part, *owner.children[child], resolver, path);
  path.pop_back();
}

// Branches that come later go by name, since another version may give their number to another type.
void WidenColumn(ValueType& column, const Node& type, AvroResolver& resolver, AvroResolver::Path& path) {
  if (column.shape == ValueType::kScalar) {
    for (const Node* choice : Choices(type)) {
      if (!choice->is_nested()) Widen(column, *AvroType(*choice, Branches::kNamed));
    }
  } else if (const bool has_members = AvroResolver::HasMembers(type, column);
             has_members || type.kind == Node::kUnion) {
    const Nodes choices = Choices(type);
    for (size_t i = 0; const int member : resolver.Members(type, column, path)) {
      const Node& choice = *choices[i++];
      if (member != AvroResolver::kNowhere) {
        WidenColumn(member >= 0 ? column.children[member] : column, choice, resolver, path);
      } else if (has_members) {
        AddSchemaField(column, BranchName(choice, choices), AvroType(choice, Branches::kNamed));
      }
    }
  } else if (type.kind == Node::kRecord && column.shape == ValueType::kStruct) {
    const std::vector<int> places = resolver.Fields(type, column);
    for (size_t i = 0; i < type.names.size(); ++i) {
      const auto place = std::ranges::find(places, static_cast<int>(i));
      place == places.end()
          ? AddSchemaField(column, type.names[i], AvroType(*type.children[i], Branches::kNamed))
          : WidenPart(column.children[place - places.begin()], type, i, resolver, path);
    }
  } else if (column.shape != ValueType::kStruct &&
             type.kind == (column.shape == ValueType::kArray ? Node::kArray : Node::kMap)) {
    WidenPart(column.children.back(), type, 0, resolver, path);
  }
}

}  // namespace

AvroResolver::AvroResolver(const WriterSchema& writer, SchemaHistory* history)
    : writer_(writer), history_(history), schema_(writer) {
  std::set<const Node*> seen;
  Learn(schema_.root(), seen);
}

void AvroResolver::Learn(const Node& type, std::set<const Node*>& seen) {
  if (!seen.insert(&type).second) return;
  const auto link = [&](const std::string& scope, const std::string& name, const std::string& alias) {
    const std::string other = Lower(alias.substr(alias.rfind('.') + 1));
    aliases_[{scope, Lower(name)}].insert(other);
    aliases_[{scope, other}].insert(Lower(name));
  };
  for (const std::string& alias : type.aliases) link("", ShortName(type), alias);
  for (size_t i = 0; i < type.field_aliases.size(); ++i) {
    for (const std::string& alias : type.field_aliases[i]) link(Lower(ShortName(type)), type.names[i], alias);
  }
  for (const Node* child : type.children) Learn(*child, seen);
}

const Node* AvroResolver::Parsed(const std::shared_ptr<const WriterSchema>& schema) try {
  if (!schema) return nullptr;
  if (schema->text == writer_.text && schema->references == writer_.references) return &schema_.root();
  const Node& root = others_.emplace_back(*schema).root();
  std::set<const Node*> seen;
  Learn(root, seen);
  return &root;
} catch (const Error& error) {
  // Another version's faults are not this writer's.
  if (error.code() != kCorrupt) throw;
  return nullptr;
}

const Node* AvroResolver::Reader() {
  if (!reader_) reader_ = history_ == nullptr ? nullptr : Parsed(history_->Reader(writer_));
  return *reader_;
}

const Nodes& AvroResolver::Versions() {
  if (versions_) return *versions_;
  Reader();
  Nodes roots;
  for (const auto& version : history_ == nullptr ? SchemaHistory::Schemas() : history_->Versions(writer_))
    roots.push_back(Parsed(version));
  return versions_.emplace(std::move(roots));
}

std::set<std::string> AvroResolver::NamesOf(const std::string& scope, const std::string& name) {
  Versions();
  std::set<std::string> names;
  for (Strings left = {Lower(name)}; !left.empty();) {
    const std::string next = std::move(left.back());
    left.pop_back();
    const auto others = aliases_.find({scope, next});
    if (names.insert(next).second && others != aliases_.end())
      left.insert(left.end(), others->second.begin(), others->second.end());
  }
  return names;
}

bool AvroResolver::IsRenamedField(const Node& record, const std::string& one, const std::string& other) {
  return std::ranges::any_of(NamesOf("", ShortName(record)), [&](const std::string& scope) {
    return NamesOf(scope, one).contains(Lower(other));
  });
}

std::vector<int> AvroResolver::Fields(const Node& record, const ValueType& column) {
  std::vector<int> places = MatchNames(column.names, record.names);
  MatchRenamed(places, record.names.size(), [&](size_t wanted, size_t given) {
    return IsRenamedField(record, record.names[given], column.names[wanted]);
  });
  return places;
}

// The closest match wins. Null entries are passed over.
int AvroResolver::FindBranch(const Node& branch, const Nodes& among) {
  const auto is_same_kind = [&](const Node& one) { return one.kind == branch.kind; };
  const std::function<bool(const Node&)> tests[] = {
      [&](const Node& one) { return is_same_kind(one) && one.full_name == branch.full_name; },
      [&](const Node& one) { return is_same_kind(one) && ShortName(one) == ShortName(branch); },
      [&](const Node& one) {
        return is_same_kind(one) && NamesOf("", ShortName(one)).contains(Lower(ShortName(branch)));
      },
      [&](const Node& one) { return IsPromotion(one, branch); }};
  for (const auto& test : tests) {
    const auto found =
        std::ranges::find_if(among, [&](const Node* one) { return one != nullptr && test(*one); });
    if (found != among.end()) return static_cast<int>(found - among.begin());
  }
  return -1;
}

// What another schema has at that place. Null if nothing.
const Node* AvroResolver::Follow(const Node* root, const Path& path) {
  for (const auto& [owner, child] : path) {
    if (root == nullptr) break;
    const Nodes choices = Choices(*root);
    const int branch = choices.size() == 1 ? 0 : FindBranch(*owner, choices);
    if (branch < 0 || choices[branch]->kind != owner->kind) return nullptr;
    const Node& like = *choices[branch];
    int place = owner->kind == Node::kRecord ? PlaceOf(like.names, owner->names[child]) : 0;
    for (int i = 0; place < 0 && i < std::ssize(like.names); ++i) {
      if (IsRenamedField(*owner, owner->names[child], like.names[i])) place = i;
    }
    root = place < 0 ? nullptr : like.children[place];
  }
  return root;
}

bool AvroResolver::HasMembers(const Node& type, const ValueType& column) {
  const Nodes choices = Choices(type);
  const auto is_a_field = [&](const std::string& name) {
    return std::ranges::any_of(choices, [&](const Node* one) {
      return one->kind == Node::kRecord && PlaceOf(one->names, name) >= 0;
    });
  };
  const auto is_a_branch = [&](const std::string& name) {
    return MemberNumber(name) || std::ranges::any_of(choices, [&](const Node* one) {
             return BranchName(*one, choices) == Lower(name);
           });
  };
  // With one choice it is more likely a record that lacks some of the columns.
  if (choices.size() == 1 && std::ranges::any_of(column.names, is_a_field)) return false;
  return std::ranges::any_of(column.names,
                             [&](const std::string& name) { return is_a_branch(name) && !is_a_field(name); });
}

// The type that each field member<n> stands for: that of the schema which the columns came from, or else of
// the oldest version that is most like them.
Nodes AvroResolver::NumberedBranches(const Node& type, const ValueType& column, const Path& path) {
  std::map<size_t, size_t> open;  // The fields, by their numbers.
  for (size_t i = 0; i < column.names.size(); ++i) {
    if (const auto number = MemberNumber(column.names[i])) open[*number] = i;
  }
  Nodes branches(column.names.size());
  const auto take = [&](const Nodes& choices) {
    std::erase_if(open, [&](const auto& member) {
      if (member.first >= choices.size()) return false;
      const Node& choice = *choices[member.first];
      const int known = FindBranch(choice, branches);
      if (known >= 0 && branches[known]->kind == choice.kind &&
          branches[known]->full_name == choice.full_name)
        return false;
      branches[member.second] = &choice;
      return true;
    });
  };
  if (const Node* given = open.empty() ? nullptr : Follow(Reader(), path);
      given != nullptr && Choices(*given).size() > 1)
    take(Choices(*given));
  if (open.empty()) return branches;

  std::multimap<int, Nodes, std::greater<>> by_likeness;
  const auto consider = [&](const Node* candidate) {
    const Nodes choices = candidate == nullptr ? Nodes() : Choices(*candidate);
    int likeness = choices.size() == open.rbegin()->first + 1 ? 1 : 0;
    for (const auto& [number, field] : open) {
      if (number < choices.size()) likeness += 2 * Likeness(column.children[field], *choices[number]);
    }
    by_likeness.emplace(likeness, choices);
  };
  for (const Node* version : Versions()) consider(Follow(version, path));
  consider(&type);
  for (const auto& [likeness, choices] : by_likeness) take(choices);
  // Without its history, a record that shares no field with a member is still known to be another type.
  for (size_t i = 0; i < branches.size(); ++i) {
    if (branches[i] == nullptr || branches[i]->kind != Node::kRecord || column.children[i].names.empty())
      continue;
    const std::vector<int> places = Fields(*branches[i], column.children[i]);
    if (std::ranges::max(places) < 0 && Follow(Reader(), path) == nullptr) branches[i] = nullptr;
  }
  return branches;
}

std::vector<int> AvroResolver::Members(const Node& type, const ValueType& column, const Path& path) {
  const Nodes choices = Choices(type);
  std::vector<int> members(choices.size(), kWhole);
  if (!HasMembers(type, column)) {
    // A struct that was made for one record takes no other.
    const Node* given =
        choices.size() > 1 && column.shape == ValueType::kStruct ? Follow(Reader(), path) : nullptr;
    for (size_t i = 0; given != nullptr && i < choices.size(); ++i) {
      if (FindBranch(*choices[i], Choices(*given)) < 0) members[i] = kNowhere;
    }
    return members;
  }
  const Nodes numbered = NumberedBranches(type, column, path);
  for (size_t i = 0; i < choices.size(); ++i) {
    const Node& choice = *choices[i];
    int member = PlaceOf(column.names, BranchName(choice, choices));
    if (member < 0) member = FindBranch(choice, numbered);
    // It may be so like another branch only for want of a column of its own.
    if (member >= 0 && numbered[member] != nullptr &&
        std::cmp_not_equal(FindBranch(*numbered[member], choices), i))
      member = -1;
    if (member < 0 && !choice.full_name.empty()) {
      for (const std::string& name : NamesOf("", ShortName(choice))) {
        if (name != Lower(ShortName(choice))) member = std::max(member, PlaceOf(column.names, name));
      }
    }
    members[i] = member >= 0 ? member : kNowhere;
  }
  return members;
}

void WidenForAvro(ValueType& columns, const WriterSchema& schema, SchemaHistory* history) {
  AvroResolver resolver(schema, history);
  const Node& root = resolver.schema().root();
  if (columns.children.empty()) {
    columns = AvroType(root, Branches::kNumbered).value_or(columns);
    return;
  }
  AvroResolver::Path path;
  WidenColumn(columns, root, resolver, path);
}

}  // namespace lakepipe::formats
