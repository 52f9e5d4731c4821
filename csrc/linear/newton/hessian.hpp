// The linear system of one Newton step:
//
//   H = R + Σ_i z_i z_iᵀ ⊗ J_i,   J_i = weight_i · (projection onto row i's free set).
//
// R is the identity, but for the intercepts. A free set holds outputs; for the Crammer–Singer
// loss, whose dual variables sum to zero, the projection also takes out their mean.
#pragma once

#include "base/symmetric.hpp"
#include "linear/newton/design.hpp"

namespace softmargin {

struct FreeSets {
  struct FreeSet {
    size_t example;
    double weight;
    size_t begin, end;  // in `outputs`
  };
  std::vector<FreeSet> sets;
  std::vector<int32_t> outputs;
  bool zero_sum = false;

  std::span<const int32_t> outputs_of(const FreeSet& free_set) const {
    return std::span(outputs).subspan(free_set.begin, free_set.end - free_set.begin);
  }

  // J_i[k, l] = weight · ([k = l] − mean_share).
  double mean_share(const FreeSet& free_set) const {
    return zero_sum ? 1.0 / (free_set.end - free_set.begin) : 0;
  }
};

// Whether H, or at least its diagonal blocks, fit in the memory allowed for them.
bool can_factorise(const Problem& problem, size_t outputs);

// Solves by conjugate gradients. They start with a diagonal preconditioner, and whenever
// they have cost as much as factorising H would, H is factorised and preconditions them.
class HessianSolver {
 public:
  HessianSolver(const Design& design, size_t outputs, Team& team);

  // An approximate H⁻¹ right. `intercept_ridge` is R on the intercepts.
  Buffer<double> solve(const FreeSets& free_sets, double intercept_ridge,
                       const Buffer<double>& right, const Allowance& allowance);

  // In passes over one stored entry, as are the other costs. Infinite if H is too large.
  static double factorisation_cost(const Problem& problem, size_t outputs, double free_sets);

 private:
  Buffer<double> multiply(const Buffer<double>& table) const;
  Buffer<double> precondition(const Buffer<double>& table) const;
  void find_diagonal();
  void factorise();

  const Design& design_;
  size_t outputs_;
  size_t outputs_per_factor_;  // all of them, or 1 if only the diagonal blocks of H fit
  Team& team_;
  const FreeSets* free_sets_ = nullptr;
  double intercept_ridge_ = 0;
  Buffer<double> diagonal_;
  std::vector<Cholesky> factors_;
  double spent_ = 0;  // since the last factorisation
};

}  // namespace softmargin
