// Each kind of machine, written as the dual problem of dual.hpp.
#pragma once

#include "kernel/smo.hpp"

namespace softmargin {

// f(x) = Σ_s k(s.row, x) · s.factor + intercept, with the rows in rising order.
struct KernelMachine {
  Terms duals;
  double intercept = 0;
  KernelOutcome outcome;
};

// `start` holds dual variables near the solution, or none.
[[nodiscard]] KernelMachine train_machine(const Context& context, Rows rows, const Labels& y,
                                          const Terms& start);

}  // namespace softmargin
