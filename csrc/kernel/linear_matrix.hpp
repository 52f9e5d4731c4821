// The linear kernel's matrix, which multiplies as X (Xᵀ β) and so forms no kernel value.
#pragma once

#include "kernel/computed_matrix.hpp"

namespace softmargin {

class LinearMatrix : public ComputedMatrix<double> {
 public:
  LinearMatrix(const FeatureSpace& space, const Matrix& x, Team& team)
      : ComputedMatrix(space, x, team), weights_(x.columns) {}

  std::vector<double> multiply(Rows targets, const Terms& sources) override {
    std::vector<double> scratch, sums(targets.size());
    for (size_t s = 0; s < sources.rows.size(); ++s) {
      space_.visit_row(x_, sources.rows[s], scratch, [&](auto row) {
        add_scaled(row, Pack<double, 1>(sources.factors[s]), weights_.data(), 1);
      });
    }
    team_.for_ranges(targets.size(), grain_for(space_.cost()), [&](size_t begin, size_t end) {
      std::vector<double> scratch;
      for (size_t t = begin; t < end; ++t) {
        space_.visit_row(x_, targets[t], scratch,
                         [&](auto row) { sums[t] = dot<double, 1>(row, weights_.data(), 1)[0]; });
      }
    });
    if (space_.is_dense()) {
      weights_.reset(x_.columns);
    } else {
      for (const size_t i : sources.rows)
        x_.for_each_entry(i, [&](size_t j, auto) { weights_[j] = 0; });
    }
    return sums;
  }

  void multiply_many(Rows targets, Rows sources, const Matrix& factors, double* sums) override {
    KernelMatrix::multiply_many(targets, sources, factors, sums);
  }

 private:
  Buffer<double> weights_;  // zero between calls
};

}  // namespace softmargin
