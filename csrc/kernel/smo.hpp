// Sequential minimal optimisation on the problem of dual.hpp, in two levels.
//
// The outer level chooses a working set, has the inner level (block_solver.hpp) solve it
// loosely, and updates the gradient from the variables that moved. When many variables are
// pinned at their bounds, it solves for the others alone and catches up afterwards.
//
// Large problems are solved with single-precision kernel values first. Every gradient that
// could then decide the outcome is recomputed, and the work finished, in double precision.
#pragma once

#include <vector>

#include "kernel/dual.hpp"
#include "kernel/feature_space.hpp"
#include "kernel/train.hpp"

namespace softmargin {

struct DualSolution {
  std::vector<Variable> variables;  // in any order
  double intercept = 0;
  KernelOutcome outcome;
};

// The variables must be feasible, with true gradients. Infinite bounds mean a hard margin.
[[nodiscard]] DualSolution solve_dual(const FeatureSpace& space, const Matrix& x,
                                      std::vector<Variable> variables, const KernelOptions& options,
                                      Team& team, Allowance& allowance);

}  // namespace softmargin
