// Turns svmlight text into rows. Each line is
//
//   [label[,label]...] [qid:integer] [index:value]... [# comment]
//
// and ends in LF, CRLF or CR. A line with nothing before its comment is no row.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace softmargin {

struct ParseOptions {
  int first_index = 0;  // the index of column 0
  bool single_precision = false;
  bool needs_query_ids = false;
};

struct ParsedRows {
  // One for each row.
  std::vector<int64_t> lines;  // counted from 1
  std::vector<int64_t> label_counts;
  std::vector<int64_t> sizes;
  std::vector<int64_t> query_ids;  // only if they are needed

  // Row after row. Columns rise within a row, and +0 is left out.
  std::vector<double> labels;
  std::vector<int32_t> columns;
  std::vector<double> values;

  int64_t width = 0;  // A zero in the text counts towards it.
  int64_t lines_read = 0;

  // Why the last line read was refused, if it was. "{}" stands for the culprit.
  std::string fault;
  std::string culprit;
};

// `text` holds whole lines.
[[nodiscard]] ParsedRows parse_svmlight(std::string_view text, const ParseOptions& options);

}  // namespace softmargin
