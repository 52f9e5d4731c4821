// What the linear solvers are given, and what they work on.
//
// Both are templates over a Loss (the *_loss.hpp files). It stands for kMachines
// machines whose scores lie side by side, width() to a row, and it offers:
//
//   terms     what a row adds to the primal and dual objectives;
//   step      argmax over β of  −loss*(−β) − β·scores − ½ curvature ‖β − β_old‖²;
//   free_set  the coordinates in which that step is free of its bounds;
//   balancer  a nearby dual point with Σ_i β_i = 0.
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

  bool hard_margin() const { return !examples.empty() && std::isinf(examples.front().cost); }
  bool free_intercept() const { return options.intercept == Intercept::free; }
  double weight_of(const Example& example) const { return hard_margin() ? 1 : example.cost; }

  // The intercept adds ½ penalty · b² to the primal.
  double intercept_penalty() const {
    const bool penalised = options.intercept == Intercept::penalised;
    return penalised ? std::pow(options.intercept_scaling, -2) : 0;
  }

  // The mean of √‖x‖, which a few very long rows do not set. Only a free intercept needs it.
  double mean_root_length() const {
    double roots = 0;
    for (const Example& example : examples.first(free_intercept() ? examples.size() : 0)) {
      roots += std::sqrt(std::sqrt(example.norm));
    }
    return roots / examples.size();
  }

  double intercept_stiffness(double mean_root_length) const {
    double costs = 0;
    for (const Example& example : examples.first(free_intercept() ? examples.size() : 0)) {
      costs += example.cost;
    }
    return softmargin::intercept_stiffness(options, mean_root_length, costs);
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

template <class Real>
struct Solved {
  Solution<Real> solution;
  std::vector<LinearOutcome> outcomes;  // by machine
};

template <class T>
Buffer<T> copy_of(const Buffer<T>& buffer) {
  Buffer<T> copy(buffer.size());
  std::copy_n(buffer.data(), buffer.size(), copy.data());
  return copy;
}

// One row's part in each machine's objectives. loss − credit ≥ 0 is its Fenchel–Young gap.
template <class Lanes>
struct RowTerms {
  Lanes loss;
  Lanes credit;  // −loss*(−β) − β·scores
  Lanes mass;    // the dual's linear term; for classes, the sum of the unsigned variables
  Lanes margin;
  Lanes excess;  // how far it is past the point where its loss begins
  Lanes slack;   // how far its scores can move before β does; not positive if β is free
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
inline constexpr Real kMinCurvature = std::is_same_v<Real, float> ? 1e-20 : 1e-140;

// What the losses with one output share: a slack ξ costs C ξ, which caps |β| at C, or C ξ²,
// which charges the dual β² / 4C.
template <class Real>
class SlackPenalty {
 public:
  explicit SlackPenalty(bool squared) : squared_(squared) {}

  bool is_smooth() const { return squared_; }
  Real cap(const Example& example) const {
    return squared_ ? kInfinity<Real> : static_cast<Real>(example.cost);
  }
  // The second derivative of loss*.
  Real softness(const Example& example) const {
    return squared_ ? Real{0.5} / static_cast<Real>(example.cost) : 0;
  }

  template <class Lanes>
  SOFTMARGIN_INLINE Lanes penalty(const Example& example, Lanes slack) const {
    const Real cost = std::isinf(example.cost) ? 0 : example.cost;
    return cost * (squared_ ? slack * slack : slack);
  }

  void free_set(const Example& example, const Real* duals, std::vector<int32_t>& free) const {
    if (*duals != 0 && std::abs(*duals) < cap(example)) free.push_back(0);
  }

 private:
  bool squared_;
};

}  // namespace softmargin
