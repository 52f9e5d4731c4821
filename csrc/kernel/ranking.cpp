#include "kernel/ranking.hpp"

#include "base/random.hpp"
#include "base/row_ops.hpp"
#include "kernel/working_set.hpp"
#include "linear/ranking_loss.hpp"

namespace softmargin {
namespace {

class RankingSolver {
 public:
  RankingSolver(const Workshop& workshop, const RowsByClass& rows, const Labels& y)
      : workshop_(workshop),
        rows_(rows.all()),
        y_(y),
        has_rows_(rows.presence()),
        loss_(has_rows_),
        width_(loss_.width()),
        kernel_(workshop.source.exact()),
        duals_(rows_.size() * width_),
        products_(rows_.size() * width_),
        anchors_(width_),
        imbalance_(width_),
        mean_products_(width_) {
    centre_kernel();
  }

  void start_from(const KernelStart& start) {
    if (start.duals.rows == 0) return;
    for (size_t k = 0; k < y_.classes; ++k) {
      start.duals.for_each_entry(k, [&](int32_t row, double dual) {
        duals_[(std::ranges::lower_bound(rows_, row) - rows_.begin()) * width_ + k] = dual;
      });
    }
    std::vector<Terms> changes(y_.classes);
    for (size_t i = 0; i < rows_.size(); ++i) {
      loss_.make_feasible(example(i), &duals_[i * width_]);
      for (size_t k = 0; k < y_.classes; ++k) {
        changes[k].add(rows_[i], duals_[i * width_ + k]);
        note_change(i, k, duals_[i * width_ + k]);
      }
    }
    update_products(changes);
    for (size_t k = 0; k < y_.classes; ++k) {
      if (has_rows_[k]) anchors_[k] = start.first_scores[k] - products_[k] - offset(0, k);
    }
  }

  KernelOutcome solve() {
    const double tol = workshop_.options.tol;
    KernelOutcome outcome;
    for (std::optional<Stop> stop;;) {
      Shortlist urgent(kWorkingSet, 0);
      std::vector<double> scores(width_);
      double worst = 0;
      for (size_t i = 0; i < rows_.size(); ++i) {
        for (size_t k = 0; k < y_.classes; ++k)
          scores[k] = products_[i * width_ + k] + offset(i, k);
        const double violation = violation_of(i, scores.data());
        urgent.offer(violation, i);
        worst = std::max(worst, violation);
      }
      const double noise = workshop_.noise<double>(
          contiguous_dot<double>(duals_.data(), duals_.data(), duals_.size()));
      outcome.violation = std::max(worst + imbalance_error(), noise);
      workshop_.allowance.report(outcome.violation, tol);
      if (outcome.violation <= tol && stop != Stop::inseparable) break;
      if (stop || outcome.violation <= noise) {
        outcome.stop = stop.value_or(Stop::stalled);
        const bool gave_up =
            outcome.stop == Stop::stalled || outcome.stop == Stop::out_of_iterations;
        if (is_hard() && gave_up && !(worst < 1)) outcome.stop = Stop::no_separator;
        break;
      }
      // Anchors that moved before all rows had answered their last move would swing.
      if (worst <= intercept_step()) {
        for (size_t k = 0; k < y_.classes; ++k) anchors_[k] += rho_ * imbalance_[k];
        outcome.iterations += 1;
      } else {
        improve(urgent.take(), worst, outcome);
      }
      stop = workshop_.limit_reached(outcome.iterations, rows_.size() * y_.classes);
      if (is_hard() && !rescale()) stop = Stop::inseparable;
    }
    outcome.squared_norm = squared_norm();
    return outcome;
  }

  KernelMachine machine(size_t k, const KernelOutcome& outcome) const {
    KernelMachine machine{{}, anchors_[k] + rho_ * imbalance_[k] - mean_products_[k], outcome};
    for (size_t i = 0; i < rows_.size(); ++i) machine.duals.add(rows_[i], duals_[i * width_ + k]);
    return machine;
  }

 private:
  static constexpr size_t kWorkingSet = 480, kMostSweeps = 40;

  bool is_hard() const { return std::isinf(y_.costs[rows_[0]]); }
  Example example(size_t i) const {
    return {rows_[i], y_.labels[rows_[i]], y_.costs[rows_[i]], 0, 0};
  }

  void centre_kernel() {
    const size_t stride = ceil_div(rows_.size(), 240), size = ceil_div(rows_.size(), stride);
    Terms sample;
    for (size_t i = 0; i < rows_.size(); i += stride) sample.add(rows_[i], 1.0 / size);
    means_ = kernel_->multiply(rows_, sample);
    Buffer<double> block(size * size);
    kernel_->block(sample.rows, block.data(), size);
    double diagonal = 0, costs = 0;
    for (size_t s = 0; s < size; ++s) {
      grand_mean_ += means_[s * stride] / size;
      diagonal += block[s * size + s] / size;
    }
    for (const int32_t row : rows_) costs += y_.costs[row];
    for (const double mean : means_)
      largest_mean_ = std::max(largest_mean_, std::abs(mean - grand_mean_));
    rho_ = 0.02 * std::max(diagonal - grand_mean_, 1e-12 * std::abs(diagonal)) + 10 / costs;
  }

  // What centring and the intercept add to (K β_k)_i.
  double offset(size_t i, size_t k) const {
    return anchors_[k] - mean_products_[k] + (rho_ + grand_mean_ - means_[i]) * imbalance_[k];
  }

  void note_change(size_t i, size_t k, double change) {
    imbalance_[k] += change;
    mean_products_[k] += means_[i] * change;
  }

  // The largest gradient among the variables that can rise, less the least of all.
  double violation_of(size_t i, const double* scores) const {
    const size_t label = y_.labels[rows_[i]];
    double highest = -kInfinity<double>, lowest = kInfinity<double>;
    for (size_t k = 0; k < y_.classes; ++k) {
      if (!has_rows_[k]) continue;
      const double gradient = (k == label) - scores[k], cap = k == label ? y_.costs[rows_[i]] : 0;
      highest = std::max(highest, duals_[i * width_ + k] < cap ? gradient : highest);
      lowest = std::min(lowest, gradient);
    }
    return std::max(highest - lowest, 0.0);
  }

  double largest_imbalance() const {
    return std::abs(
        std::ranges::max(imbalance_, {}, [](double excess) { return std::abs(excess); }));
  }
  double intercept_step() const { return rho_ * largest_imbalance(); }

  // An imbalance counts as the error that it can put into two scores, and as its share of the
  // largest dual variable.
  double imbalance_error() const {
    const double imbalance = largest_imbalance();
    if (imbalance == 0) return 0;
    const double largest_dual = *std::max_element(duals_.data(), duals_.data() + duals_.size());
    return imbalance * std::max(2 * largest_mean_, 1 / largest_dual);
  }

  double squared_norm() const {
    double norm = contiguous_dot<double>(duals_.data(), products_.data(), duals_.size());
    for (size_t k = 0; k < y_.classes; ++k) {
      norm += imbalance_[k] * (grand_mean_ * imbalance_[k] - 2 * mean_products_[k]);
    }
    return norm;
  }

  void improve(std::vector<size_t> chosen, double worst, KernelOutcome& outcome) {
    std::ranges::sort(chosen);
    const size_t size = chosen.size();
    std::vector<int32_t> rows;
    for (const size_t i : chosen) rows.push_back(rows_[i]);
    block_.reset(size * size);
    kernel_->block(rows, block_.data(), size);

    // By class, so that a step updates whole vectors.
    Buffer<double> products(y_.classes * size), before(y_.classes * size);
    for (size_t k = 0; k < y_.classes; ++k) {
      for (size_t c = 0; c < size; ++c) {
        products[k * size + c] = products_[chosen[c] * width_ + k];
        before[k * size + c] = duals_[chosen[c] * width_ + k];
      }
    }
    const double tol = workshop_.options.tol, floor = imbalance_error() <= tol / 2 ? 0.4 * tol : 0;
    sweep(chosen, products, std::max({floor, worst / 10, intercept_step() / 2}), outcome);

    std::vector<Terms> changes(y_.classes);
    for (size_t k = 0; k < y_.classes; ++k) {
      for (size_t c = 0; c < size; ++c) {
        changes[k].add(rows[c], duals_[chosen[c] * width_ + k] - before[k * size + c]);
      }
    }
    update_products(changes);
  }

  void sweep(const std::vector<size_t>& chosen, Buffer<double>& products, double aim,
             KernelOutcome& outcome) {
    const size_t size = chosen.size();
    const int64_t most_steps = workshop_.most_steps(rows_.size() * y_.classes);
    std::vector<double> scores(width_), next(width_);
    std::vector<size_t> order(size);
    std::iota(order.begin(), order.end(), 0);

    for (size_t sweeps = 0; sweeps < kMostSweeps && outcome.iterations < most_steps; ++sweeps) {
      random_.shuffle(std::span(order));
      double worst = 0;
      int64_t steps = 0;
      for (const size_t c : order) {
        const size_t i = chosen[c];
        for (size_t k = 0; k < y_.classes; ++k) scores[k] = products[k * size + c] + offset(i, k);
        const double violation = violation_of(i, scores.data());
        worst = std::max(worst, violation);
        if (violation <= aim / 4 || outcome.iterations + steps == most_steps) continue;

        // A kernel that is not positive definite can bend the wrong way.
        const double bend = std::abs(block_[c * size + c] - 2 * means_[i] + grand_mean_) + rho_;
        double* duals = &duals_[i * width_];
        loss_.step(example(i), bend, scores.data(), duals, next.data());
        ++steps;
        for (size_t k = 0; k < y_.classes; ++k) {
          const double change = next[k] - std::exchange(duals[k], next[k]);
          if (change == 0) continue;
          note_change(i, k, change);
          add_scaled(DenseRow<double>{&block_[c * size], size}, Pack<double, 1>(change),
                     &products[k * size], 1);
        }
      }
      outcome.iterations += std::max<int64_t>(steps, 1);
      if (worst <= aim) return;
    }
  }

  void update_products(const std::vector<Terms>& changes) {
    for (size_t k = 0; k < y_.classes; ++k) {
      if (changes[k].rows.empty()) continue;
      const std::vector<double> sums = kernel_->multiply(rows_, changes[k]);
      for (size_t i = 0; i < rows_.size(); ++i) products_[i * width_ + k] += sums[i];
    }
  }

  // Returns false once no hard margin can exist.
  bool rescale() {
    double gain = 0, imbalance = 0;
    for (size_t i = 0; i < rows_.size(); ++i) gain += duals_[i * width_ + y_.labels[rows_[i]]];
    if (gain == 0) return true;
    // Balancing β would move each class's weights by at most twice this, times the radius.
    for (const double excess : imbalance_) imbalance += std::abs(excess);
    const double shift =
        2 * imbalance * std::sqrt(y_.classes * workshop_.source.space().largest_value());
    const double length = std::sqrt(std::max(squared_norm(), 0.0)) + shift;
    const auto scale = workshop_.hard_margin_scale(gain, length * length, 1);
    if (!scale) return false;
    for (Buffer<double>* table : {&duals_, &products_}) {
      for (size_t at = 0; at < table->size(); ++at) (*table)[at] *= *scale;
    }
    for (auto* by_class : {&anchors_, &imbalance_, &mean_products_}) {
      for (double& value : *by_class) value *= *scale;
    }
    return true;
  }

  const Workshop& workshop_;
  Rows rows_;
  const Labels& y_;
  std::vector<bool> has_rows_;
  RankingLoss<double> loss_;
  size_t width_;
  std::unique_ptr<KernelMatrix<double>> kernel_;
  Buffer<double> duals_, products_;                          // β and K β, rows × width
  std::vector<double> anchors_, imbalance_, mean_products_;  // the last two are Σ β and m·β
  std::vector<double> means_;
  double grand_mean_ = 0, largest_mean_ = 0, rho_ = 0;
  Buffer<double> block_;
  Random random_{0};
};

}  // namespace

std::vector<KernelMachine> train_ranking(const Workshop& workshop, const RowsByClass& rows,
                                         const Labels& y, const KernelStart& start) {
  RankingSolver solver(workshop, rows, y);
  solver.start_from(start);
  const KernelOutcome outcome = solver.solve();
  std::vector<KernelMachine> machines;
  for (size_t k = 0; k < y.classes; ++k) machines.push_back(solver.machine(k, outcome));
  return machines;
}

}  // namespace softmargin
