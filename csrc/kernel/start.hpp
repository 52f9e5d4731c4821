// Where SMO should start on many rows.
//
// From zero, a working set of a thousand rows bends the whole model to suit itself, and the next
// one bends it back, at the price of every row's gradient each time. So regions of near rows are
// first solved alone, then unions of those, as in Hsieh, Si and Dhillon's divide and conquer
// (2014). Each region keeps its own Σ β, so the variables stay feasible throughout.
#pragma once

#include "kernel/smo.hpp"

namespace softmargin {

// Moves feasible variables nearer to the optimum, and reorders them. Returns the number of steps.
int64_t solve_regions(const Context& context, std::span<Variable> variables);

}  // namespace softmargin
