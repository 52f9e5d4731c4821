// The svmlight parser. An input is a byte of options, a byte that says where to cut, and the text.
#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>

#include "harness.hpp"
#include "io/svmlight_formatter.hpp"
#include "io/svmlight_parser.hpp"

namespace softmargin {
namespace {

std::optional<double> real_of(std::string_view word) {
  if (word.empty() || word.find_first_not_of("0123456789+-.eE") != word.npos) return {};
  const std::string copy(word);
  char* end;
  const double number = strtod(copy.c_str(), &end);
  return *end == 0 && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

std::optional<int64_t> integer_of(std::string_view word) {
  if (word.empty() || word.find_first_not_of("0123456789+-") != word.npos) return {};
  const std::string copy(word);
  char* end;
  errno = 0;
  const int64_t number = strtoll(copy.c_str(), &end, 10);
  return *end == 0 && errno == 0 ? std::optional(number) : std::nullopt;
}

// A plain reading of the format, on the C library's numbers. Says whether the line is sound.
bool read_plainly(std::string_view line, const ParseOptions& options, ParsedRows& rows) {
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  const auto words = split(line.substr(0, line.find('#')), " \t\v\f");
  auto word = words.begin();
  if (words.empty()) return true;

  int64_t labels = 0;
  if (word->find(':') == line.npos) {
    labels = std::count(word->begin(), word->end(), ',') + 1;
    const auto parts = split(*word++, ",");
    if (std::ssize(parts) != labels) return false;
    for (const auto part : parts) {
      if (!real_of(part)) return false;
      rows.labels.push_back(*real_of(part));
    }
  }
  rows.label_counts.push_back(labels);

  const bool has_id = word != words.end() && word->starts_with("qid:");
  const auto id = has_id ? integer_of(word++->substr(4)) : std::nullopt;
  if (!id && (has_id || options.needs_query_ids)) return false;
  if (options.needs_query_ids) rows.query_ids.push_back(*id);

  std::map<int64_t, double> features;
  for (; word != words.end(); ++word) {
    const size_t colon = word->find(':');
    const auto index = integer_of(word->substr(0, colon));
    auto value = real_of(word->substr(colon + 1));
    if (colon == line.npos || !index || !value || *index < options.first_index) return false;
    if (options.single_precision && std::isinf(*(value = float(*value)))) return false;
    const int64_t column = *index - options.first_index;
    if (column >= INT32_MAX || !features.emplace(column, *value).second) return false;
    rows.width = std::max(rows.width, column + 1);
  }
  std::erase_if(features, [](auto entry) { return std::bit_cast<uint64_t>(entry.second) == 0; });
  rows.sizes.push_back(features.size());
  for (const auto [column, value] : features) {
    rows.columns.push_back(column);
    rows.values.push_back(value);
  }
  return true;
}

bool have_same_rows(const ParsedRows& a, const ParsedRows& b) {
  const auto content = [](const ParsedRows& r) {
    return std::tie(r.label_counts, r.labels, r.query_ids, r.sizes, r.columns, r.values);
  };
  return content(a) == content(b);
}

void check_against_plain_reading(std::string_view text, const ParseOptions& options,
                                 const ParsedRows& rows) {
  ParsedRows plain;
  bool is_sound = true;
  while (is_sound && !text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : !text.empty());
    is_sound = read_plainly(line, options, plain);
    plain.lines.resize(plain.sizes.size(), ++plain.lines_read);
  }
  REQUIRE(rows.fault.empty() == is_sound && rows.lines_read == plain.lines_read);
  if (!is_sound) return;
  REQUIRE(have_same_rows(rows, plain) && rows.lines == plain.lines && rows.width == plain.width);
}

// Files are parsed in blocks of whole lines.
void check_cut(std::string_view text, size_t near, const ParseOptions& options,
               const ParsedRows& rows) {
  const size_t cut = text.find('\n', near) + 1;
  const ParsedRows head = parse_svmlight(text.substr(0, cut), options);
  ParsedRows tail;
  if (head.fault.empty()) tail = parse_svmlight(text.substr(cut), options);
  REQUIRE(head.fault + tail.fault == rows.fault && head.culprit + tail.culprit == rows.culprit);
  REQUIRE(head.lines_read + tail.lines_read == rows.lines_read);
  REQUIRE(head.values.size() + tail.values.size() == rows.values.size());
}

std::vector<int64_t> offsets_of(const std::vector<int64_t>& sizes) {
  std::vector<int64_t> offsets(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), offsets.begin() + 1);
  return offsets;
}

void check_round_trip(const ParseOptions& options, const ParsedRows& rows) {
  const auto offsets = offsets_of(rows.sizes), label_offsets = offsets_of(rows.label_counts);
  const Matrix x{.rows = rows.sizes.size(),
                 .columns = static_cast<size_t>(rows.width),
                 .values = rows.values.data(),
                 .indices = rows.columns.data(),
                 .begins = offsets.data(),
                 .ends = offsets.data() + 1};
  const Targets targets{rows.labels.data(), label_offsets.data(),
                        options.needs_query_ids ? rows.query_ids.data() : nullptr};
  const ParsedRows again =
      parse_svmlight(format_svmlight(x, targets, {options.first_index, true}), options);
  REQUIRE(again.fault.empty() && have_same_rows(again, rows) && again.width == rows.width);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* input, size_t size) {
  if (size < 2) return 0;
  const ParseOptions options{input[0] & 1, bool(input[0] & 2), bool(input[0] & 4)};
  const std::string_view text(reinterpret_cast<const char*>(input) + 2, size - 2);
  const ParsedRows rows = parse_svmlight(text, options);
  check_against_plain_reading(text, options, rows);
  check_cut(text, input[1], options, rows);
  if (rows.fault.empty() && rows.width > 0) check_round_trip(options, rows);
  return 0;
}

}  // namespace softmargin
