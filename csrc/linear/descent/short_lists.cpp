#include "linear/descent/short_lists.hpp"

#include "base/random.hpp"
#include "linear/descent/rivals.hpp"
#include "linear/gap/certificate.hpp"
#include "linear/losses/crammer_singer_loss.hpp"

namespace softmargin {
namespace {

constexpr size_t kBatchRows = 128;
constexpr size_t kMaxBatchesInWave = 32;  // renewed together, and then swept
constexpr size_t kMinNewcomers = 12;
constexpr int kMaxSweepsPerList = 10;
constexpr int kSweepsWithoutMomentum =
    40;                         // It keeps the lists long, which a short fit cannot repay.
constexpr double kOldest = 30;  // of the momentum

template <class Real>
class ShortListDescent {
  using List = typename RivalLists<Real>::List;
  using Line = Pack<Real, kPerLine<Real>>;
  static constexpr Real kAbsent = std::numeric_limits<Real>::lowest() / 4;

 public:
  ShortListDescent(const Problem& problem, const std::vector<bool>& has_rows,
                   Solution<Real>& solution, Team& team)
      : problem_(problem),
        has_rows_(has_rows),
        width_(round_up(has_rows.size(), Line::kSize)),
        solution_(solution),
        team_(team),
        random_(problem.options.seed),
        rho_(problem.intercept_stiffness(problem.mean_root_length())),
        batches_in_wave_(choose_wave()),
        multipliers_(width_),
        imbalance_(width_),
        batches_(ceil_div(problem.examples.size(), kBatchRows)) {
    solution.width = width_;
    solution.weights = Buffer<Real>(problem.x.columns * width_);
    for (size_t k = 0; k < width_; ++k)
      multipliers_[k] = k < has_rows.size() && has_rows[k] ? 0 : kAbsent;
    for (size_t size = Line::kSize; size <= width_; size += Line::kSize) {
      losses_.emplace_back(std::vector<bool>(size, true));
    }
  }

  // `duals` is rows × classes, and may have no rows.
  void start_from(const Matrix& duals, const double* intercepts) {
    Scratch scratch(width_);
    for (size_t i = 0; i < problem_.examples.size(); ++i) {
      if (i % kBatchRows == 0) team_.checkpoint();
      const Example& example = problem_.examples[i];
      scratch.list.assign(1, {example.label, 0});
      if (duals.rows > 0) load(example, duals, scratch);
      batches_[i / kBatchRows].append(scratch.list);
    }
    for (size_t k = 0; k < has_rows_.size() && duals.rows > 0 && problem_.free_intercept(); ++k) {
      if (has_rows_[k]) multipliers_[k] = intercepts[k] - rho_ * imbalance_[k];
    }
  }

  LinearOutcome run(bool is_warm, Allowance& allowance) {
    const LinearOptions& options = problem_.options;
    int64_t passes = 0;
    const auto must_end = [&] { return allowance.expired() || passes >= options.max_iter; };
    // A sweep's own estimate of the gap is free but biased. Audits correct the bias.
    double bias = 0.7, estimate = is_warm ? 0 : 1;
    for (;;) {
      if (bias * estimate <= options.tol || must_end()) {
        const Certificate certificate = audit();
        const bool is_final = certificate.gap <= options.tol || certificate.is_blurred(options.tol);
        if (is_final || must_end()) return finish(certificate, passes);
        if (estimate > 0) bias = std::min(certificate.gap / estimate, 2 * bias);
        estimate = certificate.gap;
      } else {
        estimate = sweep(true);
        ++passes;
      }
      // The lists are good for only so much progress.
      const double goal = std::max(estimate / 4, options.tol / bias);
      for (int round = 0;
           round < kMaxSweepsPerList && (round == 0 || estimate > goal) && !must_end(); ++round) {
        estimate = sweep(false);
        ++passes;
        allowance.report(estimate, options.tol);
      }
    }
  }

  std::vector<Entry<Real>> list_duals() {
    std::vector<Entry<Real>> entries;
    for_each_row([&](const Example& example, List list) {
      for (const auto [label, dual, _] : list) {
        if (dual != 0) entries.push_back({label, example.row, dual});
      }
    });
    return entries;
  }

 private:
  // A list's scores and duals, padded for the loss, whose class 0 is the row's own.
  struct Scratch {
    explicit Scratch(size_t width) : all(width), scores(width), duals(width), next(width) {}
    Buffer<Real> all, scores, duals, next;
    std::vector<Rival<Real>> list;
    std::vector<std::pair<Real, int32_t>> newcomers;
  };

  // A small C makes the intercepts stiff, so that they outweigh the rows in choosing rivals. The
  // rows of a long wave would then all push on the same few classes, and overshoot for ever.
  size_t choose_wave() const {
    if (!problem_.free_intercept()) return kMaxBatchesInWave;
    double norms = 0;
    for (const Example& example : problem_.examples) norms += example.norm;
    const double batches = 2 * norms / problem_.examples.size() /
                           problem_.intercept_stiffness(problem_.mean_root_length());
    return batches > 1 ? std::min<double>(batches, kMaxBatchesInWave) : 1;
  }

  static Example listed(Example example) {
    example.label = 0;
    return example;
  }

  const CrammerSingerLoss<Real>& unpack(List list, Scratch& scratch) const {
    const size_t last_line = (list.size() - 1) / Line::kSize;
    Line(kAbsent).store(&scratch.scores[last_line * Line::kSize]);
    Line(0).store(&scratch.duals[last_line * Line::kSize]);
    for (size_t at = 0; at < list.size(); ++at) scratch.duals[at] = list[at].dual;
    return losses_[last_line];
  }

  Real intercept(size_t k) const { return multipliers_[k] + rho_ * imbalance_[k]; }

  template <class F>
  void for_each_row(F f) {
    for (size_t i = 0; i < problem_.examples.size(); ++i) {
      if (i % kBatchRows == 0) team_.checkpoint();
      f(problem_.examples[i], batches_[i / kBatchRows][i % kBatchRows]);
    }
  }

  void load(const Example& example, const Matrix& duals, Scratch& scratch) {
    duals.for_each_entry(example.row, [&](size_t k, Real dual) {
      const auto label = static_cast<int32_t>(k);
      if (label != example.label && has_rows_[k]) scratch.list.push_back({label, dual});
    });
    unpack(scratch.list, scratch).make_feasible(listed(example), scratch.duals.data());
    for (size_t at = 0; at < scratch.list.size(); ++at) {
      scratch.list[at].dual = scratch.duals[at];
      add(example, scratch.list[at].label, scratch.duals[at]);
    }
  }

  SOFTMARGIN_INLINE void add(const Example& example, size_t k, Real change) {
    Real* weights = solution_.weights.data() + k;
    const size_t width = width_;
    problem_.x.for_each_entry(example.row, [&](size_t j, Real value) SOFTMARGIN_INLINE {
      weights[j * width] += change * value;
    });
    imbalance_[k] += change;
  }

  // Scores every class into scratch.all, and lists those that have or may want a dual variable.
  void renew(const Example& example, List old, Scratch& scratch) const {
    Real* scores = scratch.all.data();
    multiply_row<CrammerSingerLoss<Real>::kWidest, Line::kSize>(
        problem_.x, example.row, solution_.weights.data(), width_, scores);
    scratch.list.clear();
    for (const auto& rival : old) {
      if (!rival.is_idle() || scratch.list.empty()) scratch.list.push_back(rival);
    }
    // A newcomer must outscore the weakest rival, or without one, reach into the margin.
    Real level = std::numeric_limits<Real>::max(), margin = 0;
    for (size_t at = 0; at < scratch.list.size(); ++at) {
      const auto [k, dual, _] = scratch.list[at];
      const Real score = scratch.scores[at] =
          std::exchange(scores[k], kAbsent) + intercept(k) + example.lone_norm * dual;
      if (at == 0)
        margin = score - 1;
      else
        level = std::min(level, score);
    }
    level = (scratch.list.size() == 1 ? margin : std::max(level, margin)) - slack_;

    Line tops = kAbsent;
    for (size_t k = 0; k < width_; k += Line::kSize) {
      const Line line =
          Line::load(scores + k) + Line::load(&multipliers_[k]) + rho_ * Line::load(&imbalance_[k]);
      line.store(scores + k);
      tops = max(tops, line);
    }
    const size_t wanted = std::max(kMinNewcomers, scratch.list.size());
    if (wanted <= Line::kSize) level = std::max(level, tops.smallest());
    scratch.newcomers.clear();
    for (size_t first = 0; first < width_; first += Line::kSize) {
      if (!Line::load(scores + first).any([&](auto line) { return line >= level; })) continue;
      for (size_t k = first; k < first + Line::kSize; ++k) {
        // Scrambled, so that rows break ties differently.
        if (scores[k] >= level) scratch.newcomers.emplace_back(scores[k], k ^ example.row);
      }
    }
    auto& newcomers = scratch.newcomers;
    if (newcomers.size() > wanted) {
      std::ranges::nth_element(newcomers, newcomers.begin() + wanted, std::greater());
      newcomers.resize(wanted);
    }
    for (const auto& [score, scrambled] : newcomers) {
      scratch.scores[scratch.list.size()] = score;
      scratch.list.push_back({scrambled ^ example.row, 0});
    }
  }

  // observe(example, scratch) sees each renewed list, and its scores.
  template <class Observe>
  void renew_batch(size_t batch, Observe observe) {
    Scratch scratch(width_);
    RivalLists<Real> renewed;
    for (size_t row = 0; row < batches_[batch].rows(); ++row) {
      team_.checkpoint();
      const Example& example = problem_.examples[batch * kBatchRows + row];
      renew(example, batches_[batch][row], scratch);
      renewed.append(scratch.list);
      observe(example, scratch);
    }
    batches_[batch] = std::move(renewed);
  }

  // As momentum.hpp does, but W follows row by row, since its table is large. The momentum starts
  // afresh when a sweep turns against it.
  void push() {
    const Real theta = (age_ - 1) / (age_ + 2);
    age_ = std::min(age_ + 1, kOldest);
    for_each_row([&](const Example& example, List list) {
      for (Rival<Real>& rival : list) {
        const Real step = theta * (rival.dual - rival.previous);
        rival.previous = rival.dual;
        if (step != 0) add(example, rival.label, step);
        rival.dual += step;
      }
    });
  }

  // Visits every row that has a rival, and estimates the relative gap.
  double sweep(bool renews) {
    if (problem_.options.plan.momentum && ++sweeps_ >= kSweepsWithoutMomentum) push();
    std::vector<uint32_t> order(batches_.size());
    std::iota(order.begin(), order.end(), 0);
    random_.shuffle(std::span(order));
    Scratch scratch(width_);
    Progress progress;
    for (size_t first = 0; first < order.size(); first += batches_in_wave_) {
      const auto wave =
          std::span(order).subspan(first, std::min(batches_in_wave_, order.size() - first));
      team_.for_each(renews ? wave.size() : 0,
                     [&](size_t at) { renew_batch(wave[at], [](auto&...) {}); });
      for (const uint32_t batch : wave) {
        for (size_t row = 0; row < batches_[batch].rows(); ++row) {
          visit(batch, row, scratch, progress);
        }
      }
    }
    if (problem_.free_intercept()) {
      for (size_t k = 0; k < width_; ++k) multipliers_[k] += rho_ * imbalance_[k];
    }
    if (progress.alignment < 0) age_ = 1;
    slack_ = std::sqrt(progress.squared_violations / std::max(progress.moves, 1.0));
    return std::min(progress.gap / std::max(progress.mass / 2, 1e-300), 1.0);
  }

  struct Progress {
    double gap = 0, mass = 0, squared_violations = 0, moves = 0;
    double alignment = 0;  // of the steps with the momentum
  };

  SOFTMARGIN_INLINE void visit(size_t batch, size_t row, Scratch& scratch, Progress& progress) {
    const List list = batches_[batch][row];
    if (list.size() == 1) return;
    team_.checkpoint();  // One row can be the first to touch a hundred huge pages.
    const Example& example = problem_.examples[batch * kBatchRows + row];
    const CrammerSingerLoss<Real>& loss = unpack(list, scratch);
    Real* scores = scratch.scores.data();
    const size_t width = width_;
    bool is_first = true;
    problem_.x.for_each_block(example.row, [&](auto entries, size_t first) SOFTMARGIN_INLINE {
      for (size_t at = 0; at < list.size(); ++at) {
        const auto [k, dual, _] = list[at];
        const Real* weights = solution_.weights.data() + first * width + k;
        Real sum =
            is_first ? intercept(k) + static_cast<Real>(example.lone_norm) * dual : scores[at];
        for (size_t e = 0; e < entries.size; ++e)
          sum += entries.values[e] * weights[entries.column(e) * width];
        scores[at] = sum;
      }
      is_first = false;
    });
    const auto terms = loss.terms(listed(example), scores, scratch.duals.data());
    const auto step = loss.step(listed(example), static_cast<Real>(example.norm) + rho_, scores,
                                scratch.duals.data(), scratch.next.data());

    const Real level = scores[0] - 1 + std::max<Real>(terms.excess[0], 0) - 2 * slack_;
    size_t kept = 0;
    for (size_t at = 0; at < list.size(); ++at) {
      const Real dual = scratch.next[at];
      if (dual != list[at].dual) add(example, list[at].label, dual - list[at].dual);
      progress.alignment += (dual - list[at].dual) * (dual - list[at].previous);
      list[kept] = {list[at].label, dual, list[at].previous};
      kept += (at == 0) | !list[kept].is_idle() | (scores[at] >= level);
    }
    batches_[batch].shorten(row, kept);
    progress.gap += std::abs(terms.loss[0] - terms.credit[0]);
    progress.mass += step.mass[0];
    progress.squared_violations += step.violation[0] * step.violation[0];
    progress.moves += step.violation[0] > 0;
  }

  // The share of each flow α from a class to a rival that remains once Σ β = 0.
  Buffer<double> balanced_shares() {
    Buffer<double> flows(has_rows_.size() * width_);
    for_each_row([&](const Example& example, List list) {
      for (const auto [k, dual, _] : list.subspan(1)) flows[example.label * width_ + k] -= dual;
    });
    replace_by_circulating_shares(flows.data(), has_rows_.size(), width_);
    return flows;
  }

  // As sum_row_gaps does, on the lists.
  Certificate audit() {
    const Buffer<double> shares = problem_.free_intercept() ? balanced_shares() : Buffer<double>();
    solution_.intercepts.assign(width_, 0);
    for (size_t k = 0; k < has_rows_.size(); ++k)
      solution_.intercepts[k] = has_rows_[k] ? intercept(k) : 0;
    constexpr double kEpsilon = std::numeric_limits<Real>::epsilon();
    const ScoreRounding<CrammerSingerLoss<Real>> rounding(
        problem_, solution_.weights.data(), solution_.intercepts, kEpsilon, term_sizes_);
    enum Sum { kLoss, kHidden, kCredit, kUnsure, kAlignment, kShifts };
    const auto sum_batches = [&](size_t begin, size_t end, double* sums) {
      for (size_t batch = begin; batch < end; ++batch) {
        renew_batch(batch, [&](const Example& example, Scratch& scratch) {
          const List list = scratch.list;
          std::copy_n(scratch.scores.data(), list.size(), scratch.next.data());
          const CrammerSingerLoss<Real>& loss = unpack(list, scratch);
          std::copy_n(scratch.next.data(), list.size(), scratch.scores.data());
          Real* balanced = scratch.duals.data();
          if (shares.size() > 0) {
            balanced[0] = 0;
            for (size_t at = 1; at < list.size(); ++at) {
              balanced[0] -= balanced[at] *= shares[example.label * width_ + list[at].label];
            }
          }
          for (size_t at = 0; at < list.size(); ++at) {
            const auto [k, dual, _] = list[at];
            sums[kAlignment] += dual * (scratch.scores[at] - intercept(k));
            sums[kShifts + k] += std::sqrt(example.norm) * std::abs(dual - balanced[at]);
          }
          const auto terms = loss.terms(listed(example), scratch.scores.data(), balanced);
          const auto blur = rounding.of(&example - problem_.examples.data());
          sums[kLoss] += terms.loss[0];
          sums[kCredit] += terms.credit[0];
          sums[kHidden] += hidden_loss(loss, example, terms, blur)[0];
          sums[kUnsure] += blur[0] * terms.mass[0];
        });
      }
    };
    const size_t parts = std::min<size_t>(batches_.size(), 256);
    const Buffer<double> sums =
        team_.sum_ranges(batches_.size(), parts, kShifts + width_, sum_batches);

    const double *b = solution_.intercepts.data(), *shifts = &sums[kShifts];
    const GapSums gap_sums{.loss = sums[kLoss],
                           .hidden = sums[kHidden],
                           .credit = sums[kCredit],
                           .unsure = sums[kUnsure],
                           .separation = 0,  // which rules out rescaling
                           .shift = std::sqrt(contiguous_dot<double>(shifts, shifts, width_))};
    const double squared_norm = std::max(sums[kAlignment], 0.0) +
                                problem_.intercept_penalty() * contiguous_dot<double>(b, b, width_);
    const Certificate certificate = certify(problem_, gap_sums, squared_norm, 0, kEpsilon);
    if (term_sizes_ == TermSizes::summed || !certificate.is_doubtful(problem_.options.tol)) {
      return certificate;
    }
    term_sizes_ = TermSizes::summed;
    return audit();
  }

  LinearOutcome finish(const Certificate& certificate, int64_t passes) const {
    const Stop stop = certificate.gap <= problem_.options.tol        ? Stop::converged
                      : certificate.is_blurred(problem_.options.tol) ? Stop::stalled
                      : passes >= problem_.options.max_iter          ? Stop::out_of_iterations
                                                                     : Stop::out_of_time;
    return {.gap = certificate.gap, .iterations = passes, .stop = stop};
  }

  const Problem& problem_;
  const std::vector<bool>& has_rows_;
  size_t width_;
  Solution<Real>& solution_;
  Team& team_;
  Random random_;
  Real rho_;
  size_t batches_in_wave_;
  Buffer<Real> multipliers_;  // kAbsent for a class without rows
  Buffer<Real> imbalance_;    // Σ_i β_i
  std::vector<RivalLists<Real>> batches_;
  std::vector<CrammerSingerLoss<Real>> losses_;  // for lists of one line, two lines, ...
  int64_t sweeps_ = 0;
  double age_ = 1;
  TermSizes term_sizes_ = TermSizes::bounded;
  Real slack_ = 1;  // how far a score may still move
};

}  // namespace

template <class Real>
LinearOutcome solve_on_short_lists(const WorkingMatrix& x, const Problem& problem,
                                   const std::vector<bool>& has_rows, const WarmStart& start,
                                   Solution<Real>& solution, std::vector<Entry<Real>>& duals,
                                   Team& team, Allowance& allowance) {
  ShortListDescent<Real> solver(problem, has_rows, solution, team);
  const bool is_warm = start.duals.rows > 0;
  const auto list_by_row = [&](size_t k, bool, auto add) {
    start.duals.for_each_entry(
        k, [&](size_t row, Real dual) { add({int32_t(row), int32_t(k), dual}); });
  };
  solver.start_from(is_warm ? compress<Real>(start.duals.rows, list_by_row, x.shared().rows,
                                             has_rows.size(), team)
                                  .view()
                            : Matrix(),
                    start.intercepts);
  const LinearOutcome outcome = solver.run(is_warm, allowance);
  duals = solver.list_duals();
  return outcome;
}

template LinearOutcome solve_on_short_lists(const WorkingMatrix&, const Problem&,
                                            const std::vector<bool>&, const WarmStart&,
                                            Solution<float>&, std::vector<Entry<float>>&, Team&,
                                            Allowance&);
template LinearOutcome solve_on_short_lists(const WorkingMatrix&, const Problem&,
                                            const std::vector<bool>&, const WarmStart&,
                                            Solution<double>&, std::vector<Entry<double>>&, Team&,
                                            Allowance&);

}  // namespace softmargin
