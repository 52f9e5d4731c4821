// The dual problem of a kernel machine, in signed variables:
//
//   maximise    Σ_i t_i β_i − ½ Σ_ij β_i β_j K(row_i, row_j)
//   subject to  lower_i ≤ β_i ≤ upper_i,  with Σ_i β_i held where it starts.
//
// For classification t_i = y_i and β_i = y_i α_i. With the gradient g = t − Kβ, a point is
// optimal when no variable that can rise has a larger g than one that can fall. The largest
// such difference is the KKT violation, and the intercept lies between the two.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>

namespace softmargin {

struct Variable {
  int32_t row;
  int32_t id = 0;            // stays with it when the solver reorders the variables
  int32_t last_chosen = -1;  // the number of the last working set that held it
  int32_t freshness = 0;     // and of the one at which that run of sets began
  double target, lower, upper;
  double beta = 0;
  double gradient = target;

  bool can_rise() const { return beta < upper; }
  bool can_fall() const { return beta > lower; }
  bool is_free() const { return can_rise() && can_fall(); }
};

struct Extremes {
  double highest = -std::numeric_limits<double>::infinity();  // g among those that can rise
  double lowest = std::numeric_limits<double>::infinity();    // g among those that can fall

  explicit Extremes(std::span<const Variable> variables) {
    const Extremes none = *this;
    for (const Variable& v : variables) {
      highest = std::max(highest, v.can_rise() ? v.gradient : none.highest);
      lowest = std::min(lowest, v.can_fall() ? v.gradient : none.lowest);
    }
  }

  double violation() const { return std::max(highest - lowest, 0.0); }

  // Whether the variable would stay out of every violating pair if g moved by `margin`.
  bool pins(const Variable& v, double margin) const {
    return (!v.can_rise() | (v.gradient + margin < lowest)) &
           (!v.can_fall() | (v.gradient - margin > highest)) & !v.is_free();
  }
};

}  // namespace softmargin
