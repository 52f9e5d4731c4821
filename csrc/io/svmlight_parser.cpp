#include "io/svmlight_parser.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "io/from_chars.hpp"

namespace softmargin {
namespace {

constexpr int64_t kMaxColumns = std::numeric_limits<int32_t>::max();
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\v' || c == '\f'; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }
bool ends_word(char c) { return is_blank(c) || is_line_end(c) || c == '#'; }

// Of a number that is out of range, since from_chars does not say at which end.
bool is_below_one(std::string_view number) {
  const std::string_view digits = number.substr(0, number.find_first_of("eE"));
  const double point = std::min(digits.find('.'), digits.size());
  const double places = point - digits.find_first_of("123456789");
  const std::string_view tail = number.substr(digits.size());
  double exponent = 0;
  for (const char c : tail) {
    if ('0' <= c && c <= '9') exponent = 10 * exponent + (c - '0');
  }
  return places + (tail.find('-') == tail.npos ? exponent : -exponent) < 0;
}

struct Refusal {
  const char* fault;
  std::string culprit;
};

struct Feature {
  int32_t column;
  double value;
};

class Parser {
 public:
  Parser(std::string_view text, const ParseOptions& options, ParsedRows& rows)
      : at_(text.data()), end_(at_ + text.size()), options_(options), rows_(rows) {}

  void read_lines() {
    while (at_ < end_) {
      ++rows_.lines_read;
      skip(kByteOrderMark);  // on any line, as files get concatenated
      if (find_word()) read_row();
      at_ = std::find_if(at_, end_, is_line_end);
      skip("\r");
      skip("\n");
    }
  }

 private:
  void read_row() {
    rows_.lines.push_back(rows_.lines_read);
    read_labels();
    read_query_id();
    features_.clear();
    while (find_word()) read_feature();
    store_features();
  }

  void read_labels() {
    const size_t before = rows_.labels.size();
    if (word().find(':') == std::string_view::npos) {
      double label;
      do {
        if (!read_real(label) || !(at_word_end() || *at_ == ',')) {
          refuse("the label {} is not a number");
        }
        if (!std::isfinite(label)) refuse("the label {} is not finite");
        rows_.labels.push_back(label);
      } while (skip(","));
    }
    rows_.label_counts.push_back(rows_.labels.size() - before);
  }

  void read_query_id() {
    if (find_word() && skip("qid:")) {
      int64_t id;
      if (!read_integer(id) || !at_word_end()) refuse("the query id in {} is not a 64-bit integer");
      if (options_.needs_query_ids) rows_.query_ids.push_back(id);
    } else if (options_.needs_query_ids) {
      refuse("there is no qid: after the label, but query_id=True");
    }
  }

  void read_feature() {
    int64_t index;
    if (!read_integer(index) || !skip(":")) refuse("{} is not index:value with a whole index");
    if (index < 0) refuse("the index in {} is negative");
    if (index < options_.first_index) refuse("{} has index 0, but zero_based=False");
    const int64_t column = index - options_.first_index;
    if (column >= kMaxColumns) refuse("{} is past the limit of 2,147,483,647 columns");

    double value;
    if (!read_real(value) || !at_word_end()) refuse("the value in {} is not a number");
    if (!std::isfinite(value)) refuse("the value in {} is not finite");
    if (options_.single_precision) {
      value = static_cast<float>(value);
      if (std::isinf(value)) refuse("the value in {} is too large for float32");
    }
    features_.push_back({static_cast<int32_t>(column), value});
  }

  void store_features() {
    if (!std::ranges::is_sorted(features_, {}, &Feature::column)) {
      std::ranges::sort(features_, {}, &Feature::column);
    }
    const size_t before = rows_.values.size();
    int64_t last = -1;
    for (const auto& [column, value] : features_) {
      if (column == last) {
        throw Refusal{"the index {} occurs twice", std::to_string(last + options_.first_index)};
      }
      last = column;
      if (std::bit_cast<uint64_t>(value) == 0) continue;
      rows_.columns.push_back(column);
      rows_.values.push_back(value);
    }
    rows_.sizes.push_back(rows_.values.size() - before);
    rows_.width = std::max(rows_.width, last + 1);
  }

  bool read_integer(int64_t& number) { return read(number) == std::errc{}; }

  bool read_real(double& number) {
    const char* start = at_;
    const std::errc error = read(number);
    if (error != std::errc::result_out_of_range) return error == std::errc{};
    number = is_below_one({start, at_}) ? 0 : std::numeric_limits<double>::infinity();
    if (*start == '-') number = -number;
    return true;
  }

  template <class Number>
  std::errc read(Number& number) {
    if (end_ - at_ > 1 && at_[0] == '+' && at_[1] != '-') ++at_;  // from_chars takes no plus
    const auto [next, error] = softmargin::from_chars(at_, end_, number);
    at_ = next;
    return error;
  }

  bool skip(std::string_view expected) {
    const bool found = std::string_view(at_, end_).starts_with(expected);
    if (found) at_ += expected.size();
    return found;
  }

  // Moves to the next word, and says whether the row has one.
  bool find_word() {
    while (at_ < end_ && is_blank(*at_)) ++at_;
    word_start_ = at_;
    return !at_word_end();
  }

  bool at_word_end() const { return at_ == end_ || ends_word(*at_); }
  std::string_view word() const { return {word_start_, std::find_if(at_, end_, ends_word)}; }

  [[noreturn]] void refuse(const char* fault) const { throw Refusal{fault, std::string(word())}; }

  const char* at_;
  const char* const end_;
  const char* word_start_ = nullptr;
  const ParseOptions options_;
  ParsedRows& rows_;
  std::vector<Feature> features_;  // of the current row
};

}  // namespace

ParsedRows parse_svmlight(std::string_view text, const ParseOptions& options) {
  ParsedRows rows;
  const size_t max_entries = text.size() / std::string_view("1:1 ").size() + 1;
  rows.columns.reserve(max_entries);
  rows.values.reserve(max_entries);
  try {
    Parser(text, options, rows).read_lines();
  } catch (const Refusal& refusal) {
    rows.fault = refusal.fault;
    rows.culprit = refusal.culprit;
  }
  return rows;
}

}  // namespace softmargin
