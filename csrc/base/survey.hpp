// One pass that checks a caller's matrix before anything else reads it.
#pragma once

#include <cstdint>

#include "base/matrix.hpp"
#include "base/monitor.hpp"

namespace softmargin {

struct Survey {
  int64_t bad_index_row = -1;  // the first row with a column outside the matrix
  int64_t bad_value_row = -1;  // the first whose squared norm is not finite
  bool has_duplicates = false;
  int64_t nonzeros = 0;  // for CSR, stored entries
  double largest_squared_norm = 0;
  double total_squared_norm = 0;
  double total_root_length = 0;  // Σ √‖x‖
};

// The row offsets must be sound already.
[[nodiscard]] Survey survey(const Matrix& x, bool seek_duplicates, const Supervision& supervision);

// Whether these rows, which must lie one after another, have only columns inside the matrix.
[[nodiscard]] bool has_sound_indices(const Matrix& x, size_t begin, size_t end);

}  // namespace softmargin
