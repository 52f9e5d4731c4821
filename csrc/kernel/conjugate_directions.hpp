// Steps for when SMO zigzags, as it does with a large C or a kernel of low rank.
//
// SMO's direction e_i − e_j is made conjugate to those taken before it (dᵀK d' = 0), so that a
// step along it undoes none of their work and ends at the optimum of their whole span. When a
// variable meets its bound, the span loses the one dimension in which that variable moves. This
// is an active-set method that holds an inverse Cholesky factor, and its number of steps does
// not depend on K's condition.
#pragma once

#include <cmath>
#include <vector>

#include "base/row_ops.hpp"
#include "kernel/dual.hpp"

namespace softmargin {

template <class Real>
class ConjugateDirections {
 public:
  // Moves the variables and updates `gradients`. Those and the block's rows are `stride` long.
  ConjugateDirections(std::span<Variable> variables, const Real* block, Real* gradients,
                      size_t stride)
      : variables_(variables),
        block_(block),
        gradients_(gradients),
        stride_(stride),
        step_(2 * stride),
        groups_(std::ranges::max(variables, {}, &Variable::group).group + 1) {}

  bool is_full() const { return directions_.size() == kMaxDirections; }
  // The variables that a step may have moved.
  const std::vector<size_t>& members() const { return members_; }

  void add_pair(size_t i, size_t j) {
    std::erase_if(members_, [&](size_t k) {
      if (!variables_[k].is_free()) hold(k);
      return k == i || k == j || !variables_[k].is_free();
    });
    members_.insert(members_.end(), {i, j});
    std::vector<double> d(2 * stride_);
    d[i] = 1, d[j] = -1;
    for (size_t k = 0; k < stride_; ++k)
      d[stride_ + k] = double{block_[i * stride_ + k]} - block_[j * stride_ + k];
    for (const Direction& old : directions_)
      add_multiple(old.entries, old.entries[stride_ + j] - old.entries[stride_ + i], d);

    if (std::ranges::all_of(members_, [&](size_t k) { return std::abs(d[k]) < 1e-6; })) {
      // The span holds the pair already, so rounding has left the last step short.
      for (Direction& old : directions_) old.slope = slope(old.entries);
      return;
    }
    double rounding = 0;
    for (const size_t k : members_) rounding += d[k] * d[k] * std::abs(block_[k * stride_ + k]);
    const double least = std::max(8 * std::numeric_limits<Real>::epsilon() * rounding, 1e-150);
    const double scale = 1 / std::sqrt(std::max(curvature_along(d), least));
    for (double& entry : d) entry *= scale;
    directions_.push_back({slope(d), std::move(d)});
  }

  // Goes to the optimum of the span, narrowing it at each bound on the way. Returns whether
  // anything moved.
  bool descend() {
    for (bool has_moved = false;;) {
      combine_directions();
      const double rise = slope(step_), curvature = curvature_along(step_);
      if (!(rise > 0 && std::isfinite(rise + curvature))) return has_moved;
      double length = curvature > rise ? rise / curvature : 1;
      const size_t* blocker = nullptr;
      for (const size_t& k : members_) {
        const double reach = (bound_ahead(k) - variables_[k].beta) / step_[k];
        if (step_[k] != 0 && reach <= length) length = reach, blocker = &k;
      }
      move(length);
      has_moved |= length > 0;
      for (Direction& d : directions_) d.slope *= blocker ? 1 - length : 0;
      if (!blocker) return has_moved;
      variables_[*blocker].beta = bound_ahead(*blocker);
      hold(*blocker);
    }
  }

 private:
  static constexpr size_t kMaxDirections = 200;

  struct Direction {
    double slope;                 // g·d
    std::vector<double> entries;  // d and then K d, with dᵀK d = 1
  };

  double slope(const std::vector<double>& d) const {
    double sum = 0;
    for (const size_t k : members_) sum += d[k] * gradients_[k];
    return sum;
  }

  double curvature_along(const std::vector<double>& d) const {
    double sum = 0;
    for (const size_t k : members_) sum += d[k] * d[stride_ + k];
    return sum;
  }

  static void add_multiple(const std::vector<double>& d, double factor, std::vector<double>& sum) {
    if (factor == 0) return;
    add_scaled(DenseRow<double>{d.data(), d.size()}, Pack<double, 1>(factor), sum.data(), 1);
  }

  double bound_ahead(size_t k) const {
    return step_[k] > 0 ? variables_[k].upper : variables_[k].lower;
  }

  void combine_directions() {
    std::ranges::fill(step_, 0);
    for (const Direction& d : directions_) add_multiple(d.entries, d.slope, step_);
    // Rounding must not change a group's Σ β, so its largest entry balances the others.
    for (const size_t k : members_) groups_[variables_[k].group] = {0, k};
    for (const size_t k : members_) {
      auto& [others, largest] = groups_[variables_[k].group];
      if (std::abs(step_[k]) > std::abs(step_[largest])) largest = k;
    }
    for (const size_t k : members_) {
      auto& [others, largest] = groups_[variables_[k].group];
      others += k == largest ? 0 : step_[k];
    }
    for (const size_t k : members_) {
      const auto [others, largest] = groups_[variables_[k].group];
      step_[largest] = -others;
    }
  }

  void move(double length) {
    for (const size_t k : members_) {
      if (step_[k] == 0) continue;
      Variable& v = variables_[k];
      const double change = length * step_[k], room = bound_ahead(k) - v.beta;
      const double speck = 1e-14 * std::max(std::abs(v.beta), std::abs(change));
      v.beta = std::abs(room) - std::abs(change) <= speck ? bound_ahead(k) : v.beta + change;
    }
    for (size_t k = 0; k < stride_; ++k) gradients_[k] -= length * step_[stride_ + k];
  }

  // Rotates the directions until only the last moves variable k, and drops that.
  void hold(size_t k) {
    if (std::ranges::all_of(directions_, [&](auto& d) { return d.entries[k] == 0; })) return;
    Direction last = std::move(directions_.back());
    directions_.pop_back();
    for (Direction& d : directions_) {
      if (d.entries[k] == 0) continue;
      const double radius = std::hypot(d.entries[k], last.entries[k]);
      const auto rotate = [sine = d.entries[k] / radius, cosine = last.entries[k] / radius](
                              double& kept, double& dropped) {
        dropped = cosine * dropped + sine * std::exchange(kept, cosine * kept - sine * dropped);
      };
      for (size_t at = 0; at < 2 * stride_; ++at) rotate(d.entries[at], last.entries[at]);
      rotate(d.slope, last.slope);
      d.entries[k] = 0;
    }
  }

  std::span<Variable> variables_;
  const Real* block_;
  Real* gradients_;
  size_t stride_;
  std::vector<Direction> directions_;
  std::vector<size_t> members_;
  std::vector<double> step_;
  std::vector<std::pair<double, size_t>> groups_;  // scratch for each
};

}  // namespace softmargin
