#include "linear/l1/l1.hpp"

#include "base/row_ops.hpp"
#include "linear/gap/sign_balancer.hpp"
#include "linear/l1/lasso.hpp"

namespace softmargin {
namespace {

template <class Value>
OwnedMatrix transpose(const Problem& problem, Team& team) {
  const Matrix& x = problem.x;
  const size_t count = problem.examples.size();
  if (!x.is_sparse()) {
    OwnedMatrix columns = OwnedMatrix::dense<Value>(x.columns, count);
    team.for_ranges(count, std::max<size_t>(grain_for(x.columns), 64),
                    [&](size_t begin, size_t end) {
                      for (size_t i = begin; i < end; ++i) {
                        x.for_each_entry(problem.examples[i].row, [&](size_t j, Value value) {
                          columns.typed_values<Value>()[j * count + i] = value;
                        });
                      }
                    });
    return columns;
  }
  const size_t grain = grain_for(x.mean_row_size());
  const auto list = [&](size_t part, bool, auto add) {
    for (size_t i = part * grain; i < std::min(count, (part + 1) * grain); ++i) {
      x.for_each_entry(problem.examples[i].row, [&](size_t j, Value value) {
        add({static_cast<int32_t>(j), static_cast<int32_t>(i), value});
      });
    }
  };
  return compress<Value>(ceil_div(count, grain), list, x.columns, count, team);
}

class L1Solver {
 public:
  L1Solver(const Problem& problem, const Matrix& columns, const HingeLoss<double, 1>& loss,
           Solution<double>& solution, Team& team)
      : problem_(problem),
        columns_(columns),
        solution_(solution),
        team_(team),
        count_(problem.examples.size()),
        weights_(solution.weights.data(), solution.weights.data() + columns.rows),
        intercept_(problem.free_intercept() ? solution.intercepts[0] : 0) {
    for (const Example& example : problem.examples) signs_.push_back(loss.signs(example)[0]);
    if (problem.options.intercept == Intercept::penalised) {
      constant_.assign(count_, problem.options.intercept_scaling);
      weights_.push_back(solution.intercepts[0] / constant_[0]);
    }
    scores_.assign(count_, intercept_);
    for (size_t j = 0; j < weights_.size(); ++j) add_column(j, weights_[j], scores_.data());
  }

  LinearOutcome run(Allowance& allowance) {
    const LinearOptions& options = problem_.options;
    LinearOutcome outcome{.used_newton = true};
    double least_gap = kInfinity<double>, least_primal = kInfinity<double>;
    for (int idle_steps = 0;; ++outcome.iterations) {
      outcome.gap = find_gap();
      allowance.report(outcome.gap, options.tol);
      const bool progressed = outcome.gap < 0.9 * least_gap || primal_ < (1 - 1e-13) * least_primal;
      idle_steps = progressed ? 0 : idle_steps + 1;
      least_gap = std::min(least_gap, outcome.gap);
      least_primal = std::min(least_primal, primal_);

      // An empty model selects nothing, so it must be optimal and not merely near.
      const bool is_idle_start = outcome.iterations == 0 && options.max_iter > 0 &&
                                 outcome.gap > 1e-12 &&
                                 std::ranges::count(weights_, 0) == std::ssize(weights_);
      if (outcome.gap <= options.tol && !is_idle_start) break;
      outcome.stop = outcome.iterations >= options.max_iter          ? Stop::out_of_iterations
                     : idle_steps >= 20                              ? Stop::stalled
                     : outcome.iterations > 0 && allowance.expired() ? Stop::out_of_time
                                                                     : Stop::converged;
      if (outcome.stop != Stop::converged) break;
      take_step();
    }
    std::copy_n(weights_.begin(), columns_.rows, solution_.weights.data());
    solution_.intercepts[0] = constant_.empty() ? intercept_ : weights_.back() * constant_[0];
    return outcome;
  }

 private:
  template <class F>
  SOFTMARGIN_INLINE void visit_column(size_t j, F f) const {
    if (j < columns_.rows) return columns_.visit_row(j, f);
    f(DenseRow<double>{constant_.data(), count_});
  }

  void add_column(size_t j, double factor, double* scores) const {
    if (factor == 0) return;
    visit_column(j, [&](auto column) { add_scaled(column, Pack<double, 1>(factor), scores, 1); });
  }

  double cost(size_t i) const { return problem_.examples[i].cost; }
  double slack(size_t i, double score) const { return std::max(1 - signs_[i] * score, 0.0); }

  // Also sets the duals, and each feature's negative gradient Σ_i β_i x_ij.
  double find_gap() {
    double* duals = solution_.duals.data();
    primal_ = 0;
    for (const double weight : weights_) primal_ += std::abs(weight);
    for (size_t i = 0; i < count_; ++i) {
      const double xi = slack(i, scores_[i]);
      duals[i] = 2 * cost(i) * xi * signs_[i];
      primal_ += cost(i) * xi * xi;
    }
    if (problem_.free_intercept()) {
      const SignBalancer<double, 1> balancer(problem_, duals);
      for (size_t i = 0; i < count_; ++i)
        balancer.apply(problem_.examples[i], duals + i, duals + i);
    }
    find_negative_gradients();

    double mass = 0, curvature = 0, largest = 0;
    for (size_t i = 0; i < count_; ++i) {
      mass += std::abs(duals[i]);
      curvature += duals[i] * duals[i] / (2 * cost(i));
    }
    for (const double slope : negative_gradients_.span())
      largest = std::max(largest, std::abs(slope));
    const double scale = std::min(mass / curvature, 1 / largest);
    const double gap = 1 - scale * (mass - scale * curvature / 2) / primal_;
    return gap < 1 ? std::max(gap, 0.0) + 16 * std::numeric_limits<double>::epsilon() : 1;
  }

  // By rows, since most of them have no dual.
  void find_negative_gradients() {
    const size_t size = weights_.size();
    const size_t parts = Team::parts_for(count_ * problem_.x.mean_row_size(), size);
    negative_gradients_ =
        team_.sum_ranges(count_, parts, size, [&](size_t begin, size_t end, double* sums) {
          for (size_t i = begin; i < end; ++i) {
            if (i % 256 == 0) team_.checkpoint();
            add_row<1>(problem_.x, problem_.examples[i].row, &solution_.duals[i], 1, sums);
            if (!constant_.empty()) sums[size - 1] += constant_[i] * solution_.duals[i];
          }
        });
  }

  // The features with a weight, and as many again of those that most want one. Also finds
  // the largest violation.
  std::vector<size_t> choose_features(double& violation) const {
    std::vector<size_t> chosen, wanting;
    for (size_t j = 0; j < weights_.size(); ++j) {
      if (weights_[j] != 0) {
        chosen.push_back(j);
        violation =
            std::max(violation, std::abs(negative_gradients_[j] - std::copysign(1, weights_[j])));
      } else if (std::abs(negative_gradients_[j]) > 1) {
        wanting.push_back(j);
        violation = std::max(violation, std::abs(negative_gradients_[j]) - 1);
      }
    }
    const size_t added = std::min(wanting.size(), std::max<size_t>(chosen.size(), 200));
    std::ranges::partial_sort(wanting, wanting.begin() + added, {}, [&](size_t j) {
      return std::pair(-std::abs(negative_gradients_[j]), j);
    });
    chosen.insert(chosen.end(), wanting.begin(), wanting.begin() + added);
    return chosen;
  }

  // The model knows only the rows that are inside the margin now. Damping stands for the others,
  // in proportion to how much a feature varies among them.
  Lasso model_for(const std::vector<size_t>& features) const {
    struct Place {
      int32_t position = 0;  // among the rows inside the margin
      bool is_inside = false;
      double root = 0;  // √2C
    };
    std::vector<Place> places(count_);
    std::vector<double> residuals, roots;
    for (size_t i = 0; i < count_; ++i) {
      const double xi = slack(i, scores_[i]), root = std::sqrt(2 * cost(i));
      places[i] = {static_cast<int32_t>(roots.size()), xi != 0, root};
      if (xi == 0) continue;
      roots.push_back(root);
      residuals.push_back(root * signs_[i] * xi);
    }
    std::vector<size_t> sizes;
    for (const size_t j : features)
      sizes.push_back(
          std::min(j < columns_.rows ? columns_.row_size(j) : count_, roots.size() + 1));
    Lasso lasso(std::move(residuals), problem_.free_intercept() ? roots : std::vector<double>(),
                sizes, team_);
    team_.for_ranges(features.size(), lasso.grain(), [&](size_t begin, size_t end) {
      for (size_t f = begin; f < end; ++f) {
        visit_column(features[f], [&](auto column) {
          const bool is_centred = problem_.free_intercept() && column.size == count_;
          const double reference = is_centred ? column.values[0] : 0;
          const auto [rows, values] = lasso.room_of(f);
          size_t size = 0;
          double spread = 0;
          for (size_t at = 0; at < column.size; ++at) {
            const Place& place = places[column.column(at)];
            const double value = column.values[at];
            rows[size] = place.position;
            values[size] = place.root * value;
            size += place.is_inside & (value != 0);
            spread += std::pow(place.root * (value - reference), 2) / 2;
          }
          lasso.end_column(f, size, weights_[features[f]], damping_ * spread);
        });
      }
    });
    return lasso;
  }

  void take_step() {
    double violation = 0;
    const std::vector<size_t> features = choose_features(violation);
    Lasso lasso = model_for(features);
    lasso.solve(0.1 * violation);

    Buffer<double> changes = team_.sum_ranges(
        features.size(), lasso.parts(), count_, [&](size_t begin, size_t end, double* sums) {
          for (size_t f = begin; f < end; ++f)
            add_column(features[f], lasso.weight(f) - weights_[features[f]], sums);
        });
    for (size_t i = 0; i < count_; ++i) changes[i] += lasso.intercept_change();
    const auto weight_at = [&](size_t f, double t) {
      return std::lerp(weights_[features[f]], lasso.weight(f), t);
    };
    const auto primal_at = [&](double t) {
      double primal = 0;
      for (size_t f = 0; f < features.size(); ++f) primal += std::abs(weight_at(f, t));
      for (size_t i = 0; i < count_; ++i)
        primal += cost(i) * std::pow(slack(i, scores_[i] + t * changes[i]), 2);
      return primal;
    };

    // Near the optimum a good step gains less than the objective's rounding error.
    double t = 1, primal = primal_at(t);
    for (double shorter; t > 1e-12 && (!(primal <= (1 + 1e-13) * primal_) || t < 1);
         t /= 2, primal = shorter) {
      shorter = primal_at(t / 2);
      if (primal <= primal_ && shorter >= primal) break;
    }
    damping_ = t == 1 ? damping_ / 10 : std::clamp(damping_ * 4, 1e-12, 1.0);
    if (!(primal <= (1 + 1e-13) * primal_)) return;
    for (size_t f = 0; f < features.size(); ++f) weights_[features[f]] = weight_at(f, t);
    intercept_ += t * lasso.intercept_change();
    for (size_t i = 0; i < count_; ++i) scores_[i] += t * changes[i];
  }

  const Problem& problem_;
  const Matrix& columns_;
  Solution<double>& solution_;
  Team& team_;
  size_t count_;
  std::vector<double> weights_;
  Buffer<double> negative_gradients_;
  double intercept_;
  std::vector<double> signs_, scores_;
  std::vector<double> constant_;  // the feature that stands for a penalised intercept
  double primal_ = 0, damping_ = 1e-4;
};

}  // namespace

OwnedMatrix columns_of(const Problem& problem, Team& team) {
  return problem.x.double_values ? transpose<double>(problem, team)
                                 : transpose<float>(problem, team);
}

LinearOutcome solve_l1(const Problem& problem, const Matrix& columns,
                       const HingeLoss<double, 1>& loss, Solution<double>& solution, Team& team,
                       Allowance& allowance) {
  return L1Solver(problem, columns, loss, solution, team).run(allowance);
}

}  // namespace softmargin
