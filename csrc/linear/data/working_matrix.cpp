#include "linear/data/working_matrix.hpp"

#include <bit>

#include "base/random.hpp"
#include "base/row_ops.hpp"

namespace softmargin {
namespace {

template <class F>
SOFTMARGIN_INLINE inline void for_each_kept_entry(const Matrix& x, size_t i, F f) {
  x.visit_row(i, [&](auto row) SOFTMARGIN_INLINE {
    for (size_t at = 0; at < row.size; ++at) {
      if (!decltype(row)::kDense || row.values[at] != 0) f(row.column(at), row.values[at]);
    }
  });
}

// A set of columns, small enough to stay in cache, that numbers its members.
class SharedColumns {
 public:
  // Also counts each row's entries into sizes[row].
  SharedColumns(const Matrix& x, int64_t* sizes, Team& team) : words_(ceil_div(x.columns, 64)) {
    struct Seen {
      uint64_t once = 0, twice = 0;
    };
    const size_t grain = std::max(grain_for(x.mean_row_size()), ceil_div(x.rows, team.threads()));
    std::vector<Buffer<Seen>> parts(ceil_div(x.rows, grain));
    team.for_ranges(x.rows, grain, [&](size_t begin, size_t end) {
      Seen* seen = (parts[begin / grain] = Buffer<Seen>(words_.size())).data();
      for (size_t i = begin; i < end; ++i) {
        if (i % 256 == 0) team.checkpoint();
        int64_t size = 0;
        for_each_kept_entry(x, i, [&](size_t j, auto) SOFTMARGIN_INLINE {
          const uint64_t bit = uint64_t{1} << (j % 64);
          seen[j / 64].twice |= seen[j / 64].once & bit;
          seen[j / 64].once |= bit;
          ++size;
        });
        sizes[i] = size;
      }
    });
    for (size_t w = 0; w < words_.size(); ++w) {
      uint64_t once = 0, twice = 0;
      for (const auto& seen : parts) {
        twice |= seen[w].twice | (once & seen[w].once);
        once |= seen[w].once;
      }
      words_[w] = {twice, static_cast<int32_t>(members_.size())};
      for (; twice; twice &= twice - 1) members_.push_back(w * 64 + std::countr_zero(twice));
    }
  }

  bool contains(size_t j) const { return words_[j / 64].bits >> (j % 64) & 1; }
  int32_t number_of(size_t j) const {
    const Word& word = words_[j / 64];
    return word.before + std::popcount(word.bits & ((uint64_t{1} << (j % 64)) - 1));
  }
  std::vector<int32_t> take_members() { return std::move(members_); }

 private:
  struct Word {
    uint64_t bits;
    int32_t before;
  };
  std::vector<Word> words_;
  std::vector<int32_t> members_;
};

// A stable counting sort.
template <class Key>
std::vector<int32_t> sort_by_key(const std::vector<int32_t>& rows, size_t keys, Key key) {
  std::vector<size_t> starts(keys + 1);
  for (const int32_t row : rows) ++starts[key(row) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int32_t> sorted(rows.size());
  for (const int32_t row : rows) sorted[starts[key(row)]++] = row;
  return sorted;
}

// A random order, but for neighbours of like size, whose loops branch alike.
std::vector<int32_t> shuffled_rows(const std::vector<int64_t>& sizes, uint64_t seed) {
  std::vector<int32_t> rows(sizes.size());
  std::iota(rows.begin(), rows.end(), 0);
  Random(seed).shuffle(std::span(rows));
  constexpr int64_t kLong = 64;  // Longer rows hardly notice a wrong guess at their end.
  return sort_by_key(rows, kLong + 1, [&](int32_t row) { return std::min(sizes[row], kLong); });
}

}  // namespace

WorkingMatrix::WorkingMatrix(const Matrix& x, const LinearOptions& options, Team& team)
    : original_columns_(x.columns), shared_(x), norms_(x.rows), lone_norms_(x.rows) {
  if (options.plan.layout == Layout::dense) {
    copy_dense(x, options.intercept == Intercept::free, team);
  } else if (options.plan.layout == Layout::in_place) {
    team.for_ranges(x.rows, grain_for(x.mean_row_size()), [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) measure(i);
    });
  } else if (x.double_values && !options.plan.single_precision) {
    copy_sparse<double>(x, options.seed, team);
  } else {
    copy_sparse<float>(x, options.seed, team);
  }
}

void WorkingMatrix::measure(size_t row) {
  if (lone_.rows > 0) lone_norms_[row] = squared_norm(lone_, row);
  norms_[row] = squared_norm(shared_, row) + lone_norms_[row];
}

template <class Value>
void WorkingMatrix::copy_sparse(const Matrix& x, uint64_t seed, Team& team) {
  for (auto* offsets : {&begins_, &splits_, &ends_}) offsets->reset(x.rows);
  std::vector<int64_t> sizes(x.rows);
  SharedColumns columns(x, sizes.data(), team);
  originals_ = columns.take_members();
  for (size_t j = x.columns - x.tail_columns; j < x.columns; ++j) originals_.push_back(j);

  const std::vector<int32_t> order = shuffled_rows(sizes, seed);
  Buffer<int64_t> offsets(x.rows + 1);
  places_.resize(x.rows);
  for (size_t place = 0; place < x.rows; ++place) {
    places_[order[place]] = place;
    offsets[place + 1] = sizes[order[place]];
  }
  copy_ = OwnedMatrix::sparse<Value>(x.columns, std::move(offsets));
  const Matrix by_place = shared_ = lone_ = copy_.view();
  shared_.columns = originals_.size();
  shared_.tail = x.tail;
  shared_.tail_columns = x.tail_columns;
  shared_.tail_rows = x.tail_rows;
  shared_.begins = begins_.data();
  shared_.ends = lone_.begins = splits_.data();
  lone_.ends = ends_.data();

  team.for_ranges(x.rows, grain_for(x.mean_row_size()), [&](size_t begin, size_t end) {
    Value* values = copy_.typed_values<Value>();
    int32_t* indices = copy_.typed_indices();
    for (size_t i = begin; i < end; ++i) {
      int64_t front = begins_[i] = by_place.begins[places_[i]];
      int64_t back = (ends_[i] = front + sizes[i]) - 1;
      if (i + 8 < end) {
        __builtin_prefetch(values + by_place.begins[places_[i + 8]], 1);
        __builtin_prefetch(indices + by_place.begins[places_[i + 8]], 1);
      }
      for_each_kept_entry(x, i, [&](size_t j, auto value) SOFTMARGIN_INLINE {
        // Writing both ends avoids a branch that cannot be predicted.
        const bool is_shared = columns.contains(j);
        const int32_t number = columns.number_of(j), mask = -static_cast<int32_t>(is_shared);
        const int32_t index = (number & mask) | (static_cast<int32_t>(j) & ~mask);
        values[front] = values[back] = static_cast<Value>(value);
        indices[front] = indices[back] = index;
        front += is_shared;
        back -= !is_shared;
      });
      splits_[i] = front;
      measure(i);
    }
  });
}

void WorkingMatrix::copy_dense(const Matrix& x, bool centre, Team& team) {
  // Any point near the mean will do, so a sample of the rows gives it.
  std::vector<double> origin(x.columns);
  if (centre) {
    const size_t samples = std::min<size_t>(x.rows, 256);
    const float share = 1.0f / samples;
    origin_.resize(x.columns);
    for (size_t s = 0; s < samples; ++s)
      add_row<1>(x, s * x.rows / samples, &share, 1, origin_.data());
    std::ranges::copy(origin_, origin.begin());
  }
  copy_ = OwnedMatrix::dense<float>(x.rows, x.columns);
  shared_ = copy_.view();
  team.for_ranges(x.rows, grain_for(x.columns), [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      float* row = copy_.typed_values<float>() + i * x.columns;
      if (x.is_sparse()) std::ranges::transform(origin, row, std::negate());
      // Rounding comes last, so that its error follows the centred values.
      x.for_each_entry(
          i, [&](size_t j, double value) SOFTMARGIN_INLINE { row[j] = value - origin[j]; });
      measure(i);
    }
  });
}

int64_t WorkingMatrix::working_column(size_t original) const {
  if (lone_.rows == 0) return original;
  const auto found =
      std::lower_bound(originals_.begin(), originals_.end(), original, std::less<size_t>());
  const bool is_shared = found != originals_.end() && static_cast<size_t>(*found) == original;
  return is_shared ? found - originals_.begin() : kAbsent;
}

Buffer<Example> WorkingMatrix::examples(std::vector<int32_t> rows, const Labels& y,
                                        Team& team) const {
  const auto place = [&](int32_t row) { return place_of(row); };
  if (rows.size() < norms_.size() / 16) {
    std::ranges::sort(rows, {}, place);
  } else {
    rows = sort_by_key(rows, norms_.size(), place);
  }
  Buffer<Example> examples(rows.size());
  team.for_ranges(rows.size(), grain_for(16), [&](size_t begin, size_t end) {
    for (size_t at = begin; at < end; ++at) {
      const int32_t i = rows[at];
      examples[at] = {i, y.labels[i], y.costs[i], norms_[i], lone_norms_[i]};
    }
  });
  return examples;
}

}  // namespace softmargin
