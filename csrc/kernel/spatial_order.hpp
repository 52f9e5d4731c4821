// An order of rows in which neighbours in the list tend to be neighbours in space.
#pragma once

#include "base/team.hpp"
#include "kernel/kernel_matrix.hpp"

namespace softmargin {

// The leaves of a k-d tree from left to right. Each split halves the widest column of a sample.
std::vector<int32_t> in_spatial_order(const Matrix& x, Rows rows, Team& team);

// Writes a row's values, zeros included.
inline void copy_row(const Matrix& x, size_t i, double* out) {
  if (x.is_sparse()) std::fill_n(out, x.columns, 0);
  x.for_each_entry(i, [&](size_t j, double value) SOFTMARGIN_INLINE { out[j] = value; });
}

}  // namespace softmargin
