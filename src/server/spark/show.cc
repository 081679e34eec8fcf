#include "server/spark/show.h"

#include <fmt/format.h>

#include <algorithm>

namespace lakepipe::server::connect {
namespace {

constexpr size_t kLeastWidth = 3;

// fmt counts East Asian characters twice, as Spark does.
size_t WidthOf(const std::string& text) {
  return text.size() + text.size() - (fmt::formatted_size("{:<{}}", text, 2 * text.size()) - text.size());
}

std::string Shortened(std::string cell, size_t most) {
  for (const auto& [raw, escaped] : {std::pair{"\n", "\\n"},
                                     {"\r", "\\r"},
                                     {"\t", "\\t"},
                                     {"\f", "\\f"},
                                     {"\b", "\\b"},
                                     {"\v", "\\v"},
                                     {"\a", "\\a"}})
    cell = ReplaceAll(cell, raw, escaped);
  if (most == 0 || CountCodePoints(cell) <= most) return cell;
  return most < 4 ? std::string(FirstCodePoints(cell, most))
                  : std::string(FirstCodePoints(cell, most - 3)) + "...";
}

std::string DrawTable(const std::vector<Strings>& rows, bool right_aligned) {
  std::vector<size_t> widths(rows[0].size(), kLeastWidth);
  for (const Strings& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], WidthOf(row[i]));
  }
  Strings dashes;
  for (const size_t width : widths) dashes.emplace_back(width, '-');
  const std::string rule = "+" + Join(dashes, "+") + "+\n";
  std::string text = rule;
  for (const Strings& row : rows) {
    Strings cells;
    for (size_t i = 0; i < row.size(); ++i)
      cells.push_back(fmt::format(fmt::runtime(right_aligned ? "{:>{}}" : "{:<{}}"), row[i], widths[i]));
    text += "|" + Join(cells, "|") + "|\n" + (&row == rows.data() ? rule : "");
  }
  return text + rule;
}

std::string DrawRecords(const std::vector<Strings>& rows) {
  if (rows.size() == 1) return "(0 rows)\n";
  size_t name_width = kLeastWidth;
  size_t value_width = kLeastWidth;
  for (const Strings& row : rows) {
    size_t& width = &row == rows.data() ? name_width : value_width;
    for (const std::string& cell : row) width = std::max(width, WidthOf(cell));
  }
  std::string text;
  for (size_t row = 1; row < rows.size(); ++row) {
    text += fmt::format("{:-<{}}\n", fmt::format("-RECORD {}", row - 1), name_width + value_width + 5);
    for (size_t i = 0; i < rows[0].size(); ++i)
      text += fmt::format(" {:<{}} | {:<{}} \n", rows[0][i], name_width, rows[row][i], value_width);
  }
  return text;
}

}  // namespace

std::string DrawRows(std::vector<Strings> rows, bool has_more, int truncate, bool vertical) {
  for (Strings& row : rows) {
    for (std::string& cell : row) cell = Shortened(cell, &row == rows.data() ? 0 : std::max(truncate, 0));
  }
  const std::string text = vertical ? DrawRecords(rows) : DrawTable(rows, truncate > 0);
  return text +
         (has_more ? fmt::format("only showing top {} {}", rows.size() - 1, rows.size() == 2 ? "row" : "rows")
                   : "");
}

}  // namespace lakepipe::server::connect
