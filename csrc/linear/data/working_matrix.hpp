// X as the linear solvers read it: in place, or as a compact copy no larger than X.
//
// A sparse copy numbers only the features that occur in two rows or more, which on text
// leaves the weights a third as large. The others, the lone features, are kept aside.
// Its rows lie in random order, so that a sweep can visit them in runs.
//
// A dense copy is centred if the intercept is free.
#pragma once

#include <vector>

#include "base/owned_matrix.hpp"
#include "base/row_ops.hpp"
#include "base/team.hpp"
#include "linear/problem.hpp"

namespace softmargin {

class WorkingMatrix {
 public:
  static constexpr int32_t kAbsent = -1;

  WorkingMatrix(const Matrix& x, const LinearOptions& options, Team& team);

  const Matrix& shared() const { return shared_; }
  const Matrix& lone() const { return lone_; }  // in X's columns; no rows if there are none
  size_t original_columns() const { return original_columns_; }

  // Column numbers of the shared part rise with X's.
  size_t original_column(size_t j) const { return lone_.rows == 0 ? j : originals_[j]; }
  int64_t working_column(size_t original) const;  // or kAbsent

  // By how much centring raises the intercept of a solution's column k.
  template <class Real>
  double origin_score(const Solution<Real>& solution, size_t k) const {
    const DenseRow<float> origin{origin_.data(), origin_.size()};
    return dot<double, 1>(origin, solution.weights.data() + k, solution.width)[0];
  }

  bool is_shuffled() const { return !places_.empty(); }
  // A row's place in memory, among the rows.
  size_t place_of(size_t row) const { return is_shuffled() ? places_[row] : row; }

  // In order of place.
  Buffer<Example> examples(std::vector<int32_t> rows, const Labels& y, Team& team) const;

 private:
  template <class Value>
  void copy_sparse(const Matrix& x, uint64_t seed, Team& team);
  void copy_dense(const Matrix& x, bool centre, Team& team);
  void measure(size_t row);

  size_t original_columns_;
  OwnedMatrix copy_;
  Matrix shared_, lone_;
  Buffer<int64_t> begins_, splits_, ends_;  // a row's shared entries come before its lone ones
  std::vector<int32_t> places_, originals_;
  std::vector<float> origin_;
  std::vector<double> norms_, lone_norms_;
};

}  // namespace softmargin
