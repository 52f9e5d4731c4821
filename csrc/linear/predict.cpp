#include "linear/predict.hpp"

#include <cmath>
#include <numeric>
#include <stdexcept>

#include "base/argmax.hpp"
#include "base/scoring.hpp"
#include "base/survey.hpp"
#include "base/team.hpp"
#include "base/tile.hpp"
#include "linear/common_weights.hpp"

namespace softmargin {
namespace {

// A block of dense rows meets so many features' weights at a time, and both stay in the cache.
constexpr size_t kBlockRows = 64, kBlockFeatures = 384;

// Adds the products of R rows and N outputs, but for the first few, which are `done`. Each sum runs
// through the features in order, so a row's scores do not depend on its neighbours. It is in
// float32 if both factors are, which is twice as fast.
template <int R, int N, class Value, class Weight>
void add_products(Strided<Value> x, const Weight* weights, size_t outputs, size_t features,
                  double* scores, size_t done = 0) {
  using Sum = std::common_type_t<Value, Weight>;
  using Sums = Pack<Sum, N>;
  Sums sums[R];
  for (Sums& sum : sums) sum = 0;
  for (size_t j = 0; j < features; ++j) {
    const Sums factors = Sums::load(weights + j * outputs);
#pragma GCC unroll 8
    for (int r = 0; r < R; ++r) {
      sums[r] += static_cast<Sum>(x.start[r * x.row_stride + j * x.depth_stride]) * factors;
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < R; ++r) {
    if_less(Sums::counting(0), done, 0, sums[r]).template as<double>().add_to(scores + r * outputs);
  }
}

// Covers [0, count) with calls f<N>(start, done) of one width. The last overlaps the one before by
// `done`, since a narrower span would take as long.
template <int N, class F>
void for_each_full_span(size_t count, F f) {
  if constexpr (N > 1) {
    if (count < N) return for_each_full_span<N / 2>(count, f);
  }
  for (size_t at = 0; at < count; at += N) {
    const size_t start = std::min(at, count - N);
    f.template operator()<N>(start, at - start);
  }
}

class Scorer : LinearProduct {
 public:
  Scorer(const LinearProduct& product, Team& team)
      : LinearProduct(product), common_(x, weights, team) {}

  size_t block_rows() const { return is_tiled() ? kBlockRows : ceil_div(256, outputs_); }

  size_t task_rows() const {
    const size_t rows = grain_for(x.mean_row_size() * ceil_div(outputs_, 8) + outputs_);
    return is_tiled() ? round_up(4 * rows, kBlockRows) : rows;
  }

  void score(size_t begin, size_t end, double* scores) const {
    require(has_sound_indices(x, begin, end));
    if (is_tiled()) {
      score_tiles(begin, end, scores);
    } else {
      score_rows(begin, end, scores);
    }
    // NaN and infinity show in every score, unless sparse weights pass them by.
    for (size_t i = begin; i < end; ++i, scores += outputs_) {
      require((!weights.is_sparse() && std::abs(*scores) < 1e100) || std::isfinite(squares(i)));
      // Sums in float32 can overflow on finite values.
      if (!x.is_sparse() && !x.double_values)
        require(std::isfinite(std::reduce(scores, scores + outputs_)));
    }
  }

 private:
  // A lone output fills the vectors along the row, unless that is short.
  bool is_tiled() const {
    return !x.is_sparse() && !weights.is_sparse() && (outputs_ > 1 || x.columns < 32 || by_columns);
  }

  void score_rows(size_t begin, size_t end, double* scores) const {
    if (outputs_ > 1 || weights.is_sparse() || x.tail_columns > 0) {
      for (size_t i = begin; i < end; ++i, scores += outputs_) {
        common_.is_empty() ? score_row(x, i, weights, intercepts, scores)
                           : common_.score(i, intercepts, scores);
      }
      return;
    }
    weights.visit_row(0, [&](auto table) {
      for (size_t i = begin; i < end; ++i) {
        x.visit_row(i, [&](auto row) SOFTMARGIN_INLINE {
          using Product = decltype(*row.values * *table.values);
          using Sum = std::conditional_t<decltype(row)::kDense, Product, double>;
          scores[i - begin] = dot<Sum, 1>(row, table.values, 1)[0] + *intercepts;
        });
      }
    });
  }

  void score_tiles(size_t begin, size_t end, double* scores) const {
    std::fill_n(scores, (end - begin) * outputs_, 0);
    x.visit_row(0, [&](auto first) {
      weights.visit_row(0, [&](auto table) {
        add_tiles(first.values, table.values, begin, end - begin, scores);
      });
    });
    for (size_t k = 0; k < outputs_; ++k) {
      for (size_t i = 0; i < end - begin; ++i) scores[i * outputs_ + k] += intercepts[k];
    }
  }

  template <class Value, class Weight>
  void add_tiles(const Value* values, const Weight* table, size_t begin, size_t rows,
                 double* scores) const {
    for (size_t j = 0; j < x.columns; j += kBlockFeatures) {
      const size_t features = std::min(kBlockFeatures, x.columns - j);
      if (by_columns && outputs_ == 1) {  // The rows then take the lanes.
        for_each_span<32>(rows, [&]<int N>(size_t i) {
          add_products<1, N>(Strided<Weight>{table + j, 0, 1}, corner(values, begin + i, j).start,
                             x.rows, features, scores + i);
        });
        continue;
      }
      constexpr int kLanes = kPerRegister<std::common_type_t<Value, Weight>>;
      for_each_full_span<2 * kLanes>(outputs_, [&]<int N>(size_t k, size_t done) {
        for_each_span<(N > kLanes ? kTileRows : 8)>(rows, [&]<int R>(size_t i) {
          add_products<R, N>(corner(values, begin + i, j), table + j * outputs_ + k, outputs_,
                             features, scores + i * outputs_ + k, done);
        });
      });
    }
  }

  template <class Value>
  Strided<Value> corner(const Value* values, size_t i, size_t j) const {
    if (by_columns) return {values + j * x.rows + i, 1, x.rows};
    return {values + i * x.columns + j, x.columns, 1};
  }

  double squares(size_t i) const {
    if (!by_columns) return squared_norm(x, i);
    return x.visit_row(0, [&](auto first) {
      double sum = 0;
      for (size_t j = 0; j < x.columns; ++j) sum += std::pow(*corner(first.values, i, j).start, 2);
      return sum;
    });
  }

  static void require(bool is_sound) {
    if (!is_sound) throw std::invalid_argument("X has an index or a value out of range.");
  }

  size_t outputs_ = weights.columns;
  CommonWeights common_;
};

}  // namespace

OwnedMatrix linear_scores(const LinearProduct& product, const Supervision& supervision) {
  Team team(supervision);
  const Scorer scorer(product, team);
  const size_t rows = product.x.rows, outputs = product.weights.columns, step = scorer.block_rows();
  OwnedMatrix result = OwnedMatrix::dense<double>(rows, outputs);
  team.for_ranges(rows, scorer.task_rows(), [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; i += step) {
      scorer.score(i, std::min(i + step, end), result.typed_values<double>() + i * outputs);
    }
  });
  return result;
}

Buffer<int64_t> linear_winners(const LinearProduct& product, const Supervision& supervision) {
  Team team(supervision);
  const Scorer scorer(product, team);
  const size_t rows = product.x.rows, outputs = product.weights.columns, step = scorer.block_rows();
  Buffer<int64_t> winners(rows);
  team.for_ranges(rows, scorer.task_rows(), [&](size_t begin, size_t end) {
    std::vector<double> scores(std::min(step, rows) * outputs);
    for (size_t i = begin; i < end; i += step) {
      const size_t count = std::min(step, end - i);
      scorer.score(i, i + count, scores.data());
      for (size_t r = 0; r < count; ++r) {
        winners[i + r] = outputs == 1 ? scores[r] > 0 : argmax(&scores[r * outputs], outputs);
      }
    }
  });
  return winners;
}

}  // namespace softmargin
