// The inner level of SMO: the dual over one working set, whose kernel block is at hand.
//
// Each step raises the variable i with the largest gradient and lowers the j that promises
// the greatest gain (g_i − g_j)² / η, where η = K_ii + K_jj − 2 K_ij (Fan, Chen and Lin,
// 2005). They move by (g_i − g_j) / η, or until one meets its bound. If that takes many steps for
// few free variables, conjugate_directions.hpp takes over.
#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "base/pack.hpp"
#include "kernel/conjugate_directions.hpp"

namespace softmargin {

template <class Real>
class BlockSolver {
 public:
  // Makes room for a working set. The caller then fills in block().
  void resize(size_t size, int groups) {
    size_ = size;
    groups_ = groups;
    stride_ = round_up(size, V::kSize);
    for (auto* vector : {&gradients_, &diagonal_}) vector->reset(stride_);
    for (auto* bars : {&rise_bars_, &fall_bars_}) bars->reset(groups * stride_);
    block_.reset(size * stride_);
  }
  Real* block() { return block_.data(); }
  size_t stride() const { return stride_; }

  // Moves the variables' β, but not their gradients. Returns the number of steps.
  int64_t solve(std::span<Variable> variables, double tol, int64_t max_steps) {
    min_curvature_ = load(variables);
    Violator top = apply_step(0, 0, 0);
    int64_t steps = 0;
    for (int64_t next_look = 2 * size_; steps < max_steps && top.violation > tol; ++steps) {
      if (steps >= next_look) {
        const int64_t free = count_free(variables);
        if (free * free <= 8 * steps) {
          top = take_conjugate_steps(variables, tol, steps, max_steps);
          if (steps == max_steps || top.violation <= tol) break;
        }
        next_look = steps + size_;
      }
      const size_t i = top.position, j = best_partner(top);
      Variable &rising = variables[i], &falling = variables[j];
      const Real curvature = diagonal_[i] + diagonal_[j] - 2 * block_[i * stride_ + j];
      const double headroom = rising.upper - rising.beta, legroom = falling.beta - falling.lower;
      const double ideal = double{top.value - gradients_[j]} / std::max(curvature, min_curvature_);
      const double step = std::min({ideal, headroom, legroom});
      if (!(step > 0)) break;

      // Rounding in β must not leave a speck of room that counts as a free variable.
      const double speck = 1e-14 * std::max(std::abs(rising.beta), std::abs(falling.beta));
      rising.beta = headroom - step <= speck ? rising.upper : rising.beta + step;
      falling.beta = legroom - step <= speck ? falling.lower : falling.beta - step;
      set_bars(i, rising);
      set_bars(j, falling);
      top = apply_step(i, j, step);
    }
    return steps;
  }

 private:
  using V = Pack<Real, 2 * kPerRegister<Real>>;
  static constexpr Real kBarred = std::numeric_limits<Real>::infinity();

  struct Best {
    Real value;
    size_t position;
  };

  // The variable that most wants to rise.
  struct Violator : Best {
    int group;
    Real violation;
  };

  // A running maximum that remembers where it was first met.
  struct Contenders {
    V values = -kBarred, positions = 0, next = V::counting(0);

    SOFTMARGIN_INLINE void offer(V candidates) {
      positions = if_less(values, candidates, next, positions);
      values = max(candidates, values);
      next += V::kSize;
    }
    SOFTMARGIN_INLINE Best best() const {
      const Real value = values.largest();
      return {value, static_cast<size_t>(if_equal(values, value, positions, kBarred).smallest())};
    }
  };

  Violator take_conjugate_steps(std::span<Variable> variables, double tol, int64_t& steps,
                                int64_t max_steps) {
    ConjugateDirections<Real> directions(variables, block_.data(), gradients_.data(), stride_);
    Violator top = apply_step(0, 0, 0);
    const int64_t last = std::min<int64_t>(max_steps, steps + 4 * size_);
    for (bool has_moved = true;
         has_moved && steps < last && top.violation > tol && !directions.is_full(); ++steps) {
      directions.add_pair(top.position, best_partner(top));
      has_moved = directions.descend();
      for (const size_t k : directions.members()) set_bars(k, variables[k]);
      top = apply_step(0, 0, 0);
    }
    return top;
  }

  // Returns the least η that rounding leaves meaningful.
  Real load(std::span<const Variable> variables) {
    // Only differences of gradients matter, and centred ones keep more digits of them.
    const Extremes extremes(variables);
    std::fill_n(rise_bars_.data(), groups_ * stride_, kBarred);
    std::fill_n(fall_bars_.data(), groups_ * stride_, kBarred);
    Real least = std::numeric_limits<Real>::max();
    for (size_t i = 0; i < size_; ++i) {
      gradients_[i] = variables[i].gradient - extremes.middle(variables[i].group);
      diagonal_[i] = block_[i * stride_ + i];
      if (diagonal_[i] != 0) least = std::min(least, std::abs(diagonal_[i]));
      set_bars(i, variables[i]);
    }
    if (least == std::numeric_limits<Real>::max()) least = 0;
    return std::max(least * std::numeric_limits<Real>::epsilon(), std::numeric_limits<Real>::min());
  }

  void set_bars(size_t i, const Variable& variable) {
    i += variable.group * stride_;
    rise_bars_[i] = variable.can_rise() ? 0 : kBarred;
    fall_bars_[i] = variable.can_fall() ? 0 : kBarred;
  }

  Violator apply_step(size_t i, size_t j, Real step) {
    const Violator first = update(i, j, step, 0);
    if (groups_ == 1) return first;
    const Violator second = update(i, j, 0, 1);
    return second.violation > first.violation ? second : first;
  }

  // Applies a step to the gradients, and finds one group's extremes on the way.
  Violator update(size_t i, size_t j, Real step, int group) {
    const Real *row_i = &block_[i * stride_], *row_j = &block_[j * stride_];
    const Real *rise_bars = &rise_bars_[group * stride_], *fall_bars = &fall_bars_[group * stride_];
    Real* gradients = gradients_.data();
    Contenders highest;
    V lowest = kBarred;
    for (size_t k = 0, end = stride_; k < end; k += V::kSize) {
      const V g = V::load(gradients + k) - step * (V::load(row_i + k) - V::load(row_j + k));
      g.store(gradients + k);
      highest.offer(g - V::load(rise_bars + k));
      lowest = min(g + V::load(fall_bars + k), lowest);
    }
    const Best top = highest.best();
    return {top, group, top.value - lowest.smallest()};
  }

  size_t best_partner(Violator top) const {
    const Real* row = &block_[top.position * stride_];
    Contenders gains;
    for (size_t k = 0; k < stride_; k += V::kSize) {
      const V drop =
          max(top.value - V::load(&gradients_[k]) - V::load(&fall_bars_[top.group * stride_ + k]),
              V(0));
      const V curvature = diagonal_[top.position] + V::load(&diagonal_[k]) - 2 * V::load(row + k);
      gains.offer(drop * drop / max(curvature, V(min_curvature_)));
    }
    return gains.best().position;
  }

  size_t size_ = 0, stride_ = 0;
  Buffer<Real> block_, gradients_, diagonal_;
  // For each group: 0 where a variable is in it and can move that way, else ∞.
  Buffer<Real> rise_bars_, fall_bars_;
  int groups_ = 1;
  Real min_curvature_ = 0;
};

}  // namespace softmargin
