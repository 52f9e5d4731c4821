// A kernel matrix whose values are computed whenever they are needed. For narrow rows that
// is faster than fetching them from memory.
#pragma once

#include "kernel/kernel_matrix.hpp"
#include "kernel/products.hpp"

namespace softmargin {

template <class Real>
class ComputedMatrix : public KernelMatrix<Real> {
 public:
  ComputedMatrix(const FeatureSpace& space, const Matrix& x, Team& team)
      : space_(space), x_(x), team_(team), panel_(space) {}

  void block(Rows rows, Real* out, size_t stride) override {
    panel_.choose(x_, rows, team_);
    panel_.for_each_row(x_, rows, team_, [&](size_t r, const Real* values) {
      std::copy_n(values, rows.size(), out + r * stride);
    });
  }

  std::vector<double> multiply(Rows targets, const Terms& sources) override {
    using V = Pack<Real, kTileColumns<Real>>;
    std::vector<double> sums(targets.size());
    if (targets.empty()) return sums;
    Panel<Real>::for_each_chunk(sources.rows.size(), [&](size_t first, size_t size) {
      panel_.choose(x_, Rows(sources.rows).subspan(first, size), team_);
      Buffer<Real> factors(panel_.stride());
      std::copy_n(&sources.factors[first], size, factors.data());
      panel_.for_each_row(x_, targets, team_, [&](size_t t, const Real* values) {
        V sum = 0;
        for (size_t c = 0; c < factors.size(); c += V::kSize) {
          sum += V::load(values + c) * V::load(&factors[c]);
        }
        sums[t] += sum.sum();
      });
    });
    return sums;
  }

  void multiply_many(Rows targets, Rows sources, const Matrix& factors, double* sums) override {
    add_products<Real>(space_, x_, targets, x_, sources, factors, sums, team_);
  }

 protected:
  const FeatureSpace& space_;
  const Matrix& x_;
  Team& team_;
  Panel<Real> panel_;
};

}  // namespace softmargin
