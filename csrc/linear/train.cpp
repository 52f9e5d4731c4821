#include "linear/train.hpp"

#include "linear/data/collector.hpp"
#include "linear/data/row_space.hpp"
#include "linear/descent/short_lists.hpp"
#include "linear/job.hpp"
#include "linear/l1/l1.hpp"
#include "linear/lanes.hpp"
#include "linear/losses/crammer_singer_loss.hpp"
#include "linear/losses/hinge_loss.hpp"
#include "linear/losses/insensitive_loss.hpp"

namespace softmargin {
namespace {

using Outputs = std::vector<int32_t>;

template <class Real>
class Trainer {
 public:
  Trainer(const Matrix& x, const Labels& y, const LinearOptions& options, const WarmStart& start,
          Team& team)
      : y_(y),
        options_(options),
        start_(start),
        team_(team),
        x_(x, options, team),
        rows_(y, x.rows),
        examples_(x_.examples(rows_.all(), y, team)),
        whole_{x_.shared(), examples_.span(), options} {}

  LinearResult train(const std::vector<Subproblem>& subproblems) {
    switch (options_.loss) {
      case LossKind::crammer_singer:
        if (options_.plan.solver == Solver::short_lists) return train_on_short_lists();
        return train_one(CrammerSingerLoss<Real>(rows_.presence()));
      case LossKind::insensitive:
      case LossKind::squared_insensitive:
        return train_one(InsensitiveLoss<Real>(y_.targets, options_.epsilon,
                                               options_.loss == LossKind::squared_insensitive));
      default:
        return train_subproblems(subproblems);
    }
  }

 private:
  template <class Loss>
  LinearResult train_one(const Loss& loss) {
    Outputs outputs(loss.outputs());
    std::iota(outputs.begin(), outputs.end(), 0);
    outcomes_.resize(1);
    return run_jobs(1, 1, outputs.size(), [&](size_t job, Allowance& allowance) {
      collect(job, whole_, outputs, Job(x_, whole_, loss, outputs, team_).run(start_, allowance));
    });
  }

  LinearResult train_on_short_lists() {
    Outputs outputs(y_.classes);
    std::iota(outputs.begin(), outputs.end(), 0);
    return run_jobs(1, 1, outputs.size(), [&](size_t job, Allowance& allowance) {
      Solution<Real> solution;
      std::vector<Entry<Real>> duals;
      outcomes_ = {solve_on_short_lists(x_, whole_, rows_.presence(), start_, solution, duals,
                                        team_, allowance)};
      collector_->add(job, whole_, std::move(solution), outputs, true, std::move(duals));
    });
  }

  LinearResult train_subproblems(const std::vector<Subproblem>& subproblems) {
    const std::vector<Outputs> jobs = divide(subproblems);
    outcomes_.resize(subproblems.size());
    const bool takes_all = subproblems.front().negative == Subproblem::kRest || y_.classes == 2;
    const OwnedMatrix all_columns =
        is_l1() && takes_all ? columns_of(whole_, team_) : OwnedMatrix();
    const double room = options_.plan.memory / job_bytes(takes_all ? 1 : 2.0 / y_.classes);
    const size_t at_once = std::min<double>(room, jobs.size());
    return run_jobs(
        jobs.size(), at_once, subproblems.size(), [&](size_t job, Allowance& allowance) {
          solve_subproblems(job, jobs[job], subproblems, takes_all, all_columns.view(), allowance);
        });
  }

  void solve_subproblems(size_t job, const Outputs& outputs,
                         const std::vector<Subproblem>& subproblems, bool takes_all,
                         const Matrix& all_columns, Allowance& allowance) {
    const Subproblem first = subproblems[outputs.front()];
    const auto own = takes_all ? Buffer<Example>() : x_.examples(rows_.rows_of(first), y_, team_);
    const Problem problem{x_.shared(), (takes_all ? examples_ : own).span(), options_};
    Outputs positives;
    for (const int32_t output : outputs) positives.push_back(subproblems[output].positive);
    if constexpr (std::is_same_v<Real, double>) {
      if (is_l1()) {
        const OwnedMatrix own_columns = takes_all ? OwnedMatrix() : columns_of(problem, team_);
        return solve_sparsely(job, problem, takes_all ? all_columns : own_columns.view(), positives,
                              outputs, allowance);
      }
    }
    collect(job, problem, outputs,
            solve_in_lanes<Real>(x_, problem, y_.classes, outputs, positives, start_, team_,
                                 allowance));
  }

  bool is_l1() const { return options_.plan.solver == Solver::proximal_newton; }
  bool is_squared() const { return options_.loss == LossKind::squared_hinge; }

  // One-against-all machines read the same rows, so they share sweeps, in an even number of equal
  // blocks.
  std::vector<Outputs> divide(const std::vector<Subproblem>& subproblems) const {
    const size_t lanes = std::clamp<size_t>(options_.plan.lanes, 1, kMaxLanes<Real>);
    const bool shares_sweeps =
        lanes > 1 && !is_l1() && start_.weights.rows == 0 &&
        !starts_with_newton(whole_, std::min<size_t>(lanes, kPerLine<Real>), 1, is_squared());
    std::vector<Outputs> jobs;
    Outputs sharing;
    for (int32_t output = 0; output < std::ssize(subproblems); ++output) {
      if (!rows_.has_both_sides(subproblems[output])) continue;
      if (shares_sweeps && subproblems[output].negative == Subproblem::kRest) {
        sharing.push_back(output);
      } else {
        jobs.push_back({output});
      }
    }
    const size_t blocks = std::min(round_up(ceil_div(sharing.size(), lanes), 2), sharing.size());
    for (size_t block = 0; block < blocks; ++block) {
      jobs.emplace_back(sharing.begin() + sharing.size() * block / blocks,
                        sharing.begin() + sharing.size() * (block + 1) / blocks);
    }
    return jobs;
  }

  // About the most that a job holds, on this fraction of the rows.
  double job_bytes(double fraction) const {
    const double rows = fraction * examples_.size(), columns = x_.shared().columns + 1;
    constexpr double kInDoubles = 100;  // for a row or a column, in either Newton's method
    const double vectors = kInDoubles * (rows + columns);
    // The lasso's columns, and for a pair also those that they are taken from.
    if (is_l1()) return vectors + (fraction < 1 ? 24 : 12) * rows * x_.shared().mean_row_size();
    // Weights, duals, their momentum and their lists; then the Hessian, its parts and its factor.
    const double tables = options_.plan.lanes * sizeof(Real) * (3 * columns + 5 * rows);
    return tables + vectors + (can_factorise(whole_, 1) ? 24 * columns * columns : 0);
  }

  LinearResult run_jobs(size_t jobs, size_t at_once, size_t outputs,
                        const std::function<void(size_t, Allowance&)>& job) {
    collector_.emplace(x_, jobs, outputs, options_.plan.sparse_weights);
    team_.for_jobs(jobs, at_once, job);
    LinearResult result = collector_->finish(team_);
    result.outcomes = std::move(outcomes_);
    return result;
  }

  void collect(size_t job, const Problem& problem, const Outputs& outputs, Solved<Real> solved) {
    for (size_t machine = 0; machine < solved.outcomes.size(); ++machine) {
      outcomes_[outputs[machine]] = solved.outcomes[machine];
    }
    const bool is_sum = std::ranges::none_of(solved.outcomes, &LinearOutcome::used_newton);
    collector_->add(job, problem, std::move(solved.solution), outputs, is_sum);
  }

  void solve_sparsely(size_t index, const Problem& problem, const Matrix& columns,
                      const Outputs& positives, const Outputs& outputs, Allowance& allowance) {
    Solution<double> solution(problem, 1);
    const auto loss = HingeLoss<double, 1>::of(options_, y_.classes, outputs, positives);
    solution.intercepts = loss.first_intercepts(problem);
    if (start_.weights.rows > 0) {
      const double one = 1;
      add_row<1>(start_.weights, outputs[0], &one, 1, solution.weights.data());
      solution.intercepts[0] = start_.intercepts[outputs[0]];
    }
    outcomes_[outputs[0]] = solve_l1(problem, columns, loss, solution, team_, allowance);
    collector_->add(index, problem, std::move(solution), outputs, false);
  }

  const Labels& y_;
  const LinearOptions& options_;
  const WarmStart& start_;
  Team& team_;
  WorkingMatrix x_;
  RowsByClass rows_;
  Buffer<Example> examples_;
  Problem whole_;
  std::optional<Collector<Real>> collector_;
  std::vector<LinearOutcome> outcomes_;
};

LinearResult train_directly(const Matrix& x, const Labels& y,
                            const std::vector<Subproblem>& subproblems,
                            const LinearOptions& options, const WarmStart& start, Team& team) {
  if (options.plan.single_precision)
    return Trainer<float>(x, y, options, start, team).train(subproblems);
  return Trainer<double>(x, y, options, start, team).train(subproblems);
}

// The machines are trained in the row space. Its rounding errors are not those of X, so they are
// then certified on X, and polished there if need be.
LinearResult train_in_row_space(const Matrix& x, const Labels& y,
                                const std::vector<Subproblem>& subproblems, LinearOptions options,
                                WarmStart start, Supervision supervision) {
  // Shares divide the jobs differently in the two stages, so each does all of the first.
  Team last_team(supervision);
  supervision.share = 0, supervision.shares = 1;
  Team team(supervision);
  const RowSpace space(x, options.intercept == Intercept::free, team);
  Planes planes;
  if (start.weights.rows > 0) {
    planes = space.project(start.weights, start.intercepts);
    start = {start.duals, planes.intercepts.data(), planes.weights.view()};
  } else {
    start = {};
  }
  options.plan.layout = Layout::in_place;
  LinearOptions within = options;
  within.plan.single_precision = within.plan.sparse_weights = false;
  within.tol *= 0.9;
  const LinearResult first =
      train_directly(space.coordinates(), y, subproblems, within, start, team);

  planes = space.lift(first.weights.view(), first.intercepts.data());
  options.max_iter -= std::ranges::max(first.outcomes, {}, &LinearOutcome::iterations).iterations;
  start = {first.duals.view(), planes.intercepts.data(), planes.weights.view()};
  LinearResult result = train_directly(x, y, subproblems, options, start, last_team);
  for (size_t machine = 0; machine < result.outcomes.size(); ++machine) {
    result.outcomes[machine].iterations += first.outcomes[machine].iterations;
  }
  return result;
}

}  // namespace

LinearResult train_linear(const Matrix& x, const Labels& y,
                          const std::vector<Subproblem>& subproblems, const LinearOptions& options,
                          const WarmStart& start, const Supervision& supervision) {
  if (options.plan.layout == Layout::row_space) {
    return train_in_row_space(x, y, subproblems, options, start, supervision);
  }
  Team team(supervision);
  return train_directly(x, y, subproblems, options, start, team);
}

}  // namespace softmargin
