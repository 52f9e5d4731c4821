// What a solver has at hand while it trains one machine.
#pragma once

#include <cmath>
#include <optional>

#include "kernel/source.hpp"

namespace softmargin {

// Rounding error seldom passes this many times its likely size.
inline constexpr double kNoiseBound = 4;

struct Context {
  KernelSource& source;
  Subproblem subproblem;
  const KernelOptions& options;
  Team& team;
  Allowance& allowance;

  int64_t max_steps(size_t variables) const {
    return options.max_iter >= 0 ? options.max_iter
                                 : std::max<int64_t>(10'000'000, 100 * variables);
  }

  std::optional<Stop> limit_reached(int64_t steps, size_t variables) const {
    if (allowance.expired()) return Stop::out_of_time;
    if (steps >= max_steps(variables)) return Stop::out_of_iterations;
    return std::nullopt;
  }

  // What a dual variable adds to the `load` of rounding error in every gradient.
  double load_of(int32_t row, double beta) const {
    const double size = source.space().source_error(row) * beta;
    return size * size;
  }

  // The likely rounding error of a row's gradient, below which its violation means nothing.
  template <class Real>
  static double noise(double error_scale, double load) {
    return std::numeric_limits<Real>::epsilon() * error_scale * std::sqrt(std::max(load, 0.0));
  }

  // A hard margin's β has no upper bounds, so it may be scaled freely. The best scale makes it
  // grow geometrically on inseparable data, where steps alone would creep. Here `gain` is the
  // dual's linear term. With targets of ±unit, no separator has a margin wider than
  // 2‖w‖ unit / gain, and if that is too narrow there is no scale.
  std::optional<double> hard_margin_scale(double gain, double squared_norm, double unit) const {
    const double narrowest = kNarrowestMargin * kNarrowestMargin * source.space().largest_value();
    if (!(4 * squared_norm * unit * unit > narrowest * gain * gain)) return std::nullopt;
    return gain > 1.01 * squared_norm ? gain / squared_norm : 1;
  }
};

}  // namespace softmargin
