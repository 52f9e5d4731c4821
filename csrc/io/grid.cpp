#include "io/grid.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "io/from_chars.hpp"

namespace softmargin {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// The first `wanted` or line feed, one of which must come before `end`. Takes a word at a time.
const char* find_on_line(const char* at, const char* end, char wanted) {
  constexpr uint64_t kOnes = ~uint64_t{0} / 255;
  const auto zero_bytes = [](uint64_t word) { return (word - kOnes) & ~word & kOnes << 7; };
  for (uint64_t word; std::endian::native == std::endian::little && end - at >= 8; at += 8) {
    std::memcpy(&word, at, 8);
    const uint64_t found = zero_bytes(word ^ kOnes * wanted) | zero_bytes(word ^ kOnes * '\n');
    if (found) return at + std::countr_zero(found) / 8;
  }
  while (*at != wanted && *at != '\n') ++at;
  return at;
}

Points read_number(std::string_view cell, double& number) {
  number = NAN;
  if (cell.empty() || cell == "nan" || cell == "NaN") return Points::none;
  const bool is_negative = cell[0] == '-';
  cell.remove_prefix(is_negative || cell[0] == '+');
  const char *const start = cell.data(), *const end = start + cell.size();
  const char* const point = std::find_if_not(start, end, is_digit);
  const bool has_point = point < end && *point == '.';
  if (point == start ? !has_point : *start == '0' && point - start > 1) return Points::not_numbers;
  const auto [next, error] = softmargin::from_chars(start, end, number);
  if (error != std::errc{} || next != end) return Points::not_numbers;
  number *= 1 - 2 * is_negative;
  if (!has_point) return Points::none;
  return end - point == 4 && std::all_of(point + 1, end, is_digit) ? Points::doubtful
                                                                   : Points::evident;
}

}  // namespace

bool Grid::split(std::string_view text, const Dialect& dialect, size_t width) {
  text_ = text;
  dialect_ = dialect;
  width_ = width;
  starts_ = {0};
  if (!text.ends_with('\n') || text.size() > UINT32_MAX) return false;
  for (const char* at = text.data(); at < text.data() + text.size();) {
    if (!has_ink(at)) return false;
    for (size_t column = 1; column <= width; ++column) {
      at = end_of_cell(at);
      if (!at || *at++ != (column < width ? dialect.separator : '\n')) return false;
      starts_.push_back(at - text.data());
    }
  }
  starts_.shrink_to_fit();
  return true;
}

// Null if a quote is not closed on its line.
const char* Grid::end_of_cell(const char* at) const {
  const char* const end = text_.data() + text_.size();
  while (dialect_.is_spaced && *at == ' ') ++at;
  if (!dialect_.is_quoted || *at != '"') return find_on_line(at, end, dialect_.separator);
  while (*at == '"') {
    at = find_on_line(at + 1, end, '"');
    if (*at++ == '\n') return nullptr;
  }
  return at;
}

// Whether a line surely has more than separators, quotes and Unicode's spaces.
bool Grid::has_ink(const char* at) const {
  for (; *at != '\n'; ++at) {
    const uint8_t byte = *at;
    if (byte > ' ' && byte < 0x80 && byte != '"' && *at != dialect_.separator) return true;
    if (byte > 0xC2 && (byte < 0xE1 || byte > 0xE3)) return true;  // These start no space.
  }
  return false;
}

std::string_view Grid::cell(size_t row, size_t column, std::string& scratch) const {
  const uint32_t* start = &starts_[row * width_ + column];
  std::string_view cell(text_.data() + start[0], start[1] - start[0] - 1);
  while (dialect_.is_spaced && cell.starts_with(' ')) cell.remove_prefix(1);
  if (!dialect_.is_quoted || !cell.starts_with('"')) return cell;
  scratch.clear();
  for (size_t at = 1; at + 1 < cell.size();) {
    const size_t next = std::min(cell.find('"', at) + 1, cell.size() - 1);
    scratch += cell.substr(at, next - at);
    at = next + 1;  // past the second of two quotes
  }
  return scratch;
}

bool Grid::holds(size_t column, std::string_view wanted) const {
  std::string scratch;
  for (size_t row = 0, count = rows(); row < count; ++row) {
    if (cell(row, column, scratch) == wanted) return true;
  }
  return false;
}

Points Grid::read_numbers(size_t column, double* numbers) const {
  Points points = Points::none;
  std::string scratch;
  for (size_t row = 0, count = rows(); row < count; ++row) {
    const Points found = read_number(cell(row, column, scratch), numbers[row]);
    if (found == Points::not_numbers) return found;
    points = std::max(points, found);
  }
  return points;
}

}  // namespace softmargin
