// Sequential minimal optimisation on the problem of dual.hpp, in two levels.
//
// The outer level chooses a working set, has the inner level (block_solver.hpp) solve it
// loosely, and updates the gradient from the variables that moved. When many variables are
// pinned at their bounds, it solves for the others alone and catches up afterwards.
//
// Large problems are solved with single-precision kernel values first. Unless their error
// is negligible, every gradient that could decide the outcome is then recomputed, and the work
// finished, in double precision.
#pragma once

#include <vector>

#include "kernel/context.hpp"
#include "kernel/dual.hpp"

namespace softmargin {

// Improves feasible variables in place, and reorders them. Infinite bounds mean a hard margin.
[[nodiscard]] KernelOutcome solve_dual(const Context& context, std::span<Variable> variables,
                                       double tol, int64_t steps_so_far = 0);

// For a start: as cheaply as can be, and with no check. Returns the number of steps.
int64_t solve_roughly(const Context& context, std::span<Variable> variables, double tol);

// The value that each group's free gradients share at the optimum. With one group, that is
// the intercept, and both are the same.
std::array<double, 2> gradient_levels(std::span<const Variable> variables);

}  // namespace softmargin
