// The hinge and the squared hinge, for L two-class machines at once: one in each lane.
//
// With margin m = y · score and α = y β ≥ 0,
//
//   hinge:          loss = C max(0, 1 − m),    −loss*(−β) = α,            α ≤ C;
//   squared hinge:  loss = C max(0, 1 − m)²,   −loss*(−β) = α − α² / 4C.
#pragma once

#include "linear/gap/sign_balancer.hpp"

namespace softmargin {

template <class RealType, int L>
class HingeLoss : public SlackPenalty<RealType> {
 public:
  using Real = RealType;
  using Lanes = Pack<Real, L>;
  using Single = HingeLoss<double, 1>;
  using Balancer = SignBalancer<Real, L>;
  using SlackPenalty<Real>::cap, SlackPenalty<Real>::softness, SlackPenalty<Real>::is_smooth;
  static constexpr int kMachines = L, kGroup = L, kWidest = L;
  static constexpr bool kZeroSum = false;

  // Each lane's positive class. Every other row of the problem is negative.
  HingeLoss(std::span<const int32_t> positives, bool squared)
      : SlackPenalty<Real>(squared), machines_(positives.size()) {
    for (size_t lane = 0; lane < machines_; ++lane) positives_.set(lane, positives[lane]);
  }

  // Or several positive classes for each: `class_signs` is classes × L.
  HingeLoss(size_t machines, std::vector<Real> class_signs, bool squared)
      : SlackPenalty<Real>(squared), machines_(machines), class_signs_(std::move(class_signs)) {}

  // Whichever of those the options call for.
  static HingeLoss of(const LinearOptions& options, size_t classes,
                      std::span<const int32_t> outputs, std::span<const int32_t> positives) {
    const bool squared = options.loss == LossKind::squared_hinge;
    if (options.positive_classes.rows == 0) return {positives, squared};
    std::vector<Real> signs(classes * L, -1);
    for (size_t lane = 0; lane < outputs.size(); ++lane) {
      options.positive_classes.for_each_entry(
          outputs[lane], [&](size_t label, auto) { signs[label * L + lane] = 1; });
    }
    return {outputs.size(), std::move(signs), squared};
  }

  static constexpr size_t width() { return L; }
  size_t machines() const { return machines_; }
  size_t outputs() const { return machines_; }
  Balancer balancer(const Problem& problem, const Real* duals) const { return {problem, duals}; }

  Single single(size_t lane) const {
    const auto positive = static_cast<int32_t>(positives_[lane]);
    if (class_signs_.empty()) return Single({&positive, 1}, is_smooth());
    std::vector<double> own;
    for (size_t at = lane; at < class_signs_.size(); at += L) own.push_back(class_signs_[at]);
    return Single(1, std::move(own), is_smooth());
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

  SOFTMARGIN_INLINE RowTerms<Lanes> terms(const Example& example, const Real* scores,
                                          const Real* duals) const {
    const Lanes y = signs(example), alpha = y * Lanes::load(duals);
    const Lanes margin = y * Lanes::load(scores), shortfall = 1 - margin;
    return {.loss = this->penalty(example, max(shortfall, Lanes(0))),
            .credit = alpha * (shortfall - softness(example) / 2 * alpha),
            .mass = alpha,
            .margin = margin,
            .excess = shortfall,
            .slack = if_equal(alpha, 0, -shortfall, if_equal(alpha, cap(example), shortfall, 0))};
  }

  SOFTMARGIN_INLINE RowStep<Lanes> step(const Example& example, Lanes curvature, const Real* scores,
                                        const Real* duals, Real* next) const {
    const Lanes y = signs(example), alpha = y * Lanes::load(duals);
    const Lanes slope = 1 - y * Lanes::load(scores) - softness(example) * alpha;
    const Lanes total_curvature = max(curvature + softness(example), kMinCurvature<Real>);
    const Lanes moved = min(max(alpha + slope * (1 / total_curvature), Lanes(0)), cap(example));
    (y * moved).store(next);
    return {.violation = if_equal(moved, alpha, 0, abs(slope)), .mass = moved};
  }

  void make_feasible(const Example& example, Real* duals) const {
    const Lanes y = signs(example);
    (y * min(max(y * Lanes::load(duals), Lanes(0)), cap(example))).store(duals);
  }

  SOFTMARGIN_INLINE Lanes signs(const Example& example) const {
    if (!class_signs_.empty()) return Lanes::load(&class_signs_[size_t{L} * example.label]);
    // A lone lane's comparison would be a branch, and one that cannot be predicted.
    if constexpr (L == 1) return static_cast<Real>(2 * (positives_[0] == example.label) - 1);
    return if_equal(positives_, static_cast<Real>(example.label), 1, -1);
  }

 private:
  Lanes positives_ = -1;
  size_t machines_;
  std::vector<Real> class_signs_;
};

}  // namespace softmargin
