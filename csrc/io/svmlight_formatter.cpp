#include "io/svmlight_formatter.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <string_view>

namespace softmargin {
namespace {

// " 2147483647:-2.2250738585072014e-308" is the longest word.
constexpr size_t kLongestWord = 36;

// Writes into memory that is known to be large enough.
class Pen {
 public:
  explicit Pen(char* at) : at_(at) {}
  char* position() const { return at_; }

  Pen& operator<<(std::string_view text) {
    at_ = std::ranges::copy(text, at_).out;
    return *this;
  }

  Pen& operator<<(int64_t number) {
    at_ = std::to_chars(at_, at_ + kLongestWord, number).ptr;
    return *this;
  }

  // Whole numbers get no exponent: other readers expect class 100000, not 1e+05.
  Pen& operator<<(double number) {
    const bool is_whole = number != 0 && std::abs(number) < 1e15 && number == std::trunc(number);
    if (is_whole) return *this << static_cast<int64_t>(number);
    at_ = std::to_chars(at_, at_ + kLongestWord, number).ptr;
    return *this;
  }

 private:
  char* at_;
};

size_t label_count(const Targets& targets, size_t i) {
  return targets.label_offsets[i + 1] - targets.label_offsets[i];
}

void format_row(const Matrix& x, const Targets& targets, const FormatOptions& options, size_t i,
                Pen& pen) {
  const size_t labels = label_count(targets, i);
  for (size_t at = 0; at < labels; ++at) {
    pen << (at > 0 ? "," : "") << targets.labels[targets.label_offsets[i] + at];
  }
  if (targets.query_ids) pen << " qid:" << targets.query_ids[i];

  size_t width = 0;
  const auto write_feature = [&](size_t column, double value) {
    pen << " " << static_cast<int64_t>(column + options.first_index) << ":" << value;
    width = column + 1;
  };
  x.for_each_entry(i, [&](size_t column, double value) {
    if (std::bit_cast<uint64_t>(value) != 0) write_feature(column, value);
  });
  const bool is_blank = labels == 0 && width == 0;  // Readers would skip the line.
  const bool must_reach_end = is_blank || (i == 0 && options.marks_width);
  if (must_reach_end && width < x.columns) write_feature(x.columns - 1, 0);
  pen << "\n";
}

}  // namespace

std::string format_svmlight(const Matrix& x, const Targets& targets, const FormatOptions& options) {
  std::string text, line;
  for (size_t i = 0; i < x.rows; ++i) {
    const size_t words = label_count(targets, i) + x.row_size(i) + 3;  // qid, a zero, a line end
    line.resize(std::max(line.size(), words * kLongestWord));
    Pen pen(line.data());
    format_row(x, targets, options, i, pen);
    text.append(line.data(), pen.position());
  }
  return text;
}

}  // namespace softmargin
