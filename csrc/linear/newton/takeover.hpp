// When Newton's method is cheaper than coordinate descent. Costs are in passes of the latter.
#pragma once

#include "linear/newton/hessian.hpp"
#include "linear/newton/newton.hpp"

namespace softmargin {

// With many rows for each feature, the dual is curved in most directions by the loss alone, if at
// all. Coordinate descent then needs passes in proportion to √(C ‖x‖²).
inline double expected_passes(const Problem& problem) {
  double stiffness = 0;
  for (const Example& example : problem.examples) stiffness += example.cost * example.norm;
  return 5 + 8 * std::sqrt(stiffness / problem.examples.size());
}

// How many passes, shared by some machines, cost as much as Newton's method for each of them.
inline double patience_for(const Problem& problem, size_t machines, size_t outputs, bool smooth) {
  if (problem.options.plan.solver == Solver::descent) return kInfinity<double>;
  return newton_cost(problem, outputs, smooth) * std::sqrt(machines);
}

inline bool starts_with_newton(const Problem& problem, size_t machines, size_t outputs,
                               bool smooth) {
  const Solver solver = problem.options.plan.solver;
  if (solver != Solver::cheaper) return solver == Solver::newton;
  const double rows = problem.examples.size(), unknowns = (problem.x.columns + 1.0) * outputs;
  if (rows * unknowns <= 2e4 && unknowns <= 128) return true;  // Any step is nearly free.
  return rows >= 4 * problem.x.columns && can_factorise(problem, outputs) &&
         expected_passes(problem) >= patience_for(problem, machines, outputs, smooth);
}

}  // namespace softmargin
