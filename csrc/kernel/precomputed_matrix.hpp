// The caller's own kernel matrix, which is dense, square and symmetric.
#pragma once

#include "base/matrix.hpp"
#include "base/team.hpp"
#include "kernel/kernel_matrix.hpp"

namespace softmargin {

class PrecomputedMatrix : public KernelMatrix<double> {
 public:
  PrecomputedMatrix(const Matrix& values, Team& team) : values_(values), team_(team) {}

  void block(Rows rows, double* out, size_t stride) override {
    team_.for_ranges(rows.size(), grain_for(4 * rows.size()), [&](size_t begin, size_t end) {
      for (size_t r = begin; r < end; ++r) {
        values_.visit_row(rows[r], [&](auto row) {
          for (size_t c = r; c < rows.size(); ++c) out[r * stride + c] = row.values[rows[c]];
        });
      }
    });
    for (size_t r = 0; r < rows.size(); ++r) {
      for (size_t c = 0; c < r; ++c) out[r * stride + c] = out[c * stride + r];
    }
  }

  std::vector<double> multiply(Rows targets, const Terms& sources) override {
    std::vector<double> sums(targets.size());
    team_.for_ranges(targets.size(), 2048, [&](size_t begin, size_t end) {
      for (size_t s = 0; s < sources.rows.size(); ++s) {
        values_.visit_row(sources.rows[s], [&, factor = sources.factors[s]](auto row) {
          for (size_t t = begin; t < end; ++t) sums[t] += factor * row.values[targets[t]];
        });
      }
    });
    return sums;
  }

 private:
  const Matrix& values_;
  Team& team_;
};

}  // namespace softmargin
