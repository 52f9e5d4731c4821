#include "linear/tree/beam.hpp"

#include <cmath>
#include <stdexcept>

#include "base/row_ops.hpp"
#include "base/survey.hpp"

namespace softmargin {
namespace {

struct Path {
  int32_t end;  // a node, or once it is a leaf, its label
  double loss, least_score;
};

// Higher is better. Unlike the score, this needs no cube root.
double merit(const Path& path) { return path.loss > 0 ? -path.loss : path.least_score; }
bool is_better(const Path& a, const Path& b) {
  return merit(a) > merit(b) || (merit(a) == merit(b) && a.end < b.end);
}
const double kMaxLoss = std::pow(1 - kLeastInBeam, 3);
double score_of(const Path& path) {
  if (path.loss >= kMaxLoss) return kLeastInBeam;
  return path.loss > 0 ? 1 - std::cbrt(path.loss) : path.least_score;
}

class Searcher : BeamSearch {
 public:
  explicit Searcher(const BeamSearch& search) : BeamSearch(search) {}

  // A path for each label that is reached, in no order.
  std::vector<Path>& search(size_t row) {
    if (!has_sound_indices(x, row, row + 1) || !std::isfinite(squared_norm(x, row))) {
      throw std::invalid_argument("X has an index or a value out of range.");
    }
    leaves_.clear();
    for (int32_t root = 0; std::cmp_less(root, forest.trees()); ++root) {
      beam_.assign(1, {root, 0, std::numeric_limits<double>::infinity()});
      while (!beam_.empty()) descend(row);
    }
    if (forest.trees() > 1) average_trees();
    return leaves_;
  }

 private:
  // Some consecutive nodes, whose scores start at `place`.
  struct Brood {
    int32_t first, end;
    size_t place;
  };

  // The weights of one of the row's features.
  struct List {
    double value;
    int64_t begin, end;
    size_t unsearched;
  };

  void descend(size_t row) {
    broods_.clear();
    scores_.clear();
    for (const Path& path : beam_) {
      const int32_t first = forest.first_child[path.end], end = forest.first_child[path.end + 1];
      broods_.push_back({first, end, scores_.size()});
      scores_.insert(scores_.end(), intercepts + first, intercepts + end);
    }
    weights.visit_row(0, [&]<class Row>(Row first) {
      if constexpr (!Row::kDense) add_weights(row, first.columns, first.values);
    });

    next_.clear();
    for (size_t b = 0; b < beam_.size(); ++b) {
      const double* score = &scores_[broods_[b].place];
      for (int32_t node = broods_[b].first; node < broods_[b].end; ++node, ++score) {
        const double shortfall = *score < 1 ? 1 - *score : 0;
        const Path path{node, std::min(beam_[b].loss + shortfall * shortfall * shortfall, kMaxLoss),
                        std::min(beam_[b].least_score, *score)};
        const int32_t label = forest.labels[node];
        label == Forest::kInner ? next_.push_back(path)
                                : leaves_.push_back({label, path.loss, path.least_score});
      }
    }
    if (next_.size() > beam_width) {
      std::ranges::nth_element(next_, next_.begin() + beam_width, is_better);
      next_.resize(beam_width);
    }
    std::swap(beam_, next_);
  }

  // Each feature's weights lie by rising node. Nearly every read of them misses the cache, so all
  // the binary searches go in step, and all the runs that they find are fetched before any is
  // added.
  template <class Index, class Weight>
  void add_weights(size_t row, const Index* nodes, const Weight* values) {
    lists_.clear();
    x.for_each_entry(row, [&](size_t feature, double value) {
      const size_t size = weights.row_size(feature);
      if (value != 0 && size > 0)
        lists_.push_back({value, weights.begins[feature], weights.ends[feature], size});
    });
    const size_t count = broods_.size();
    starts_.resize(lists_.size() * count);
    open_.clear();
    for (size_t l = 0; l < lists_.size(); ++l) {
      std::fill_n(&starts_[l * count], count, lists_[l].begin);
      open_.push_back(l);
    }
    while (!open_.empty()) {
      size_t kept = 0;
      for (const size_t l : open_) {
        const size_t half = ceil_div(lists_[l].unsearched, 2), left = lists_[l].unsearched /= 2;
        int64_t* starts = &starts_[l * count];
        for (size_t b = 0; b < count; ++b) {
          starts[b] += half * (nodes[starts[b] + half - 1] < broods_[b].first);
          left > 0 ? __builtin_prefetch(nodes + starts[b] + left / 2)
                   : __builtin_prefetch(values + starts[b]);
        }
        open_[kept] = l;
        kept += left > 0;
      }
      open_.resize(kept);
    }
    for (size_t l = 0; l < lists_.size(); ++l) {
      const auto [value, begin, end, _] = lists_[l];
      for (size_t b = 0; b < count; ++b) {
        const Brood brood = broods_[b];
        double* scores = &scores_[brood.place];
        for (int64_t at = starts_[l * count + b]; at < end; ++at) {
          const auto child = static_cast<uint64_t>(nodes[at] - brood.first);
          if (child >= static_cast<uint64_t>(brood.end - brood.first)) break;
          scores[child] += value * values[at];
        }
      }
    }
  }

  void average_trees() {
    places_.resize(labels);
    size_t kept = 0;  // Their losses stand for sums of exp(−L) meanwhile.
    for (const Path& path : leaves_) {
      const Path own{path.end, std::exp(-path.loss), path.least_score};
      uint32_t& place = places_[own.end];
      if (place < kept && leaves_[place].end == own.end) {
        leaves_[place].loss += own.loss;
        leaves_[place].least_score += own.least_score;
      } else {
        leaves_[place = kept++] = own;
      }
    }
    leaves_.resize(kept);
    const double trees = forest.trees();
    for (Path& path : leaves_)
      path = {path.end, std::min(-std::log(path.loss / trees), kMaxLoss), path.least_score / trees};
  }

  std::vector<Path> beam_, next_, leaves_;
  std::vector<Brood> broods_;
  std::vector<double> scores_;
  std::vector<List> lists_;
  std::vector<size_t> open_;
  std::vector<uint32_t> places_;  // by label, among the leaves; stale ones do no harm
  std::vector<int64_t> starts_;   // lists × broods
};

// Calls use(row, paths).
template <class Use>
void search_rows(const BeamSearch& search, const Supervision& supervision, Use use) {
  const size_t work = 32 * search.beam_width * search.forest.trees() * search.x.mean_row_size();
  Team(supervision).for_ranges(search.x.rows, 8 * grain_for(work), [&](size_t begin, size_t end) {
    Searcher searcher(search);
    for (size_t row = begin; row < end; ++row) use(row, searcher.search(row));
  });
}

}  // namespace

OwnedMatrix tree_scores(const BeamSearch& search, const Supervision& supervision) {
  OwnedMatrix result = OwnedMatrix::dense<double>(search.x.rows, search.labels);
  search_rows(search, supervision, [&](size_t row, const std::vector<Path>& paths) {
    double* scores = result.typed_values<double>() + row * search.labels;
    std::fill_n(scores, search.labels, kOutsideBeam);
    for (const Path& path : paths) scores[path.end] = score_of(path);
  });
  return result;
}

TopLabels tree_top(const BeamSearch& search, size_t count, const Supervision& supervision) {
  const size_t rows = search.x.rows;
  TopLabels top{Buffer<int64_t>(rows * count), OwnedMatrix::dense<double>(rows, count)};
  search_rows(search, supervision, [&](size_t row, std::vector<Path>& paths) {
    int64_t* labels = &top.labels[row * count];
    double* scores = top.scores.typed_values<double>() + row * count;
    const size_t reached = std::min(count, paths.size());
    std::ranges::partial_sort(paths, paths.begin() + reached, is_better);
    for (size_t at = 0; at < reached; ++at)
      labels[at] = paths[at].end, scores[at] = score_of(paths[at]);
    if (reached == count) return;
    std::ranges::sort(paths, {}, &Path::end);
    for (size_t at = reached, label = 0; at < count; ++label) {
      if (!std::ranges::binary_search(paths, static_cast<int32_t>(label), {}, &Path::end))
        labels[at] = label, scores[at++] = kOutsideBeam;
    }
  });
  return top;
}

}  // namespace softmargin
