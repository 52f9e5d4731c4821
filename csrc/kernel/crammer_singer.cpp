#include "kernel/crammer_singer.hpp"

#include <numeric>

#include "base/random.hpp"
#include "base/row_ops.hpp"
#include "kernel/conjugate_directions.hpp"
#include "kernel/working_set.hpp"
#include "linear/losses/crammer_singer_loss.hpp"

namespace softmargin {
namespace {

// The variable to raise and the one of its group to lower, if they violate by more than `tol`.
// The groups lie in runs.
std::optional<std::pair<size_t, size_t>> worst_pair(std::span<const Variable> variables,
                                                    const double* gradients, double tol) {
  std::optional<std::pair<size_t, size_t>> worst;
  for (size_t begin = 0, end = 0; begin < variables.size(); begin = end) {
    while (end < variables.size() && variables[end].group == variables[begin].group) ++end;
    const size_t lowest = std::min_element(gradients + begin, gradients + end) - gradients;
    for (size_t at = begin; at < end; ++at) {
      const double violation = gradients[at] - gradients[lowest];
      if (violation > tol && variables[at].can_rise()) tol = violation, worst = {at, lowest};
    }
  }
  return worst;
}

std::vector<int32_t> sorted_rows(const Context& context, const RowsByClass& rows) {
  std::vector<int32_t> sorted = rows.all();
  context.source.sort_rows(sorted);
  return sorted;
}

class CrammerSingerSolver {
 public:
  CrammerSingerSolver(const Context& context, const RowsByClass& rows, const Labels& y)
      : context_(context),
        rows_(sorted_rows(context, rows)),
        y_(y),
        has_rows_(rows.presence()),
        loss_(has_rows_),
        width_(loss_.width()),
        kernel_(context.source.exact()),
        duals_(rows_.size() * width_),
        products_(rows_.size() * width_),
        multipliers_(width_),
        imbalance_(width_),
        mean_products_(width_),
        bars_(width_, kInfinity<double>) {
    for (size_t k = 0; k < y.classes; ++k) bars_[k] = has_rows_[k] ? 0 : bars_[k];
    centre_kernel();
    refresh();
    const auto is_moderate = [&](int32_t row) {
      return y.costs[row] < 1e12 && y.costs[row] > 1e-12;
    };
    if (std::ranges::all_of(rows_, is_moderate)) rough_ = context.source.rough(context.subproblem);
  }

  void start_from(const KernelStart& start) {
    if (start.duals.rows == 0) return;
    std::vector<size_t> position_of(start.duals.columns);
    for (size_t i = 0; i < rows_.size(); ++i) position_of[rows_[i]] = i;
    for (size_t k = 0; k < y_.classes; ++k) {
      start.duals.for_each_entry(
          k, [&](size_t row, double dual) { duals_[position_of[row] * width_ + k] = dual; });
    }
    for (size_t i = 0; i < rows_.size(); ++i) {
      loss_.make_feasible(example(i), &duals_[i * width_]);
      for (size_t k = 0; k < y_.classes; ++k) note_change(i, k, duals_[i * width_ + k]);
    }
    refresh();
    const size_t first = std::ranges::min_element(rows_) - rows_.begin();
    std::vector<double> scores(width_);
    score(first, scores.data());
    for (size_t k = 0; k < y_.classes; ++k) {
      if (has_rows_[k]) multipliers_[k] = start.first_scores[k] - scores[k];
    }
  }

  KernelOutcome solve() {
    const double tol = context_.options.tol;
    KernelOutcome outcome;
    std::optional<Stop> stop;
    if (rough_) {
      stop = descend(0.9 * tol, outcome);
      rough_.reset();
      refresh();
    }
    outcome.stop = descend(tol, outcome, stop == Stop::stalled ? std::nullopt : stop)
                       .value_or(Stop::converged);
    outcome.squared_norm = squared_norm();
    return outcome;
  }

  KernelMachine machine(size_t k, const KernelOutcome& outcome) const {
    KernelMachine machine{{}, multipliers_[k] + rho_ * imbalance_[k] - mean_products_[k], outcome};
    for (size_t i = 0; i < rows_.size(); ++i) machine.duals.add(rows_[i], duals_[i * width_ + k]);
    return machine;
  }

 private:
  static constexpr size_t kMaxSweeps = 40, kMaxConjugate = 400;

  // Returns why it ended short of `tol`, if it did.
  std::optional<Stop> descend(double tol, KernelOutcome& outcome, std::optional<Stop> stop = {}) {
    size_t multiplier_updates = 0, idle_rounds = 0, violating = 0;
    double record = kInfinity<double>, shrink_below = 0.5;
    std::vector<double> scores(width_);
    for (;;) {
      // Sets that cannot hold all the violating support vectors undo each other's work. Where they
      // are far too many, and gradients are cheap to update, a large block does not pay.
      const size_t wanted = std::exchange(violating, 0) * 5 / 4;
      const bool is_hopeless = context_.source.is_tiled() && wanted > 7200;
      Shortlist urgent(is_hopeless ? 960 : std::clamp<size_t>(wanted, 480, 2400), 0);
      double worst = 0, load = 0;
      for (const size_t i : active_) {
        const double violation = score(i, scores.data());
        urgent.offer(violation, i);
        const double mass = duals_[i * width_ + y_.labels[rows_[i]]];
        load += 2 * context_.load_of(rows_[i], mass);
        violating += mass > 0 && violation > 0;
        worst = std::max(worst, violation);
      }
      const double scale = context_.source.space().largest_target_error();
      const double exact_noise = Context::noise<double>(scale, load);
      const double noise = rough_ ? Context::noise<float>(scale, load) / 10 : exact_noise;
      outcome.violation = worst + imbalance_error() + kNoiseBound * exact_noise;
      context_.allowance.report(outcome.violation, tol);
      ++idle_rounds;
      if (outcome.violation < 0.9 * record) record = outcome.violation, idle_rounds = 0;
      if (outcome.violation <= tol && stop != Stop::inseparable) return std::nullopt;
      if (stop || worst + imbalance_error() <= noise || idle_rounds > 200 + rows_.size()) {
        const Stop reason = stop.value_or(Stop::stalled);
        const bool gave_up = reason == Stop::stalled || reason == Stop::out_of_iterations;
        return is_hard() && gave_up && !(worst < 1) ? Stop::no_separator : reason;
      }
      // Multipliers that moved before all rows had answered their last move would swing.
      if (worst <= intercept_step()) {
        for (size_t k = 0; k < y_.classes; ++k) multipliers_[k] += rho_ * imbalance_[k];
        outcome.iterations += 1;
        if (++multiplier_updates % 16 == 0 && multiplier_updates <= 16 * 20)
          rho_ *= 2;  // They are creeping.
      } else if (rough_ && context_.options.shrinking && worst < shrink_below) {
        shrink(worst / 4);
        shrink_below = worst / 4;
      } else {
        improve(urgent.take(), worst, outcome);
      }
      stop = context_.limit_reached(outcome.iterations, rows_.size() * y_.classes);
      if (is_hard() && !rescale()) stop = Stop::inseparable;
    }
  }

  // Makes every row active, and computes its K β afresh.
  void refresh() {
    active_.resize(rows_.size());
    std::iota(active_.begin(), active_.end(), 0);
    products_.reset(products_.size());
    update_products(rows_, [&](size_t i, size_t k) { return duals_[i * width_ + k]; });
  }

  // Sets aside the rows that would stay at their bounds if their scores moved by `margin`.
  void shrink(double margin) {
    if (active_.size() < rows_.size()) refresh();
    std::vector<double> scores(width_);
    std::erase_if(active_, [&](size_t i) {
      score(i, scores.data());
      return loss_.terms(example(i), scores.data(), &duals_[i * width_]).slack[0] > margin;
    });
  }

  // Returns row i's violation.
  double score(size_t i, double* scores) const {
    std::copy_n(&products_[i * width_], width_, scores);
    return complete_scores(i, scores);
  }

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
    // ρ adds to every entry of K. If it outweighs them, each working set shifts all scores.
    double squares = 0;
    for (size_t a = 0; a < size; ++a) {
      for (size_t b = 0; b < a; ++b) {
        const double centre = means_[a * stride] + means_[b * stride] - grand_mean_;
        squares += 2 * std::pow((block[a * size + b] - centre) / size, 2);
      }
    }
    const double spread = std::max(diagonal - grand_mean_, 1e-12 * std::abs(diagonal));
    rho_ =
        0.4 * std::clamp(std::sqrt(squares), spread * std::min(100.0 / rows_.size(), 1.0), spread) +
        10 / costs;
  }

  void note_change(size_t i, size_t k, double change) {
    imbalance_[k] += change;
    mean_products_[k] += means_[i] * change;
  }

  // Adds to row i's K β what centring and the intercepts do. Returns its violation: the largest
  // gradient among the variables that can rise, less the least of all.
  double complete_scores(size_t i, double* scores) const {
    using V = Vector<double>;
    const double label = y_.labels[rows_[i]], cost = y_.costs[rows_[i]];
    V highest = -kInfinity<double>, lowest = kInfinity<double>;
    for (size_t k = 0; k < width_; k += V::kSize) {
      const V score =
          V::load(scores + k) + (V::load(&multipliers_[k]) - V::load(&mean_products_[k]) +
                                 (rho_ + grand_mean_ - means_[i]) * V::load(&imbalance_[k]));
      score.store(scores + k);
      const V gradient = if_equal(V::counting(k), label, 1, 0) - score, bar = V::load(&bars_[k]);
      const V cap = if_equal(V::counting(k), label, cost, 0);
      highest =
          max(if_less(V::load(&duals_[i * width_ + k]), cap, gradient - bar, highest), highest);
      lowest = min(gradient + bar, lowest);
    }
    return std::max(highest.largest() - lowest.smallest(), 0.0);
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
    const double tol = context_.options.tol, floor = imbalance_error() <= tol / 2 ? 0.4 * tol : 0;
    const double aim = std::max({floor, worst / 3, intercept_step() / 2});
    if (!sweep(chosen, products, aim, outcome))
      take_conjugate_steps(chosen, products, aim / 8, outcome);

    update_products(rows, [&](size_t c, size_t k) {
      return duals_[chosen[c] * width_ + k] - before[k * size + c];
    });
  }

  // Returns whether it reached its aim.
  bool sweep(const std::vector<size_t>& chosen, Buffer<double>& products, double aim,
             KernelOutcome& outcome) {
    const size_t size = chosen.size();
    const int64_t max_steps = context_.max_steps(rows_.size() * y_.classes);
    std::vector<double> scores(width_), next(width_);
    std::vector<size_t> order(size);
    std::iota(order.begin(), order.end(), 0);

    for (size_t sweeps = 0; sweeps < kMaxSweeps && outcome.iterations < max_steps; ++sweeps) {
      context_.team.checkpoint();
      random_.shuffle(std::span(order));
      double worst = 0;
      int64_t steps = 0;
      for (const size_t c : order) {
        const size_t i = chosen[c];
        for (size_t k = 0; k < y_.classes; ++k) scores[k] = products[k * size + c];
        const double violation = complete_scores(i, scores.data());
        worst = std::max(worst, violation);
        if (violation <= aim / 4 || outcome.iterations + steps == max_steps) continue;

        // A kernel that is not positive definite can bend the wrong way.
        const double curvature = std::abs(centred(chosen, c, c)) + rho_;
        double* duals = &duals_[i * width_];
        loss_.step(example(i), curvature, scores.data(), duals, next.data());
        ++steps;
        for (size_t k = 0; k < y_.classes; ++k) set_dual(i, c, k, next[k], products, size);
      }
      outcome.iterations += std::max<int64_t>(steps, 1);
      if (worst <= aim) return true;
    }
    return false;
  }

  // For row i, which is number c in a working set of this size.
  void set_dual(size_t i, size_t c, size_t k, double beta, Buffer<double>& products, size_t size) {
    const double change = beta - std::exchange(duals_[i * width_ + k], beta);
    if (change == 0) return;
    note_change(i, k, change);
    add_scaled(DenseRow<double>{&block_[c * size], size}, Pack<double, 1>(change),
               &products[k * size], 1);
  }

  // The variables of a working set that are free or want to be. A row is a group, and `id` a class.
  std::vector<Variable> unshrunk_variables(const std::vector<size_t>& chosen,
                                           const Buffer<double>& products) const {
    std::vector<Variable> variables;
    std::vector<double> scores(width_);
    for (int32_t c = 0; c < std::ssize(chosen); ++c) {
      const size_t i = chosen[c], before = variables.size();
      for (size_t k = 0; k < y_.classes; ++k) scores[k] = products[k * chosen.size() + c];
      complete_scores(i, scores.data());
      const auto variable = [&, row = example(i)](int32_t k) {
        return Variable{.row = c,
                        .group = c,
                        .target = 0,
                        .lower = -kInfinity<double>,
                        .upper = k == row.label ? row.cost : 0,
                        .beta = duals_[i * width_ + k],
                        .gradient = (k == row.label) - scores[k],
                        .id = k};
      };
      double level = -kInfinity<double>;
      for (size_t k = 0; k < y_.classes; ++k) {
        if (variable(k).can_rise()) level = std::max(level, variable(k).gradient);
      }
      for (size_t k = 0; k < y_.classes; ++k) {
        if (has_rows_[k] && variable(k).gradient <= level) variables.push_back(variable(k));
      }
      if (variables.size() == before + 1) variables.pop_back();
    }
    return variables;
  }

  void take_conjugate_steps(const std::vector<size_t>& chosen, Buffer<double>& products, double aim,
                            KernelOutcome& outcome) {
    std::vector<Variable> variables = unshrunk_variables(chosen, products);
    const size_t count = variables.size(), size = chosen.size();
    if (count == 0 || count > kMaxConjugate) return;
    Buffer<double> block(count * count), gradients(count);
    for (size_t a = 0; a < count; ++a) {
      gradients[a] = variables[a].gradient;
      for (size_t b = 0; b < count; ++b) {
        if (variables[a].id == variables[b].id)
          block[a * count + b] = centred(chosen, variables[a].row, variables[b].row) + rho_;
      }
    }

    ConjugateDirections<double> directions(variables, block.data(), gradients.data(), count);
    const int64_t last = std::min<int64_t>(context_.max_steps(rows_.size() * y_.classes),
                                           outcome.iterations + 4 * count);
    for (; outcome.iterations < last && !directions.is_full(); ++outcome.iterations) {
      const auto pair = worst_pair(variables, gradients.data(), aim);
      if (!pair) break;
      directions.add_pair(pair->first, pair->second);
      if (!directions.descend()) break;
    }
    for (const Variable& v : variables)
      set_dual(chosen[v.row], v.row, v.id, v.beta, products, size);
  }

  double centred(const std::vector<size_t>& chosen, size_t a, size_t b) const {
    return block_[a * chosen.size() + b] - means_[chosen[a]] - means_[chosen[b]] + grand_mean_;
  }

  // change(c, k) is how far the dual variable of rows[c] for class k has moved.
  template <class Change>
  void update_products(Rows rows, Change change) {
    std::vector<int32_t> moved;
    std::vector<Entry<double>> changes;
    for (size_t c = 0; c < rows.size(); ++c) {
      const int32_t position = moved.size();
      for (int32_t k = 0; k < static_cast<int32_t>(y_.classes); ++k) {
        if (change(c, k) != 0) changes.push_back({position, k, change(c, k)});
      }
      if (!changes.empty() && changes.back().row == position) moved.push_back(rows[c]);
    }
    if (moved.empty()) return;
    const OwnedMatrix factors =
        compress(std::span(&changes, 1), moved.size(), width_, context_.team);
    std::vector<int32_t> targets;
    for (const size_t i : active_) targets.push_back(rows_[i]);
    sums_.reset(targets.size() * width_);
    rough_ ? rough_->multiply_many(targets, moved, factors.view(), sums_.data())
           : kernel_->multiply_many(targets, moved, factors.view(), sums_.data());
    for (const double* sums = sums_.data(); const size_t i : active_) {
      for (size_t k = 0; k < width_; ++k) products_[i * width_ + k] += *sums++;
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
        2 * imbalance * std::sqrt(y_.classes * context_.source.space().largest_value());
    const double length = std::sqrt(std::max(squared_norm(), 0.0)) + shift;
    const auto scale = context_.hard_margin_scale(gain, length * length, 1);
    if (!scale) return false;
    for (Buffer<double>* table : {&duals_, &products_}) {
      for (size_t at = 0; at < table->size(); ++at) (*table)[at] *= *scale;
    }
    for (auto* by_class : {&multipliers_, &imbalance_, &mean_products_}) {
      for (double& value : *by_class) value *= *scale;
    }
    return true;
  }

  const Context& context_;
  std::vector<int32_t> rows_;
  const Labels& y_;
  std::vector<bool> has_rows_;
  CrammerSingerLoss<double> loss_;
  size_t width_;
  std::unique_ptr<KernelMatrix<double>> kernel_;
  std::unique_ptr<KernelMatrix<float>> rough_;                   // for K β, until the last stage
  Buffer<double> duals_, products_;                              // β and K β, rows × width
  std::vector<double> multipliers_, imbalance_, mean_products_;  // the last two are Σ β and m·β
  std::vector<double> bars_;                                     // 0 for a class with rows, else ∞
  std::vector<double> means_;
  double grand_mean_ = 0, largest_mean_ = 0, rho_ = 0;
  std::vector<size_t> active_;  // the rows whose K β is up to date
  Buffer<double> block_, sums_;
  Random random_{0};
};

}  // namespace

std::vector<KernelMachine> train_crammer_singer(const Context& context, const RowsByClass& rows,
                                                const Labels& y, const KernelStart& start) {
  CrammerSingerSolver solver(context, rows, y);
  solver.start_from(start);
  const KernelOutcome outcome = solver.solve();
  std::vector<KernelMachine> machines;
  for (size_t k = 0; k < y.classes; ++k) machines.push_back(solver.machine(k, outcome));
  return machines;
}

}  // namespace softmargin
