// What a solver has at hand while it trains one machine.
#pragma once

#include <cmath>
#include <optional>

#include "kernel/source.hpp"

namespace softmargin {

struct Workshop {
  KernelSource& source;
  Contest contest;
  const KernelOptions& options;
  Team& team;
  Allowance& allowance;

  int64_t most_steps(size_t variables) const {
    return options.max_iter >= 0 ? options.max_iter
                                 : std::max<int64_t>(10'000'000, 100 * variables);
  }

  std::optional<Stop> limit_reached(int64_t steps, size_t variables) const {
    if (allowance.expired()) return Stop::out_of_time;
    if (steps >= most_steps(variables)) return Stop::out_of_iterations;
    return std::nullopt;
  }

  // The likely rounding error of a gradient, below which a violation means nothing.
  template <class Real>
  double noise(double squared_beta) const {
    return std::numeric_limits<Real>::epsilon() * source.space().error_scale() *
           std::sqrt(std::max(squared_beta, 0.0));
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
