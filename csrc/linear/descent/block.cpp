#include "linear/descent/block.hpp"

#include <mutex>

#include "linear/descent/coordinate_descent.hpp"
#include "linear/losses/hinge_loss.hpp"

namespace softmargin {
namespace {

std::vector<Example> examples_of(const Block& block, double cost_scale, Team& team) {
  const Matrix& x = block.x;
  std::vector<Example> examples(x.rows);
  team.for_ranges(x.rows, grain_for(x.mean_row_size()), [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const double norm = squared_norm(x, i);
      examples[i] = {static_cast<int32_t>(i), block.y.labels[i], cost_scale * block.y.costs[i],
                     norm, 0};
    }
  });
  std::erase_if(examples, [](const Example& example) { return example.cost == 0; });
  return examples;
}

// Up to L adjacent machines of a block, which share their passes over it.
template <class Real, int L>
class Band {
  using Lanes = Pack<Real, L>;
  using Sums = Pack<double, L>;

 public:
  Band(const Block& block, const Problem& problem, size_t first, size_t count, Team& team)
      : block_(block),
        problem_(problem),
        first_(first),
        count_(count),
        team_(team),
        loss_(count, class_signs(), block.squared),
        solution_(problem, L) {
    for (size_t j = 0; j < block.x.columns; ++j) {
      std::copy_n(given(block.weights, j), count, &solution_.weights[j * L]);
    }
    std::copy_n(block.intercepts + first, count, solution_.intercepts.begin());
    for (size_t i = 0; i < problem.examples.size(); ++i) {
      std::copy_n(given(block.duals, problem.examples[i].row), count, duals_of(i));
    }
  }

  // With costs and duals σ times as large, the step's objective is the plain dual, times σ.
  void step(const BlockStepOptions& options, double* imbalances) {
    const Real scale = options.curvature_scale;
    for (size_t at = 0; at < solution_.duals.size(); ++at) solution_.duals[at] *= scale;
    CoordinateDescent(problem_, loss_, solution_, false, team_)
        .run_on_block(options.rho, options.passes);

    Sums imbalance = 0;
    for (size_t i = 0; i < problem_.examples.size(); ++i) {
      Example example = problem_.examples[i];
      example.cost = block_.y.costs[example.row];
      (Lanes::load(duals_of(i)) / scale).store(duals_of(i));
      loss_.make_feasible(example, duals_of(i));
      Real old[L] = {};
      std::copy_n(given(block_.duals, example.row), count_, old);
      std::copy_n(duals_of(i), count_, given(block_.duals, example.row));
      imbalance += Sums::load(duals_of(i)) - Sums::load(old);
    }
    for (size_t j = 0; j < block_.x.columns; ++j) {
      Real* weights = given(block_.weights, j);
      for (size_t k = 0; k < count_; ++k) {
        weights[k] += (solution_.weights[j * L + k] - weights[k]) / scale;
      }
    }
    for (size_t k = 0; k < count_; ++k) {
      block_.intercepts[first_ + k] += options.rho * imbalance[k];
      imbalances[first_ + k] = imbalance[k];
    }
  }

  // Returns each example's least slack.
  std::vector<float> sum_gaps(BlockGapSums* totals) {
    const size_t examples = problem_.examples.size();
    const size_t grain = 16 * grain_for(block_.x.mean_row_size() + L);
    const Lanes intercepts = Lanes::load(solution_.intercepts.data());
    const Lanes unused = if_less(Lanes::counting(0), count_, 0, kInfinity<Real>);
    std::vector<float> slack(examples);
    enum {
      kLoss,
      kHidden,
      kUnsure,
      kMass,
      kGain = kMass + 2,
      kCharge = kGain + 2,
      kLeverage = kCharge + 2,
      kSums = kLeverage + 2
    };
    const ScoreRounding<HingeLoss<Real, L>> rounding(
        problem_, solution_.weights.data(), solution_.intercepts,
        std::numeric_limits<Real>::epsilon(),
        block_.squared ? TermSizes::bounded : TermSizes::summed);

    const auto add_range = [&](size_t begin, size_t end, double* sums) {
      for (size_t i = begin; i < end; ++i) {
        if (i % 256 == 0) team_.checkpoint();
        const Example& example = problem_.examples[i];
        Real scores[L];
        multiply_row<L, L>(block_.x, example.row, solution_.weights.data(), L, scores);
        intercepts.add_to(scores);
        const auto terms = loss_.terms(example, scores, duals_of(i));
        slack[i] = (terms.slack + unused).smallest();
        terms.loss.template as<double>().add_to(sums + kLoss * L);
        const Lanes blur = rounding.of(i);
        hidden_loss(loss_, example, terms, blur).template as<double>().add_to(sums + kHidden * L);
        (blur * terms.mass).template as<double>().add_to(sums + kUnsure * L);
        for (const int side : {0, 1}) {
          const Sums alpha = max((2 * side - 1) * Sums::load(duals_of(i)), Sums(0));
          alpha.add_to(sums + (kMass + side) * L);
          (alpha * terms.excess.template as<double>()).add_to(sums + (kGain + side) * L);
          (loss_.softness(example) / 2 * alpha * alpha).add_to(sums + (kCharge + side) * L);
          (std::sqrt(example.norm) * alpha).add_to(sums + (kLeverage + side) * L);
        }
      }
    };
    const auto sums = team_.sum_ranges(examples, ceil_div(examples, grain), kSums * L, add_range);
    for (size_t k = 0; k < count_; ++k) {
      const auto sum = [&](int term) { return sums[term * L + k]; };
      totals[first_ + k] = {sum(kLoss),
                            sum(kHidden),
                            sum(kUnsure),
                            {sum(kMass), sum(kMass + 1)},
                            {sum(kGain), sum(kGain + 1)},
                            {sum(kCharge), sum(kCharge + 1)},
                            {sum(kLeverage), sum(kLeverage + 1)}};
    }
    return slack;
  }

 private:
  std::vector<Real> class_signs() const {
    std::vector<Real> signs(block_.y.classes * L, -1);
    for (size_t k = 0; k < count_; ++k) {
      block_.positive_classes.for_each_entry(first_ + k,
                                             [&](size_t label, auto) { signs[label * L + k] = 1; });
    }
    return signs;
  }

  // This band's part of a row of the caller's weights or duals.
  Real* given(void* table, size_t row) const {
    return static_cast<Real*>(table) + row * block_.positive_classes.rows + first_;
  }
  Real* duals_of(size_t i) { return &solution_.duals[i * L]; }

  const Block& block_;
  const Problem& problem_;
  size_t first_, count_;
  Team& team_;
  HingeLoss<Real, L> loss_;
  Solution<Real> solution_;
};

// Calls task(band) for an even number of equal bands, or for the only machine.
template <class Task>
void for_bands(const Block& block, const Problem& problem, Team& team, Task task) {
  const auto in_precision = [&]<class Real> {
    constexpr size_t kLanes = kPerLine<Real>;
    const size_t machines = block.positive_classes.rows;
    const size_t bands = std::min(round_up(ceil_div(machines, kLanes), 2), machines);
    team.for_each(bands, [&](size_t band) {
      const size_t first = machines * band / bands, count = machines * (band + 1) / bands - first;
      if (count == 1) return task(Band<Real, 1>(block, problem, first, count, team));
      if (count <= kLanes / 2)
        return task(Band<Real, kLanes / 2>(block, problem, first, count, team));
      task(Band<Real, kLanes>(block, problem, first, count, team));
    });
  };
  if (problem.examples.empty()) return;
  if (block.single_precision) return in_precision.template operator()<float>();
  in_precision.template operator()<double>();
}

}  // namespace

std::vector<double> step_block(const Block& block, const BlockStepOptions& options,
                               const Supervision& supervision) {
  Team team(supervision);
  const auto examples = examples_of(block, options.curvature_scale, team);
  LinearOptions seeded;
  seeded.seed = options.seed;
  std::vector<double> imbalances(block.positive_classes.rows);
  for_bands(block, {block.x, examples, seeded}, team,
            [&](auto band) { band.step(options, imbalances.data()); });
  return imbalances;
}

std::vector<BlockGapSums> sum_block_gaps(const Block& block, float* slack,
                                         const Supervision& supervision) {
  Team team(supervision);
  const auto examples = examples_of(block, 1, team);
  std::vector<BlockGapSums> totals(block.positive_classes.rows);
  std::fill_n(slack, block.x.rows, kInfinity<float>);
  std::mutex mutex;
  for_bands(block, {block.x, examples, {}}, team, [&](auto band) {
    const std::vector<float> own = band.sum_gaps(totals.data());
    const std::lock_guard lock(mutex);
    for (size_t i = 0; i < own.size(); ++i) {
      slack[examples[i].row] = std::min(slack[examples[i].row], own[i]);
    }
  });
  return totals;
}

Certificate certify_blocks(const LinearOptions& options, const BlockGapSums& sums,
                           double squared_norm, double residual) {
  GapSums gap_sums{
      .loss = sums.loss, .hidden = sums.hidden, .unsure = sums.unsure, .separation = 0};
  for (const int side : {0, 1}) {
    const bool is_cut = options.intercept == Intercept::free && sums.mass[side] > sums.mass[!side];
    const double kept = is_cut ? sums.mass[!side] / sums.mass[side] : 1;
    gap_sums.credit += kept * (sums.gain[side] - kept * sums.charge[side]);
    gap_sums.shift += (1 - kept) * sums.leverage[side];
  }
  const double epsilon = options.plan.single_precision ? std::numeric_limits<float>::epsilon()
                                                       : std::numeric_limits<double>::epsilon();
  return certify({Matrix(), {}, options}, gap_sums, squared_norm, residual, epsilon);
}

}  // namespace softmargin
