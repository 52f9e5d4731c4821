// The ε-insensitive loss of regression, and its square. With the residual e = y − score,
//
//   plain:    loss = C max(0, |e| − ε),    −loss*(−β) = β y − ε |β|,           |β| ≤ C;
//   squared:  loss = C max(0, |e| − ε)²,   −loss*(−β) = β y − ε |β| − β² / 4C.
//
// The targets should be centred and of about unit size, as the margins of classes are.
#pragma once

#include "linear/gap/sign_balancer.hpp"

namespace softmargin {

template <class RealType>
class InsensitiveLoss : public SlackPenalty<RealType> {
 public:
  using Real = RealType;
  using Lanes = Pack<Real, 1>;
  using Single = InsensitiveLoss<double>;
  using Balancer = SignBalancer<Real, 1>;
  using SlackPenalty<Real>::cap, SlackPenalty<Real>::softness, SlackPenalty<Real>::is_smooth;
  static constexpr int kMachines = 1, kGroup = 1, kWidest = 1;
  static constexpr bool kZeroSum = false;

  InsensitiveLoss(const double* targets, double epsilon, bool squared)
      : SlackPenalty<Real>(squared), targets_(targets), epsilon_(epsilon) {}

  static constexpr size_t width() { return 1; }
  size_t machines() const { return 1; }
  size_t outputs() const { return 1; }
  Single single(size_t) const { return Single(targets_, epsilon_, is_smooth()); }
  std::vector<double> first_intercepts(const Problem&) const { return {0}; }
  Balancer balancer(const Problem& problem, const Real* duals) const { return {problem, duals}; }

  SOFTMARGIN_INLINE RowTerms<Lanes> terms(const Example& example, const Real* scores,
                                          const Real* duals) const {
    const Real beta = *duals, size = std::abs(beta), epsilon = epsilon_;
    const Real residual = targets_[example.row] - *scores, excess = std::abs(residual) - epsilon;
    const Real negative_gradient = (beta < 0 ? -residual : residual) - epsilon;
    return {.loss = this->penalty(example, Lanes(std::max<Real>(excess, 0))),
            .credit = size * (negative_gradient - softness(example) / 2 * size),
            .mass = mass_of(example, beta),
            .margin = 0,
            .excess = excess,
            .slack = size == 0              ? -excess
                     : size == cap(example) ? negative_gradient
                                            : 0};
  }

  SOFTMARGIN_INLINE RowStep<Lanes> step(const Example& example, Lanes curvature, const Real* scores,
                                        const Real* duals, Real* next) const {
    const Real beta = *duals, stiffness = std::max(curvature[0], kMinCurvature<Real>);
    const Real force = targets_[example.row] - *scores + stiffness * beta,
               total_curvature = stiffness + softness(example);
    const Real size =
        std::clamp<Real>((std::abs(force) - epsilon_) / total_curvature, 0, cap(example));
    *next = std::copysign(size, force);
    return {.violation = total_curvature * std::abs(*next - beta), .mass = mass_of(example, *next)};
  }

  void make_feasible(const Example& example, Real* duals) const {
    *duals = std::clamp(*duals, -cap(example), cap(example));
  }

 private:
  Real mass_of(const Example& example, Real beta) const {
    return beta * targets_[example.row] - epsilon_ * std::abs(beta);
  }

  const double* targets_;  // by row
  double epsilon_;
};

}  // namespace softmargin
