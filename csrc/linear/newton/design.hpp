// The rows as Newton's method sees them: z_i = (x_i − μ, 1).
//
// Moving the origin to the mean μ changes nothing when the intercept is free, and removes
// the worst of the ill conditioning. It is done in the algebra, so sparse rows stay sparse.
// Without a free intercept μ = 0, and without any the last coordinate is 0.
//
// A table is (features + 1) × width, with the intercepts in its last row.
#pragma once

#include <functional>

#include "base/row_ops.hpp"
#include "base/team.hpp"
#include "linear/problem.hpp"

namespace softmargin {

inline double inner(const Buffer<double>& a, const Buffer<double>& b) {
  return contiguous_dot<double>(a.data(), b.data(), a.size());
}

class Design {
 public:
  Design(const Problem& problem, size_t width, Team& team);

  size_t width() const { return width_; }
  size_t features() const { return problem_.x.columns; }
  size_t table_size() const { return (features() + 1) * width_; }
  size_t row_cost() const { return problem_.x.mean_row_size() + 16; }
  const Problem& problem() const { return problem_; }
  const std::vector<double>& mean() const { return mean_; }
  double bias() const { return problem_.options.intercept == Intercept::none ? 0 : 1; }

  // The examples, with norms measured from the mean.
  std::vector<Example> centred_examples() const;

  // The scores of x = 0.
  std::vector<double> scores_at_origin(const double* table) const;

  // scores = x_i · table, to which scores_at_origin must be added.
  void multiply(size_t example, const double* table, double* scores) const;

  // Σ z_i ⊗ factors over `count` terms. term(at, factors) sets the factors and returns i.
  Buffer<double> sum_rows(size_t count, const std::function<size_t(size_t, double*)>& term) const;

  // Writes z_i, times a factor, out in full.
  void expand(size_t example, double factor, double* z) const;

 private:
  const Problem& problem_;
  size_t width_;
  Team& team_;
  std::vector<double> mean_;
};

}  // namespace softmargin
