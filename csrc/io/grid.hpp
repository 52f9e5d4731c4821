// A block of delimited text in which every line is a full row, read a column at a time.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace softmargin {

// Quotes are as in RFC 4180, and within a cell that does not start with one they are text.
struct Dialect {
  char separator;
  bool is_spaced;  // whether to skip the spaces at the start of a cell
  bool is_quoted;
};

// What a column of numbers says of its decimal mark. A point before three digits is doubtful,
// since it may separate thousands.
enum class Points : int { not_numbers = -1, none, doubtful, evident };

class Grid {
 public:
  // Borrows UTF-8 text that ends in a line feed. False if a line has another number of cells or
  // a broken quote, or may be blank.
  [[nodiscard]] bool split(std::string_view text, const Dialect& dialect, size_t width);

  size_t rows() const { return (starts_.size() - 1) / width_; }

  // The view lasts until `scratch` changes.
  std::string_view cell(size_t row, size_t column, std::string& scratch) const;

  bool holds(size_t column, std::string_view wanted) const;

  // Takes only numbers as programs write them, so not 007. A missing one is NaN.
  [[nodiscard]] Points read_numbers(size_t column, double* numbers) const;

 private:
  const char* end_of_cell(const char* at) const;
  bool has_ink(const char* at) const;

  std::string_view text_;
  Dialect dialect_{};
  size_t width_ = 1;
  std::vector<uint32_t> starts_;  // of each cell, by rows, and then the end of the text
};

}  // namespace softmargin
