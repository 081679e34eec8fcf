#include "iceberg/read/pruning.h"

#include <nlohmann/json.hpp>

#include "base/calendar.h"

namespace lakepipe::iceberg {
namespace {

// The first day of the year, month or day with that number.
int64_t FirstDayOf(Transform::Kind unit, int64_t number) {
  if (unit == Transform::kDay) return number;
  const int64_t months = unit == Transform::kYear ? number * 12 : number;
  const CivilDate date{1970 + FloorDivide(months, 12), static_cast<int>(FloorModulo(months, 12)) + 1, 1};
  return DaysFromDate(date).value_or(months < 0 ? INT32_MIN : INT32_MAX);
}

ValueRange TimesIn(Transform::Kind unit, TypeId type, int64_t first, int64_t last) {
  const auto start_of = [&](int64_t number) {
    if (unit == Transform::kHour) return Int128{number} * kMicrosPerHour;
    return Int128{FirstDayOf(unit, number)} * (type == TypeId::kDate ? 1 : kMicrosPerDay);
  };
  const auto clamped = [](Int128 time) {
    return static_cast<int64_t>(std::clamp<Int128>(time, INT64_MIN, INT64_MAX));
  };
  // Early Java releases rounded times before 1970 up.
  return {.lower = clamped(start_of(first <= 0 ? first - 1 : first)),
          .upper = clamped(start_of(last + 1) - 1)};
}

ValueRange Untruncated(int width, const Datum& first, const Datum& last) {
  if (const auto* prefix = std::get_if<std::string>(&last))
    return {.lower = first, .upper = AfterPrefix(*prefix)};
  if (const auto* unscaled = std::get_if<Int128>(&last))
    return {.lower = first, .upper = *unscaled + width - 1};
  const Int128 upper = Int128{std::get<int64_t>(last)} + width - 1;
  // The least numbers of a type wrap round to its last partition.
  const bool may_have_wrapped =
      upper > INT64_MAX || (upper > INT32_MAX && std::get<int64_t>(first) <= INT32_MAX);
  return may_have_wrapped ? ValueRange() : ValueRange{.lower = first, .upper = static_cast<int64_t>(upper)};
}

// The values that give the partitions from `first` to `last`.
ValueRange SourcesOf(const Transform& transform, TypeId type, const Datum& first, const Datum& last) {
  if (std::holds_alternative<std::monostate>(first) || std::holds_alternative<std::monostate>(last))
    return {};
  if (transform.kind == Transform::kIdentity) return {.lower = first, .upper = last};
  if (transform.kind == Transform::kTruncate) return Untruncated(transform.width, first, last);
  if (transform.is_by_time())
    return TimesIn(transform.kind, type, std::get<int64_t>(first), std::get<int64_t>(last));
  return {.buckets = {{transform, std::get<int64_t>(first), std::get<int64_t>(last)}}};
}

// `range_at` is asked for each partition field that tells something of the tested one.
template <typename RangeAt>
ValueRange ByPartition(const Predicate& test, const PartitionSpec& spec, const RangeAt& range_at) {
  ValueRange range;
  for (size_t i = 0; i < spec.fields.size(); ++i) {
    const PartitionField& field = spec.fields[i];
    if (field.source_id == test.field.id && field.transform.kind != Transform::kVoid)
      range.Narrow(range_at(field.transform, i));
  }
  return range;
}

ValueRange ByMetrics(const Predicate& test, const DataFile& file) {
  const auto found = file.columns.find(test.field.id);
  if (found == file.columns.end()) return {};
  const ColumnMetrics& metrics = found->second;
  const auto bound = [&](const std::optional<std::string>& bytes) {
    return bytes ? DecodeDatum(test.field.type, *bytes) : Datum();
  };
  // Writers differ in whether a NULL struct counts for its fields.
  return {.may_have_nulls = test.is_nested || metrics.nulls != 0,
          .may_have_nans = metrics.nans != 0 && metrics.nulls != file.records,
          .may_have_others = metrics.nulls.value_or(0) + metrics.nans.value_or(0) < file.records,
          .lower = bound(metrics.lower_bound),
          .upper = bound(metrics.upper_bound)};
}

}  // namespace

Possible OverManifest(const Predicate& filter, const Manifest& manifest, const PartitionSpec& spec) {
  const auto summaries = manifest.entry->find("partitions");
  if (summaries == manifest.entry->end() || summaries->size() != spec.fields.size()) return {};
  return filter.Over([&](const Predicate& test) {
    return ByPartition(test, spec, [&](const Transform& transform, size_t index) {
      const Json& summary = (*summaries)[index];
      const auto bound = [&](const char* key) {
        return summary.contains(key) ? DecodeDatum(transform.ResultType(test.field.type),
                                                   summary[key].get_ref<const std::string&>())
                                     : Datum();
      };
      ValueRange range = SourcesOf(transform, test.field.type, bound("lower_bound"), bound("upper_bound"));
      range.may_have_nulls = summary.value("contains_null", true);
      range.may_have_nans = summary.value("contains_nan", true);
      return range;
    });
  });
}

Possible OverFile(const Predicate& filter, const DataFile& file, const PartitionSpec& spec) {
  return filter.Over([&](const Predicate& test) {
    ValueRange range = ByPartition(test, spec, [&](const Transform& transform, size_t index) {
      const Datum& value = file.partition.at(index);
      const bool is_null = std::holds_alternative<std::monostate>(value);
      const bool is_nan = IsNan(value);
      ValueRange known = SourcesOf(transform, test.field.type, value, value);
      known.Narrow({is_null, is_nan, !is_null && !is_nan});
      return known;
    });
    range.Narrow(ByMetrics(test, file));
    return range;
  });
}

}  // namespace lakepipe::iceberg
