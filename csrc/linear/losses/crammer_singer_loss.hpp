// The loss of Crammer and Singer (2001): one machine with a score for each class.
//
//   loss = C max(0, max_{k≠y} v_k),  where  v_k = 1 + score_k − score_y.
//
// Its dual variables are α_k = −β_k ≥ 0 for the rivals k ≠ y, with β_y = Σ α_k ≤ C, and
// −loss*(−β) = β_y.
#pragma once

#include "base/pack.hpp"
#include "linear/gap/circulation.hpp"
#include "linear/problem.hpp"

namespace softmargin {

template <class RealType>
class CrammerSingerLoss {
 public:
  using Real = RealType;
  using Lanes = Pack<Real, 1>;
  using Single = CrammerSingerLoss<double>;
  static constexpr int kMachines = 1, kGroup = kPerLine<Real>;
  static constexpr int kWidest = std::max(kGroup, 4 * kPerRegister<Real>);
  static constexpr bool kZeroSum = true;

  explicit CrammerSingerLoss(std::vector<bool> has_rows)
      : has_rows_(std::move(has_rows)), bars_(round_up(has_rows_.size(), kGroup), kBarred) {
    for (size_t k = 0; k < has_rows_.size(); ++k) bars_[k] = has_rows_[k] ? 0 : kBarred;
  }

  size_t width() const { return bars_.size(); }
  size_t machines() const { return 1; }
  size_t outputs() const { return has_rows_.size(); }
  bool is_smooth() const { return false; }
  Single single(size_t) const { return Single(has_rows_); }
  Real softness(const Example&) const { return 0; }
  std::vector<double> first_intercepts(const Problem&) const {
    return std::vector<double>(width());
  }

  SOFTMARGIN_INLINE Lanes penalty(const Example& example, Lanes slack) const {
    return std::isinf(example.cost) ? 0 : static_cast<Real>(example.cost) * slack;
  }

  SOFTMARGIN_INLINE RowTerms<Lanes> terms(const Example& example, const Real* scores,
                                          const Real* duals) const {
    V tops = kBarred, idle_tops = kBarred, credits = 0, lowest_duals = 0;
    for (size_t k = 0; k < width(); k += V::kSize) {
      const V v = shortfalls(example, scores, k), beta = V::load(duals + k);
      tops = max(tops, v);
      idle_tops = max(idle_tops, if_equal(beta, 0, v, kBarred));
      credits -= if_less(v, kBarred / 2, 0, beta * v);
      lowest_duals = min(lowest_duals, beta);
    }
    const Real top = tops.largest(), mass = duals[example.label], cost = example.cost;
    Real slack = mass == 0 ? -top : 0;
    if (mass == cost && lowest_duals.smallest() == -cost) {
      slack = std::min(top, top - idle_tops.largest());
    }
    return {.loss = penalty(example, std::max<Real>(top, 0)),
            .credit = credits.sum(),
            .mass = mass,
            .margin = 1 - top,
            .excess = top,
            .slack = slack};
  }

  // With a_k = α_k + v_k / curvature, the new variables are α_k = max(0, a_k − τ), where τ
  // is the root of the convex, falling function  Σ_k max(0, a_k − τ) − min(C, β_y + τ).
  // Newton's method from the left reaches it in a few steps, with no sort (Michelot, 1986).
  // The root for any set of rivals lies to the left, and that for the present ones is near.
  SOFTMARGIN_INLINE RowStep<Lanes> step(const Example& example, Lanes curvature, const Real* scores,
                                        const Real* duals, Real* next) const {
    const Real cost = example.cost, mass = duals[example.label];
    const Real safe_curvature = std::max(curvature[0], kMinCurvature<Real>);
    const Real reach = 1 / safe_curvature;
    V tops = kBarred, present_sums = 0, present_counts = 0;
    for (size_t k = 0; k < width(); k += V::kSize) {
      const V v = shortfalls(example, scores, k), beta = V::load(duals + k);
      const V a = if_less(v, kBarred / 2, kBarred, reach * v - beta);
      a.store(next + k);
      tops = max(tops, a);
      present_sums += if_less(beta, 0, a, 0);
      present_counts += if_less(beta, 0, 1, 0);
    }

    // From here on, a and τ are measured from the top, which keeps them exact when a is huge.
    const Real top = tops.largest(), room = mass + top;
    const auto root = [&](Real sum, Real count) {
      return std::max((sum - room) / (count + 1), (sum - cost) / count);
    };
    const Real present = present_counts.sum();
    const Real blur = 16 * std::numeric_limits<Real>::epsilon() * std::abs(top);
    const Real guess = root(present_sums.sum() - present * top, present) - blur;
    Real tau = room > 0 ? std::max(root(0, 1), guess) : 0, rivals = 1, rival_sum = 0;
    Real cut = 0;  // the rivals that τ comes from lie above it
    for (Real previous = kInfinity<Real>; tau < 0; previous = rivals) {
      V sums = 0, counts = 0, weakest = 0;
      for (size_t k = 0; k < width(); k += V::kSize) {
        const V a = V::load(next + k) - top, kept = if_less(tau, a, a, 0);
        sums += kept;
        counts += if_less(tau, a, 1, 0);
        weakest = min(weakest, kept);
      }
      // Among near ties, rounding can let rivals back in.
      const Real count = counts.sum();
      if (count >= previous) break;
      cut = tau;
      rivals = count;
      rival_sum = sums.sum();
      tau = root(rival_sum, rivals);
      if (weakest.smallest() > tau) break;
    }

    // Bounds are met exactly, since other code tests for them.
    const bool capped = tau < 0 && room + tau >= cost;
    const Real new_mass = capped ? cost : std::max<Real>(rival_sum - rivals * tau, 0);
    V changes = 0;
    for (size_t k = 0; k < width(); k += V::kSize) {
      const V a = V::load(next + k) - top;
      V beta = if_less(cut, a, rivals == 1 ? V(-new_mass) : min(tau - a, V(0)), 0);
      beta = if_equal(V::counting(k), example.label, new_mass, beta);
      changes = max(changes, abs(beta - V::load(duals + k)));
      beta.store(next + k);
    }
    return {.violation = 2 * safe_curvature * changes.largest(), .mass = new_mass};
  }

  void make_feasible(const Example& example, Real* duals) const {
    Real mass = duals[example.label] = 0;
    for (size_t k = 0; k < width(); ++k) {
      duals[k] = bars_[k] == 0 ? std::min<Real>(duals[k], 0) : 0;
      mass -= duals[k];
    }
    const Real cost = example.cost;
    for (size_t k = 0; k < width() && mass > cost; ++k) duals[k] = duals[k] / mass * cost;
    duals[example.label] = std::min(mass, cost);
  }

  void free_set(const Example& example, const Real* duals, std::vector<int32_t>& free) const {
    const size_t start = free.size();
    for (size_t k = 0; k < outputs(); ++k) {
      if (duals[k] != 0 && duals[k] < example.cost) free.push_back(static_cast<int32_t>(k));
    }
    if (free.size() < start + 2) free.resize(start);
  }

  // α_k is a flow from the row's class to class k, and Σ_i β_i = 0 asks that as much flows
  // into each class as out of it.
  class Balancer {
   public:
    Balancer(const CrammerSingerLoss& loss, const Problem& problem, const Real* duals)
        : width_(loss.width()), keep_(loss.outputs() * width_) {
      for (const Example& example : problem.examples) {
        for (size_t k = 0; k < width_ && duals[example.label] != 0; k += V::kSize) {
          const V alpha = max(-V::load(duals + k), V(0));
          alpha.template as<double>().add_to(&keep_[example.label * width_ + k]);
        }
        duals += width_;
      }
      replace_by_circulating_shares(keep_.data(), loss.outputs(), width_);
    }

    SOFTMARGIN_INLINE void apply(const Example& example, const Real* duals, Real* balanced) const {
      V masses = 0;
      for (size_t k = 0; k < width_; k += V::kSize) {
        const V beta = min(V::load(duals + k), V(0)) * V::load(&keep_[example.label * width_ + k]);
        masses -= beta;
        beta.store(balanced + k);
      }
      balanced[example.label] = masses.sum();
    }

   private:
    size_t width_;
    Buffer<double> keep_;
  };

  Balancer balancer(const Problem& problem, const Real* duals) const {
    return {*this, problem, duals};
  }

 private:
  using V = Vector<Real>;
  static constexpr Real kBarred = std::numeric_limits<Real>::lowest() / 4;

  // v_k for a register of classes; kBarred for the row's own, for padding, and for classes
  // without rows.
  SOFTMARGIN_INLINE V shortfalls(const Example& example, const Real* scores, size_t k) const {
    const V v = V::load(scores + k) + (1 - scores[example.label]) + V::load(&bars_[k]);
    return if_equal(V::counting(k), example.label, kBarred, v);
  }

  std::vector<bool> has_rows_;
  std::vector<Real> bars_;
};

}  // namespace softmargin
