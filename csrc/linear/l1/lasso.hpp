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
  // `bias` is as long as the residuals, or empty.
  Lasso(std::vector<double> residuals, std::vector<double> bias);

  // Gives the column that is being built an entry, and then ends it.
  void add_entry(int32_t row, double value) {
    rows_.push_back(row);
    values_.push_back(value);
  }
  void add_column(double weight, double damping);

  // Runs until no optimality condition is violated by more than `aim`, or for a bounded time.
  void solve(double aim, Team& team);

  double weight(size_t j) const { return columns_[j].weight; }
  double intercept_change() const { return bias_norm_ > 0 ? along_bias_ / bias_norm_ : 0; }

 private:
  struct Column {
    size_t begin, end;
    double start, weight, damping;
    double along_bias;  // its component along the unit bias
    double curvature;
  };

  struct Coordinate {
    Column* column;
    double from, force;
    double direction = 0, shift = 0;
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

  std::vector<double> residuals_, bias_;
  double bias_norm_ = 0, along_bias_ = 0;  // the second is the residuals' component
  std::vector<int32_t> rows_;
  std::vector<double> values_;
  std::vector<Column> columns_;
};

}  // namespace softmargin
