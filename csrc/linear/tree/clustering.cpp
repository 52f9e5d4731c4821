#include "linear/tree/clustering.hpp"

#include <cmath>

#include "base/random.hpp"
#include "base/row_subset.hpp"
#include "linear/data/working_matrix.hpp"

namespace softmargin {
namespace {

// These did best on four public sets. Large leaves give a label's machine more rows to learn from.
constexpr size_t kMaxClusters = 32, kMaxLeaves = 128;  // children of a node
constexpr double kSlack = 2;                           // a cluster's size over the mean, at most
constexpr size_t kMaxEntries = 400;                    // of a label's vector
constexpr int kPasses = 4;

using Group = std::vector<int32_t>;  // labels, in rising order

// Labels × features. Only each label's largest entries are kept.
OwnedMatrix label_vectors(const Matrix& x, const Labels& y, const LabelRows& rows, Team& team) {
  const size_t grain = ceil_div(rows.labels(), 4 * team.threads());
  std::vector<std::vector<Entry<float>>> lists(ceil_div(rows.labels(), grain));
  team.for_ranges(rows.labels(), grain, [&](size_t begin, size_t end) {
    Buffer<double> sums(x.columns);
    std::vector<int32_t> touched;
    std::vector<std::pair<double, int32_t>> entries;
    for (size_t label = begin; label < end; ++label) {
      rows.for_each_row(label, [&](int32_t row) {
        team.checkpoint();
        size_t count = touched.size();
        touched.resize(count + x.row_size(row) + x.tail_columns);
        x.for_each_entry(row, [&, cost = y.costs[row]](size_t j, double value) SOFTMARGIN_INLINE {
          touched[count] = j;
          count += sums[j] == 0;
          sums[j] += cost * value;
        });
        touched.resize(count);
      });
      for (const int32_t j : touched) {
        if (sums[j] != 0) entries.emplace_back(std::exchange(sums[j], 0), j);
      }
      const auto rank = [](auto entry) { return std::pair(-std::abs(entry.first), entry.second); };
      if (entries.size() > kMaxEntries) {
        std::ranges::nth_element(entries, entries.begin() + kMaxEntries, {}, rank);
        entries.resize(kMaxEntries);
      }
      double largest = 0, squares = 0;
      for (const auto& [value, _] : entries) largest = std::max(largest, std::abs(value));
      for (const auto& [value, _] : entries) squares += std::pow(value / largest, 2);
      const double length = largest * std::sqrt(squares);
      for (const auto& [value, j] : entries) {
        lists[begin / grain].push_back(
            {static_cast<int32_t>(label), j, static_cast<float>(value / length)});
      }
      touched.clear();
      entries.clear();
    }
  });
  return compress(std::span(lists), rows.labels(), x.columns, team);
}

// So that all the leaves end at about the same depth.
size_t clusters_for(size_t labels) {
  const double leaves = labels * kSlack / kMaxLeaves;
  const double levels = std::ceil(std::log(leaves) / std::log(kMaxClusters));
  return std::clamp<size_t>(std::ceil(std::pow(leaves, 1 / levels)), 2, kMaxClusters);
}

std::vector<Group> split(const Matrix& vectors, const Group& group, uint64_t seed, Team& team) {
  // The working copy numbers only the features that two of these labels share.
  LinearOptions options;
  options.seed = seed;
  options.plan = {.single_precision = true, .layout = Layout::sparse};
  const WorkingMatrix working(RowSubset(vectors, group).view(), options, team);
  const Matrix& x = working.shared();

  const size_t count = clusters_for(group.size()), width = round_up(count, kPerLine<float>);
  const size_t capacity =
      std::min<size_t>(std::ceil(kSlack * group.size() / count), group.size() - 1);
  Buffer<float> sums(x.columns * width);
  std::vector<double> squares(count);
  std::vector<size_t> sizes(count), cluster_of(group.size(), count);
  std::vector<int32_t> order(group.size());
  std::iota(order.begin(), order.end(), 0);
  Random random(seed);
  for (int pass = 0, moves = 1; pass < kPasses && moves > 0; ++pass) {
    random.shuffle(std::span(order));
    moves = 0;
    for (const int32_t i : order) {
      team.checkpoint();
      float dots[kMaxClusters];
      multiply_row<kMaxClusters, kPerLine<float>>(x, i, sums.data(), width, dots);
      const size_t old = cluster_of[i];
      if (old < count) {
        dots[old] -= squared_norm(x, i);
        squares[old] = --sizes[old] == 0 ? 0 : std::max(squares[old] - 2 * dots[old] - 1, 0.0);
      }
      const auto joined = [&](size_t k) { return std::max(squares[k] + 2 * dots[k] + 1, 0.0); };
      size_t best = 0;
      double best_gain = -kInfinity<double>;
      for (size_t k = 0; k < count; ++k) {
        const double gain = std::sqrt(joined(k)) - std::sqrt(squares[k]);
        if (sizes[k] < capacity && gain > best_gain) best = k, best_gain = gain;
      }
      squares[best] = joined(best);
      ++sizes[cluster_of[i] = best];
      if (best == old) continue;
      ++moves;
      x.for_each_entry(i, [&](size_t j, float value) SOFTMARGIN_INLINE {
        if (old < count) sums[j * width + old] -= value;
        sums[j * width + best] += value;
      });
    }
  }
  std::vector<Group> clusters(count);
  for (size_t i = 0; i < group.size(); ++i) clusters[cluster_of[i]].push_back(group[i]);
  std::erase_if(clusters, [](const Group& cluster) { return cluster.empty(); });
  return clusters;
}

}  // namespace

OwnedForest cluster_labels(const Matrix& x, const Labels& y, const LabelRows& rows, size_t trees,
                           uint64_t seed, Team& team) {
  Group all;
  for (size_t label = 0; label < rows.labels(); ++label) {
    if (rows.size(label) > 0) all.push_back(label);
  }
  const OwnedMatrix vectors =
      all.size() > kMaxLeaves ? label_vectors(x, y, rows, team) : OwnedMatrix();

  OwnedForest forest;
  size_t next_child = trees;
  for (std::vector<Group> level(trees, all); !level.empty();) {
    const size_t first = forest.labels.size();
    const auto is_leaf = [&](size_t at) { return first > 0 && level[at].size() == 1; };
    std::vector<std::vector<Group>> children(level.size());
    team.for_each(level.size(), [&](size_t at) {
      if (level[at].size() > kMaxLeaves) {
        children[at] = split(vectors.view(), level[at], seed + first + at, team);
      } else if (!is_leaf(at)) {
        for (const int32_t label : level[at]) children[at].push_back({label});
      }
    });
    std::vector<Group> next_level;
    for (size_t at = 0; at < level.size(); ++at) {
      forest.labels.push_back(is_leaf(at) ? level[at].front() : Forest::kInner);
      forest.first_child.push_back(std::exchange(next_child, next_child + children[at].size()));
      std::ranges::move(children[at], std::back_inserter(next_level));
    }
    level = std::move(next_level);
  }
  forest.first_child.push_back(next_child);
  return forest;
}

}  // namespace softmargin
