// The grid against a reader that takes one character at a time.
#include <cmath>
#include <optional>

#include "harness.hpp"
#include "io/grid.hpp"

namespace softmargin {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::optional<Rows> plain_rows(std::string_view text, const Dialect& dialect) {
  enum { start, bare, quoted, closed } state = start;
  Rows rows = {{""}};
  for (const char c : text) {
    if (state == quoted) {
      if (c == '"') state = closed;
      if (c != '"') rows.back().back() += c;
    } else if (c == '\n' || c == dialect.separator) {
      if (c == '\n') rows.emplace_back();
      rows.back().emplace_back();
      state = start;
    } else if (c == '"' && dialect.is_quoted && state != bare) {
      if (state == closed) rows.back().back() += c;
      state = quoted;
    } else if (state == closed) {
      return std::nullopt;
    } else if (state == bare || c != ' ' || !dialect.is_spaced) {
      rows.back().back() += c;
      state = bare;
    }
  }
  rows.pop_back();
  return rows;
}

void check_column(const Grid& grid, const Rows& rows, size_t column) {
  std::vector<double> numbers(rows.size());
  const bool has_numbers = grid.read_numbers(column, numbers.data()) != Points::not_numbers;
  std::string scratch;
  for (size_t row = 0; row < rows.size(); ++row) {
    const std::string& cell = rows[row][column];
    REQUIRE(grid.cell(row, column, scratch) == cell);
    if (!has_numbers || cell.empty()) continue;
    char* end;
    const double number = std::strtod(cell.c_str(), &end);
    REQUIRE(end == cell.data() + cell.size());
    REQUIRE(std::isnan(number) ? std::isnan(numbers[row]) : number == numbers[row]);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* input, size_t size) {
  if (size < 1) return 0;
  const Dialect dialect{",;\t."[input[0] & 3], bool(input[0]& 4), bool(input[0]& 8)};
  const size_t width = 1 + input[0] / 64;
  const std::string_view text(reinterpret_cast<const char*>(input) + 1, size - 1);
  Grid grid;
  if (!grid.split(text, dialect, width)) return 0;
  const std::optional<Rows> rows = plain_rows(text, dialect);
  REQUIRE(rows && rows->size() == grid.rows());
  for (const auto& row : *rows) REQUIRE(row.size() == width);
  for (size_t column = 0; column < width; ++column) check_column(grid, *rows, column);
  return 0;
}

}  // namespace softmargin
