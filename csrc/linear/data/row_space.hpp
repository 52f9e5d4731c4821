// A few very wide rows, in the coordinates of the space that they span.
//
// The machines see X only through the inner products of its rows. With XXᵀ = UᵀU, the rows of Uᵀ
// have the same ones, and are as short as X is. Weights v on them stand for W = XᵀU⁻¹v.
//
// If the intercept is free, the rows are measured from their mean.
#pragma once

#include "base/symmetric.hpp"
#include "linear/train.hpp"

namespace softmargin {

// Dense, with a row for each output.
struct Planes {
  OwnedMatrix weights;
  std::vector<double> intercepts;
};

class RowSpace {
 public:
  RowSpace(const Matrix& x, bool centre, Team& team);  // x is dense

  Matrix coordinates() const { return coordinates_.view(); }

  // `weights` is outputs × features.
  Planes project(const Matrix& weights, const double* intercepts) const;
  // `weights` is dense, and coordinates × outputs.
  Planes lift(const Matrix& weights, const double* intercepts) const;

 private:
  static constexpr size_t kSlice = 1024;

  // Calls f(k, value) for `count` centred values of row i, from column `first`.
  template <class F>
  void read(size_t i, size_t first, size_t count, F f) const;
  double mean_score(const double* weights) const;

  const Matrix& x_;
  Team& team_;
  std::vector<double> mean_;
  Cholesky factor_;
  OwnedMatrix coordinates_;
};

}  // namespace softmargin
