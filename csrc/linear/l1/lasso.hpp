// The model that a step of the L1 solver minimises over Δ, and over δ if there is a `bias`:
//
//   ½‖r − A Δ − δ bias‖² + ½ Σ_j damping_j Δ_j² + ‖w + Δ‖₁.
//
// Coordinate descent finds which weights are non-zero, and conjugate gradients on those get
// through what correlated columns make slow. δ is kept optimal by taking the bias out of each
// column, in the algebra only.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/matrix.hpp"
#include "base/team.hpp"

namespace softmargin {

class Lasso {
 public:
  // `bias` is as long as the residuals, or empty. Column j has at most capacities[j] entries.
  Lasso(std::vector<double> residuals, std::vector<double> bias, std::span<const size_t> capacities,
        Team& team);

  // A column is built by writing its rows and values here, and then ending it. Several may be
  // built at once.
  std::pair<int32_t*, double*> room_of(size_t j) {
    return {rows_.data() + columns_[j].begin, values_.data() + columns_[j].begin};
  }
  void end_column(size_t j, size_t size, double weight, double damping);

  // For sharing work on the columns: how many make a task, and how many sums over the rows pay.
  size_t grain() const {
    return grain_for(4 * rows_.size() / std::max<size_t>(columns_.size(), 1));
  }
  size_t parts() const { return Team::parts_for(rows_.size(), residuals_.size()); }

  // Runs until no optimality condition is violated by more than `aim`, or for a bounded time.
  void solve(double aim);

  double weight(size_t j) const { return columns_[j].weight; }
  double intercept_change() const { return bias_norm_ > 0 ? along_bias_ / bias_norm_ : 0; }

 private:
  struct Column {
    size_t begin = 0, end = 0;
    double start = 0, weight = 0, damping = 0;
    double along_bias = 0;  // its component along the unit bias
    double curvature = 0;
  };

  struct Coordinate {
    Column* column;
    double from;
    double force = 0, direction = 0, shift = 0;
  };

  SparseRow<double, int32_t> entries(const Column& column) const {
    return {values_.data() + column.begin, rows_.data() + column.begin, column.end - column.begin};
  }
  double negative_gradient(const Column& column) const;  // of the smooth part
  void move(Column& column, double weight);
  double sweep();
  double objective() const;
  std::vector<Coordinate> shifts_on_support(double aim);
  void descend_on_support(double aim);

  Team& team_;
  std::vector<double> residuals_, bias_;
  double bias_norm_ = 0, along_bias_ = 0;  // the second is the residuals' component
  Buffer<int32_t> rows_;
  Buffer<double> values_;
  std::vector<Column> columns_;
};

}  // namespace softmargin
