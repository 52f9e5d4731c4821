// The hinge and the squared hinge, for L two-class machines at once: one in each lane.
//
// With margin m = y · score and α = y β ≥ 0,
//
//   hinge:          loss = C max(0, 1 − m),    −loss*(−β) = α,            α ≤ C;
//   squared hinge:  loss = C max(0, 1 − m)²,   −loss*(−β) = α − α² / 4C.
#pragma once

#include "base/pack.hpp"
#include "linear/problem.hpp"

namespace softmargin {

template <class RealType, int L>
class HingeLoss {
 public:
  using Real = RealType;
  using Lanes = Pack<Real, L>;
  using Single = HingeLoss<double, 1>;
  static constexpr int kMachines = L, kGroup = L, kWidest = L;
  static constexpr bool kZeroSum = false;

  // Each lane's positive class. Every other row of the problem is negative.
  HingeLoss(std::span<const int32_t> positives, bool squared)
      : machines_(positives.size()), squared_(squared) {
    for (size_t lane = 0; lane < machines_; ++lane) positives_.set(lane, positives[lane]);
  }

  static constexpr size_t width() { return L; }
  size_t machines() const { return machines_; }
  size_t outputs() const { return machines_; }
  bool is_smooth() const { return squared_; }

  Single single(size_t lane) const {
    const auto positive = static_cast<int32_t>(positives_[lane]);
    return Single({&positive, 1}, squared_);
  }

  // The mean label, which is the best intercept for the squared hinge when w = 0.
  std::vector<double> first_intercepts(const Problem& problem) const {
    Pack<double, L> sum = 0;
    double total = 0;
    for (const Example& example : problem.examples) {
      sum += signs(example).template as<double>() * problem.weight_of(example);
      total += problem.weight_of(example);
    }
    std::vector<double> intercepts(L);
    if (problem.free_intercept()) (sum / total).store(intercepts.data());
    return intercepts;
  }

  // The second derivative of loss*.
  Real softness(const Example& example) const {
    return squared_ ? Real{0.5} / static_cast<Real>(example.cost) : 0;
  }

  SOFTMARGIN_INLINE RowTerms<Lanes> terms(const Example& example, const Real* scores,
                                          const Real* duals) const {
    const Lanes y = signs(example), alpha = y * Lanes::load(duals);
    const Lanes margin = y * Lanes::load(scores), shortfall = 1 - margin;
    const Lanes hinge = max(shortfall, Lanes(0));
    const Real cost = std::isinf(example.cost) ? 0 : example.cost;
    return {.loss = cost * (squared_ ? hinge * hinge : hinge),
            .credit = alpha * (shortfall - softness(example) / 2 * alpha),
            .mass = alpha,
            .margin = margin,
            .slack = if_equal(alpha, 0, -shortfall, if_equal(alpha, cap(example), shortfall, 0))};
  }

  SOFTMARGIN_INLINE RowStep<Lanes> step(const Example& example, Lanes curvature, const Real* scores,
                                        const Real* duals, Real* next) const {
    const Lanes y = signs(example), alpha = y * Lanes::load(duals);
    const Lanes slope = 1 - y * Lanes::load(scores) - softness(example) * alpha;
    const Lanes bend = max(curvature + softness(example), kLeastBend<Real>);
    const Lanes moved = min(max(alpha + slope * (1 / bend), Lanes(0)), cap(example));
    (y * moved).store(next);
    return {.violation = if_equal(moved, alpha, 0, abs(slope)), .mass = moved};
  }

  void make_feasible(const Example& example, Real* duals) const {
    const Lanes y = signs(example);
    (y * min(max(y * Lanes::load(duals), Lanes(0)), cap(example))).store(duals);
  }

  void face(const Example& example, const Real* duals, std::vector<int32_t>& outputs) const
    requires(L == 1)
  {
    if (*duals != 0 && std::abs(*duals) < cap(example)) outputs.push_back(0);
  }

  // Scales down the side whose dual variables weigh more.
  class Balancer {
   public:
    Balancer(const HingeLoss&, const Problem& problem, const Real* duals) {
      using Sums = Pack<double, L>;
      Sums positive = 0, negative = 0;
      for (size_t i = 0; i < problem.examples.size(); ++i) {
        const Sums beta = Sums::load(duals + i * L);
        positive += max(beta, Sums(0));
        negative -= min(beta, Sums(0));
      }
      keep_positive_ = if_less(negative, positive, negative / positive, 1).template as<Real>();
      keep_negative_ = if_less(positive, negative, positive / negative, 1).template as<Real>();
    }

    SOFTMARGIN_INLINE void apply(const Example&, const Real* duals, Real* balanced) const {
      const Lanes beta = Lanes::load(duals);
      (beta * if_less(beta, 0, keep_negative_, keep_positive_)).store(balanced);
    }

   private:
    Lanes keep_positive_, keep_negative_;
  };

 private:
  SOFTMARGIN_INLINE Lanes signs(const Example& example) const {
    return if_equal(positives_, static_cast<Real>(example.label), 1, -1);
  }
  Real cap(const Example& example) const {
    return squared_ ? kInfinity<Real> : static_cast<Real>(example.cost);
  }

  Lanes positives_ = -1;
  size_t machines_;
  bool squared_;
};

}  // namespace softmargin
