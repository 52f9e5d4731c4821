// The dual problem of a kernel machine, in signed variables:
//
//   maximise    Σ_i t_i β_i − ½ Σ_ij β_i β_j K(row_i, row_j)
//   subject to  lower_i ≤ β_i ≤ upper_i,  with each group's Σ β_i held where it starts.
//
// Only the ν forms have two groups. With the gradient g = t − Kβ, a point is optimal when no
// variable that can rise has a larger g than one of its group that can fall. The largest such
// difference is the KKT violation.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <span>

namespace softmargin {

struct Variable {
  int32_t row;
  int32_t group = 0;
  double target, lower, upper;
  double beta = 0;
  double gradient = target;
  int32_t id = 0;            // stays with it when the solver reorders the variables
  int32_t last_chosen = -1;  // the number of the last working set that held it
  int32_t first_chosen = 0;  // and of the one since which they all have

  bool can_rise() const { return beta < upper; }
  bool can_fall() const { return beta > lower; }
  bool is_free() const { return can_rise() & can_fall(); }
};

inline int64_t count_free(std::span<const Variable> variables) {
  return std::ranges::count_if(variables, [](const Variable& v) { return v.is_free(); });
}

struct Extremes {
  static constexpr double kNone = std::numeric_limits<double>::infinity();

  // By group, over g of the variables that can rise and of those that can fall.
  std::array<double, 2> highest = {-kNone, -kNone}, lowest = {kNone, kNone};

  explicit Extremes(std::span<const Variable> variables) {
    for (const Variable& v : variables) {
      // New extremes are rare, so these branches are predictable.
      if ((v.gradient > highest[v.group]) & v.can_rise()) highest[v.group] = v.gradient;
      if ((v.gradient < lowest[v.group]) & v.can_fall()) lowest[v.group] = v.gradient;
    }
  }

  double violation() const {
    return std::max({highest[0] - lowest[0], highest[1] - lowest[1], 0.0});
  }

  // Midway between a group's extremes, or the one that it has, or else 0.
  double middle(int group) const {
    const double high = highest[group], low = lowest[group];
    if (high == -kNone) return low == kNone ? 0 : low;
    return low == kNone ? high : (high + low) / 2;
  }

  // Whether the variable would stay out of every violating pair if g moved by `margin`.
  bool pins(const Variable& v, double margin) const {
    const bool stays_down = !v.can_fall() & (v.gradient + margin < lowest[v.group]);
    const bool stays_up = !v.can_rise() & (v.gradient - margin > highest[v.group]);
    return stays_down | stays_up;
  }
};

}  // namespace softmargin
