// What the linear solvers are given, and what they work on.
//
// Both are templates over a Loss (hinge_loss.hpp, ranking_loss.hpp). It stands for kMachines
// machines whose scores lie side by side, width() to a row, and it offers:
//
//   terms     what a row adds to the primal and dual objectives;
//   step      argmax over β of  −loss*(−β) − β·scores − ½ curvature ‖β − β_old‖²;
//   face      the coordinates in which that step is free of its bounds;
//   Balancer  a nearby dual point with Σ_i β_i = 0.
#pragma once

#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "base/matrix.hpp"
#include "linear/train.hpp"

namespace softmargin {

struct Example {
  int32_t row;
  int32_t label;
  double cost;
  double norm;  // ‖x‖², lone features included
  // ‖x‖² over the features that no other row has. Their weights are β x, so they are not
  // stored, and add lone_norm · β to this row's scores.
  double lone_norm;
};

struct Problem {
  const Matrix& x;
  std::span<const Example> examples;
  const LinearOptions& options;

  bool hard_margin() const { return std::isinf(examples.front().cost); }
  bool free_intercept() const { return options.intercept == Intercept::free; }
  double weight_of(const Example& example) const { return hard_margin() ? 1 : example.cost; }

  // The intercept adds ½ penalty · b² to the primal.
  double intercept_penalty() const {
    const bool penalised = options.intercept == Intercept::penalised;
    return penalised ? std::pow(options.intercept_scaling, -2) : 0;
  }
};

template <class Real>
struct Solution {
  Solution() = default;
  Solution(const Problem& problem, size_t width)
      : width(width),
        weights(problem.x.columns * width),
        duals(problem.examples.size() * width),
        intercepts(width) {}

  size_t width = 0;
  Buffer<Real> weights;  // features × width
  Buffer<Real> duals;    // examples × width
  std::vector<double> intercepts;
};

// One row's part in each machine's objectives. loss − credit ≥ 0 is its Fenchel–Young gap.
template <class Lanes>
struct RowTerms {
  Lanes loss;
  Lanes credit;  // −loss*(−β) − β·scores
  Lanes mass;    // the sum of its unsigned dual variables
  Lanes margin;
  Lanes slack;  // how far its scores can move before β does; not positive if β is free
};

template <class Lanes>
struct RowStep {
  Lanes violation;  // of the optimality conditions before the step, in units of the margin
  Lanes mass;       // after the step
};

template <class Real>
inline constexpr Real kInfinity = std::numeric_limits<Real>::infinity();

// The least curvature that a step assumes, so that an all-zero row's is finite.
template <class Real>
inline constexpr Real kLeastBend = std::is_same_v<Real, float> ? 1e-20 : 1e-140;

}  // namespace softmargin
