#pragma once

#include <vector>

#include "kernel/dual.hpp"

namespace softmargin {

// The positions of at most `capacity` variables, in rising order: the worst violators on
// both sides, and free variables of the last set, without which the sets would undo each
// other's work. Marks them as chosen in set `number`.
std::vector<size_t> choose_working_set(std::span<Variable> variables, const Extremes& extremes,
                                       size_t capacity, int32_t number);

}  // namespace softmargin
