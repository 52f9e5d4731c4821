#include "linear/tree/train.hpp"

#include <bit>
#include <unordered_map>

#include "base/row_subset.hpp"
#include "linear/lanes.hpp"

namespace softmargin {
namespace {

// Consecutive children of one node, which train together.
struct Siblings {
  int32_t parent, first, count;
};

// The rows that reach a node, as a problem with several labels a row: a label for each sibling.
class NodeProblem {
 public:
  NodeProblem(const Forest& forest, const LabelRows& label_rows, const Labels& y,
              Siblings siblings) {
    std::vector<std::pair<int32_t, uint32_t>> marks;  // a row, and the siblings that it is under
    if (std::cmp_less(siblings.parent, forest.trees())) {
      for (const int32_t row : label_rows.all()) marks.emplace_back(row, 0);
    }
    for (int32_t child = forest.first_child[siblings.parent];
         child < forest.first_child[siblings.parent + 1]; ++child) {
      const int32_t lane = child - siblings.first;
      const uint32_t mask = lane >= 0 && lane < siblings.count ? 1u << lane : 0;
      for_each_label(forest, child, [&](int32_t label) {
        label_rows.for_each_row(label, [&](int32_t row) { marks.emplace_back(row, mask); });
      });
    }
    std::ranges::sort(marks, {}, [](auto mark) { return mark.first; });

    std::unordered_map<uint32_t, int32_t> class_of;
    for (size_t at = 0; at < marks.size();) {
      const int32_t row = marks[at].first;
      uint32_t mask = 0;
      for (; at < marks.size() && marks[at].first == row; ++at) mask |= marks[at].second;
      const auto [found, is_new] = class_of.try_emplace(mask, class_of.size());
      for (; is_new && mask != 0; mask &= mask - 1)
        positives_.push_back({std::countr_zero(mask), found->second, 1});
      rows_.push_back(row);
      classes_.push_back(found->second);
      costs_.push_back(y.costs[row]);
    }
    class_count_ = class_of.size();
  }

  const std::vector<int32_t>& rows() const { return rows_; }
  Labels labels() const { return {classes_.data(), costs_.data(), class_count_}; }
  // Siblings × classes. It can be taken once.
  OwnedMatrix take_positive_classes(size_t siblings, Team& team) {
    return compress(std::span(&positives_, 1), siblings, class_count_, team);
  }

 private:
  template <class F>
  static void for_each_label(const Forest& forest, int32_t node, F f) {
    // A node's descendants are consecutive in each level.
    for (int32_t begin = node, end = node + 1; begin < end;
         begin = forest.first_child[begin], end = forest.first_child[end]) {
      for (int32_t own = begin; own < end; ++own) {
        if (forest.labels[own] != Forest::kInner) f(forest.labels[own]);
      }
    }
  }

  std::vector<int32_t> rows_, classes_;
  std::vector<double> costs_;
  std::vector<Entry<float>> positives_;
  size_t class_count_;
};

template <class Real>
class TreeTrainer {
 public:
  TreeTrainer(const Matrix& x, const Labels& y, const LinearOptions& options,
              const TreeOptions& tree_options, Team& team)
      : x_(x),
        y_(y),
        options_(options),
        tree_options_(tree_options),
        team_(team),
        label_rows_(y, options.positive_classes, x.rows) {}

  TreeResult train() {
    result_.forest = cluster_labels(x_, y_, label_rows_, tree_options_.trees, options_.seed, team_);
    forest_ = result_.forest.view();
    const std::vector<Siblings> jobs = divide();
    result_.intercepts.resize(forest_.nodes);
    result_.outcomes.resize(forest_.nodes);
    weights_.resize(jobs.size());
    duals_.resize(jobs.size());

    // The roots' jobs are the largest, with their own copies of X.
    const double job_bytes = 8.0 * x_.entries() + (8.0 * kLineBytes + 100) * x_.rows;
    const size_t at_once = std::min<double>(options_.plan.memory / job_bytes, jobs.size());
    team_.for_jobs(jobs.size(), at_once,
                   [&](size_t job, Allowance& allowance) { run(job, jobs[job], allowance); });
    result_.weights = compress(std::span(weights_), x_.columns, forest_.nodes, team_);
    result_.duals = compress(std::span(duals_), label_rows_.labels(),
                             tree_options_.lists_duals ? x_.rows : 0, team_);
    return std::move(result_);
  }

 private:
  // In order of node. Also finds the nodes of the first tree.
  std::vector<Siblings> divide() {
    std::vector<Siblings> jobs;
    is_in_first_tree_.assign(forest_.nodes, false);
    is_in_first_tree_[0] = true;
    for (int32_t parent = 0; std::cmp_less(parent, forest_.nodes); ++parent) {
      const int32_t first = forest_.first_child[parent],
                    count = forest_.first_child[parent + 1] - first;
      std::fill_n(is_in_first_tree_.begin() + first, count, bool(is_in_first_tree_[parent]));
      const auto blocks = static_cast<int32_t>(ceil_div(count, kMaxLanes<Real>));
      for (int32_t block = 0; block < blocks; ++block) {
        const int32_t begin = count * block / blocks, end = count * (block + 1) / blocks;
        jobs.push_back({parent, first + begin, end - begin});
      }
    }
    return jobs;
  }

  void run(size_t job, Siblings siblings, Allowance& allowance) {
    NodeProblem node(forest_, label_rows_, y_, siblings);
    const OwnedMatrix positive_classes = node.take_positive_classes(siblings.count, team_);
    LinearOptions options = options_;
    options.positive_classes = positive_classes.view();
    const RowSubset subset(x_, node.rows());
    const WorkingMatrix x(subset.view(), options, team_);
    std::vector<int32_t> places(node.rows().size()), lanes(siblings.count);
    std::iota(places.begin(), places.end(), 0);
    std::iota(lanes.begin(), lanes.end(), 0);
    const Labels y = node.labels();
    const Buffer<Example> examples = x.examples(std::move(places), y, team_);
    const Problem problem{x.shared(), examples.span(), options};

    auto [solution, outcomes] =
        solve_in_lanes<Real>(x, problem, y.classes, lanes, {}, {}, team_, allowance);
    std::ranges::copy(outcomes, &result_.outcomes[siblings.first]);
    weights_[job] = large_weights(x, problem, solution, siblings);
    for (int32_t k = 0; k < siblings.count; ++k) {
      result_.intercepts[siblings.first + k] = solution.intercepts[k] - x.origin_score(solution, k);
    }
    if (!tree_options_.lists_duals || !is_in_first_tree_[siblings.parent]) return;
    for (size_t i = 0; i < examples.size(); ++i) {
      for (int32_t k = 0; k < siblings.count; ++k) {
        const int32_t label = forest_.labels[siblings.first + k];
        const Real dual = solution.duals[i * solution.width + k];
        if (dual != 0 && label != Forest::kInner)
          duals_[job].push_back({label, node.rows()[examples[i].row], dual});
      }
    }
  }

  // Calls visit(feature, lanes, factor), where the siblings' weights are factor × lanes.
  static void for_each_feature(const WorkingMatrix& x, const Problem& problem,
                               const Solution<Real>& solution, auto visit) {
    for (size_t j = 0; j < problem.x.columns; ++j)
      visit(x.original_column(j), &solution.weights[j * solution.width], 1);
    for (size_t i = 0; i < problem.examples.size() && x.lone().rows > 0; ++i) {
      x.lone().for_each_entry(problem.examples[i].row, [&](size_t feature, Real value) {
        visit(feature, &solution.duals[i * solution.width], value);
      });
    }
  }

  // Long rows, or few, spread a machine over many small weights, which together must stay.
  Real least_kept(const WorkingMatrix& x, const Problem& problem,
                  const Solution<Real>& solution) const {
    constexpr double kMostDropped = 0.25;  // of the siblings' squared lengths
    for (Real least = tree_options_.least_weight;; least *= Real(0.7)) {
      double whole = 0, dropped = 0;
      const auto add = [&](size_t, const Real* lanes, Real factor) SOFTMARGIN_INLINE {
        for (size_t k = 0; k < solution.width; ++k) {
          const Real weight = factor * lanes[k];
          whole += weight * weight;
          dropped += std::abs(weight) <= least ? weight * weight : 0;
        }
      };
      for_each_feature(x, problem, solution, add);
      if (!(dropped > kMostDropped * whole)) return least;
    }
  }

  // As (feature, node, weight).
  std::vector<Entry<Real>> large_weights(const WorkingMatrix& x, const Problem& problem,
                                         const Solution<Real>& solution, Siblings siblings) const {
    const Real least = least_kept(x, problem, solution);
    std::vector<Entry<Real>> entries;
    Entry<Real> found[kMaxLanes<Real> + 1];
    const auto keep_large = [&](size_t feature, const Real* lanes, Real factor) SOFTMARGIN_INLINE {
      Real largest = 0;
      for_each_span<kPerLine<Real>>(solution.width, [&]<int N>(size_t k) SOFTMARGIN_INLINE {
        largest = std::max(largest, abs(Pack<Real, N>::load(lanes + k)).largest());
      });
      if (largest * std::abs(factor) <= least) return;
      size_t count = 0;
      for (int32_t k = 0; k < siblings.count; ++k) {
        found[count] = {static_cast<int32_t>(feature), siblings.first + k, factor * lanes[k]};
        count += std::abs(found[count].value) > least;
      }
      entries.insert(entries.end(), found, found + count);
    };
    for_each_feature(x, problem, solution, keep_large);
    entries.shrink_to_fit();
    return entries;
  }

  const Matrix& x_;
  const Labels& y_;
  const LinearOptions& options_;
  const TreeOptions& tree_options_;
  Team& team_;
  LabelRows label_rows_;
  Forest forest_;
  TreeResult result_;
  std::vector<bool> is_in_first_tree_;
  std::vector<std::vector<Entry<Real>>> weights_, duals_;  // by job
};

}  // namespace

TreeResult train_trees(const Matrix& x, const Labels& y, const LinearOptions& options,
                       const TreeOptions& tree_options, const Supervision& supervision) {
  Team team(supervision);
  if (options.plan.single_precision)
    return TreeTrainer<float>(x, y, options, tree_options, team).train();
  return TreeTrainer<double>(x, y, options, tree_options, team).train();
}

}  // namespace softmargin
