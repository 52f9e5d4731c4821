#include "kernel/cached_matrix.hpp"

namespace softmargin {

// A sparse row costs much to read however few the sources are, and in text most rows become
// support vectors. Among few rows of any kind, the working sets' blocks would cover the whole
// matrix. So a small machine computes all its values at once.
CachedMatrix::CachedMatrix(const FeatureSpace& space, const Matrix& x, KernelCache& cache,
                           std::vector<int32_t> segments, Team& team)
    : x_(x), cache_(cache), segments_(std::move(segments)), team_(team), panel_(space) {
  size_t rows = 0;
  for (const int32_t index : segments_) rows += cache_.segment(index).rows().size();
  if (rows > (space.is_dense() ? 1200 : 2500)) return;
  for (const int32_t from : segments_) {
    const Rows sources = cache_.segment(from).rows();
    Panel<float>::for_each_chunk(sources.size(), [&](size_t first, size_t size) {
      for (const int32_t to : segments_) {
        CacheSegment& segment = cache_.segment(to);
        if (!segment.has_room(size)) continue;
        add_products(segment, std::vector<char>(segment.rows().size(), true),
                     sources.subspan(first, size), nullptr, nullptr);
      }
    });
  }
}

// Values between two classes serve no other pair.
CachedMatrix::~CachedMatrix() {
  for (const int32_t own : segments_) {
    for (const int32_t other : segments_) {
      if (own != other) cache_.segment(own).forget(cache_.segment(other).rows());
    }
  }
}

void CachedMatrix::block(Rows rows, float* out, size_t stride) {
  std::vector<size_t> missing;
  std::vector<int32_t> missing_rows;
  std::vector<std::vector<std::pair<int32_t, int32_t>>> columns(segments_.size());
  for (int32_t c = 0; c < std::ssize(rows); ++c) {
    const auto [segment, position] = cache_.place_of(rows[c]);
    columns[std::ranges::find(segments_, segment) - segments_.begin()].emplace_back(c, position);
  }
  Buffer<bool> is_cached(rows.size());
  const auto copy_cached = [&](size_t r) {
    for (size_t g = 0; g < segments_.size(); ++g) {
      CacheSegment& segment = cache_.segment(segments_[g]);
      const auto loan = segment.borrow(rows[r], false);
      if (!loan.is_filled) return false;
      for (const auto& [c, position] : columns[g]) out[r * stride + c] = loan.values[position];
      segment.give_back(loan);
    }
    return true;
  };
  team_.for_ranges(rows.size(), grain_for(16 * rows.size()), [&](size_t begin, size_t end) {
    for (size_t r = begin; r < end; ++r) is_cached[r] = copy_cached(r);
  });
  for (size_t r = 0; r < rows.size(); ++r) {
    if (is_cached[r]) continue;
    missing.push_back(r);
    missing_rows.push_back(rows[r]);
  }
  if (missing.empty()) return;
  panel_.choose(x_, chosen_ = missing_rows, team_);
  team_.for_ranges(rows.size(), team_.even_grain(rows.size(), 24, 240),
                   [&](size_t begin, size_t end) {
                     panel_.evaluate(x_, rows.subspan(begin, end - begin),
                                     [&](size_t first, size_t count, const float* values) {
                                       for (size_t m = 0; m < missing.size(); ++m) {
                                         for (size_t r = 0; r < count; ++r)
                                           out[missing[m] * stride + begin + first + r] =
                                               values[r * panel_.stride() + m];
                                       }
                                     });
                   });
}

std::vector<double> CachedMatrix::multiply(Rows targets, const Terms& sources) {
  std::vector<double> result(targets.size());
  for (const int32_t index : segments_) {
    CacheSegment& segment = cache_.segment(index);
    std::vector<char> wanted(segment.rows().size());
    for (const int32_t row : targets) {
      if (cache_.place_of(row).segment == index) wanted[cache_.place_of(row).position] = true;
    }
    if (std::ranges::count(wanted, true) == 0) continue;

    std::vector<double> sums(CacheSegment::padded(wanted.size()));
    Panel<float>::for_each_chunk(sources.rows.size(), [&](size_t first, size_t size) {
      add_products(segment, wanted, Rows(sources.rows).subspan(first, size),
                   &sources.factors[first], sums.data());
    });
    for (size_t t = 0; t < targets.size(); ++t) {
      const auto place = cache_.place_of(targets[t]);
      if (place.segment == index) result[t] = sums[place.position];
    }
  }
  return result;
}

void CachedMatrix::add_products(CacheSegment& segment, const std::vector<char>& wanted,
                                Rows sources, const double* factors, double* sums) {
  std::vector<CacheSegment::Loan> loans;
  for (const int32_t source : sources) loans.push_back(segment.borrow(source, false));
  // Rows that are set aside will need these values later. But for a few sources, reading those
  // rows would take longer than computing with them.
  const size_t absent = std::ranges::count(loans, false, &CacheSegment::Loan::is_filled);
  const bool fills = 2 * std::ranges::count(wanted, true) >= std::ssize(wanted) ||
                     (absent >= 96 && segment.has_room(absent));
  std::vector<int32_t> missing;
  bool is_filling = false;
  for (size_t s = 0; s < sources.size(); ++s) {
    if (fills && !loans[s].is_filled) loans[s] = segment.borrow(sources[s], true);
    if (loans[s].is_filled) continue;
    missing.push_back(sources[s]);
    is_filling |= loans[s].values != nullptr;
  }
  if (!missing.empty() && missing != chosen_) panel_.choose(x_, chosen_ = missing, team_);

  team_.for_ranges(
      wanted.size(), team_.even_grain(wanted.size(), 96, 768), [&](size_t begin, size_t end) {
        const size_t length = CacheSegment::padded(end - begin);
        if (!is_filling && std::count(&wanted[begin], &wanted[begin] + (end - begin), true) == 0)
          return;
        std::vector<float> spare(length *
                                 std::ranges::count(loans, nullptr, &CacheSegment::Loan::values));
        std::vector<float*> columns, new_columns;
        for (float* next_spare = spare.data(); const auto& loan : loans) {
          columns.push_back(loan.values ? loan.values + begin
                                        : std::exchange(next_spare, next_spare + length));
          if (!loan.is_filled) new_columns.push_back(columns.back());
        }

        std::vector<int32_t> rows, positions;
        for (size_t at = begin; at < end && !missing.empty(); ++at) {
          if (!is_filling && !wanted[at]) continue;
          rows.push_back(segment.rows()[at]);
          positions.push_back(at - begin);
        }
        panel_.evaluate(x_, rows, [&](size_t first, size_t count, const float* values) {
          for (size_t m = 0; m < new_columns.size(); ++m) {
            for (size_t r = 0; r < count; ++r) {
              new_columns[m][positions[first + r]] = values[r * panel_.stride() + m];
            }
          }
        });

        // Short runs keep single-precision sums from gathering rounding error.
        using V = Pack<float, kPerLine<float>>;
        for (size_t first = 0; factors && first < columns.size(); first += 8) {
          const size_t last = std::min(first + 8, columns.size());
          for (size_t at = 0; at < length; at += V::kSize) {
            V sum = 0;
            for (size_t s = first; s < last; ++s)
              sum += static_cast<float>(factors[s]) * V::load(columns[s] + at);
            sum.as<double>().add_to(sums + begin + at);
          }
        }
      });
  for (const auto& loan : loans) segment.give_back(loan);
}

}  // namespace softmargin
