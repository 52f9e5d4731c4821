// Turns rows into svmlight text, with the fewest digits that read back as the same float64.
#pragma once

#include <cstdint>
#include <string>

#include "base/matrix.hpp"

namespace softmargin {

struct Targets {
  const double* labels = nullptr;
  const int64_t* label_offsets = nullptr;  // Row i has labels offsets[i] to offsets[i + 1].
  const int64_t* query_ids = nullptr;      // optional
};

struct FormatOptions {
  int first_index = 0;       // the index of column 0
  bool marks_width = false;  // The first row names the last column, even if that holds zero.
};

// Columns must rise within a row.
[[nodiscard]] std::string format_svmlight(const Matrix& x, const Targets& targets,
                                          const FormatOptions& options);

}  // namespace softmargin
