// Trains the machines of one Loss: by coordinate descent while that makes good progress,
// and then, one machine at a time, by Newton's method.
#pragma once

#include "linear/data/working_matrix.hpp"
#include "linear/descent/coordinate_descent.hpp"
#include "linear/newton/takeover.hpp"

namespace softmargin {

template <class Loss>
class Job {
  using Real = typename Loss::Real;

 public:
  // `outputs` says which row of a warm start belongs to each column of the solution.
  Job(const WorkingMatrix& x, const Problem& problem, const Loss& loss,
      std::span<const int32_t> outputs, Team& team)
      : x_(x),
        problem_(problem),
        loss_(loss),
        outputs_(outputs),
        team_(team),
        solution_(problem, loss.width()),
        certificates_(loss.machines()),
        outcomes_(loss.machines()) {}

  Solved<Real> run(const WarmStart& start, Allowance& allowance) && {
    const LinearOptions& options = problem_.options;
    const bool resumes_newton = start.weights.rows > 0;
    bool warm = start.duals.rows > 0;
    if (warm) load(start);
    if (warm && !resumes_newton && !beats_zero()) {
      solution_ = {problem_, loss_.width()};
      warm = false;
    }
    if (!warm) solution_.intercepts = loss_.first_intercepts(problem_);

    const size_t machines = loss_.machines();
    const bool descends =
        !resumes_newton && options.max_iter > 0 &&
        !starts_with_newton(problem_, machines, columns_each(), loss_.is_smooth());
    if (descends) {
      const double patience = patience_for(problem_, machines, columns_each(), loss_.is_smooth());
      CoordinateDescent<Loss> descent(problem_, loss_, solution_, x_.is_shuffled(), team_);
      descent.run(warm, patience, std::ceil(options.max_iter / 2.0), allowance);
      certificates_ = descent.certificates();
      for (LinearOutcome& outcome : outcomes_) outcome.iterations = std::ceil(descent.passes());
    }

    for (size_t machine = 0; machine < outcomes_.size(); ++machine) {
      LinearOutcome& outcome = outcomes_[machine];
      const Certificate& certificate = certificates_[machine];
      const bool is_open = certificate.gap > options.tol && !certificate.inseparable;
      const bool may_go_on = !allowance.expired() && outcome.iterations < options.max_iter;
      // Newton's method would not help, since its weights are rounded to Real again.
      const bool is_blurred = std::is_same_v<Real, float> && certificate.is_blurred(options.tol);
      const bool stalled =
          is_blurred || ((!descends || (is_open && may_go_on)) && refine(machine, allowance));

      outcome.gap = certificate.gap;
      outcome.stop = reason_for_stop(certificate, stalled, outcome.iterations);
      if (certificate.scale != 1)
        copy_columns(solution_, machine, solution_, machine, certificate.scale);
    }
    return {std::move(solution_), std::move(outcomes_)};
  }

 private:
  size_t columns_each() const { return loss_.outputs() / loss_.machines(); }

  void load(const WarmStart& start) {
    const size_t width = loss_.width();
    const auto examples = problem_.examples;
    for (size_t k = 0; k < outputs_.size(); ++k) {
      start.duals.for_each_entry(outputs_[k], [&](size_t row, double dual) {
        const auto found = std::ranges::lower_bound(
            examples, x_.place_of(row), {}, [&](const Example& e) { return x_.place_of(e.row); });
        if (found == examples.end() || static_cast<size_t>(found->row) != row) return;
        solution_.duals[(found - examples.begin()) * width + k] = dual;
      });
      if (start.weights.rows == 0) continue;
      start.weights.for_each_entry(outputs_[k], [&](size_t original, double weight) {
        const int64_t j = x_.working_column(original);
        if (j != WorkingMatrix::kAbsent) solution_.weights[j * width + k] = weight;
      });
    }
    for (size_t i = 0; i < examples.size(); ++i) {
      if (i % 64 == 0) team_.checkpoint();
      Real* duals = &solution_.duals[i * width];
      loss_.make_feasible(examples[i], duals);
      if (start.weights.rows > 0) continue;
      add_row<Loss::kGroup>(problem_.x, examples[i].row, duals, width, solution_.weights.data());
    }
    if (problem_.options.intercept == Intercept::none) return;
    for (size_t k = 0; k < outputs_.size(); ++k) {
      solution_.intercepts[k] = start.intercepts[outputs_[k]] + x_.origin_score(solution_, k);
    }
  }

  // Whether every machine's dual objective is at least that of β = 0. Undoing a worse start
  // would leave more rounding error in the weights than the certificate allows for.
  bool beats_zero() const {
    using Sums = Pack<double, Loss::kMachines>;
    const Buffer<Real> no_scores(loss_.width());
    Sums duals = 0;
    for (size_t i = 0; i < problem_.examples.size(); ++i) {
      const Real* beta = &solution_.duals[i * loss_.width()];
      duals +=
          loss_.terms(problem_.examples[i], no_scores.data(), beta).credit.template as<double>();
    }
    for (size_t at = 0; at < solution_.weights.size(); at += Loss::kMachines) {
      const Sums weights = Sums::load(&solution_.weights[at]);
      duals -= weights * weights / 2;
    }
    return duals.smallest() >= 0;
  }

  // Runs Newton's method on one machine, in double precision. Returns whether it stalled.
  bool refine(size_t machine, Allowance& allowance) {
    const auto single = loss_.single(machine);
    Solution<double> own(problem_, single.width());
    copy_columns(solution_, machine, own, 0);
    LinearOutcome& outcome = outcomes_[machine];
    const NewtonRun run =
        run_newton(problem_, single, own, problem_.options.max_iter - outcome.iterations,
                   std::numeric_limits<Real>::epsilon(), team_, allowance);
    copy_columns(own, 0, solution_, machine);
    certificates_[machine] = run.certificate;
    outcome.iterations += run.steps;
    outcome.used_newton = true;
    return run.stalled;
  }

  Stop reason_for_stop(const Certificate& certificate, bool stalled, int64_t iterations) const {
    if (certificate.inseparable) return Stop::inseparable;
    if (certificate.gap <= problem_.options.tol) return Stop::converged;
    if (!stalled && iterations < problem_.options.max_iter) return Stop::out_of_time;
    if (problem_.hard_margin() && !certificate.separates) return Stop::no_separator;
    return stalled ? Stop::stalled : Stop::out_of_iterations;
  }

  // A machine's columns start at its own number: it has one, or it is the only machine.
  template <class From, class To>
  void copy_columns(const Solution<From>& from, size_t from_first, Solution<To>& to,
                    size_t to_first, double scale = 1) const {
    const auto copy = [&](const auto& source, auto& target) {
      for (size_t row = 0; row < source.size() / from.width; ++row) {
        for (size_t k = 0; k < columns_each(); ++k) {
          target[row * to.width + to_first + k] = scale * source[row * from.width + from_first + k];
        }
      }
    };
    copy(from.weights, to.weights);
    copy(from.duals, to.duals);
    copy(from.intercepts, to.intercepts);
  }

  const WorkingMatrix& x_;
  const Problem& problem_;
  const Loss& loss_;
  std::span<const int32_t> outputs_;
  Team& team_;
  Solution<Real> solution_;
  std::vector<Certificate> certificates_;
  std::vector<LinearOutcome> outcomes_;
};

}  // namespace softmargin
