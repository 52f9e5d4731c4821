// Dense symmetric matrices, of which only the upper triangle is kept up to date.
#pragma once

#include <numeric>

#include "base/buffer.hpp"
#include "base/team.hpp"
#include "base/tile.hpp"

namespace softmargin {

// Rows and columns are padded to whole tiles.
inline size_t padded_order(size_t order) {
  return round_up(order, std::lcm(kTileRows, kTileColumns<double>));
}

// The upper triangle of Σ_k v_k v_kᵀ, over `count` vectors. fill(first, size, vectors) writes out
// some of them, in padded rows.
Buffer<double> sum_squares(size_t count, size_t order, Team& team,
                           const std::function<void(size_t, size_t, double*)>& fill);

class Cholesky {
 public:
  explicit Cholesky(size_t order);

  double& operator()(size_t row, size_t column) { return matrix_[row * stride_ + column]; }

  // Replaces A by U, where UᵀU = A. Pivots lost to rounding are raised to its level, so
  // a matrix that is singular in floating point gives the factor of a nearby one.
  void factorise(Team& team);

  void solve_lower(double* vector) const;  // vector ← U⁻ᵀ vector
  void solve_upper(double* vector) const;  // vector ← U⁻¹ vector
  void solve(double* vector) const {
    solve_lower(vector);
    solve_upper(vector);
  }

 private:
  size_t order_;
  size_t stride_;
  Buffer<double> matrix_;
};

}  // namespace softmargin
