#include "base/rearrange.hpp"

#include "base/team.hpp"

namespace softmargin {
namespace {

template <class Value>
OwnedMatrix transposed_sparse(const Matrix& x, Team& team) {
  const size_t grain = grain_for(x.mean_row_size());
  const auto list = [&](size_t part, bool, auto add) {
    Pulse pulse(&team);  // A few rows may hold most of the entries.
    for (size_t i = part * grain; i < std::min((part + 1) * grain, x.rows); ++i) {
      x.for_each_entry(i, [&](size_t column, auto value) {
        pulse();
        add({static_cast<int32_t>(column), static_cast<int32_t>(i), static_cast<Value>(value)});
      });
    }
  };
  return compress<Value>(ceil_div(x.rows, grain), list, x.columns, x.rows, team);
}

template <class Value>
OwnedMatrix transposed_dense(const Matrix& x, Team& team) {
  constexpr size_t kSide = 32;  // of the squares that are turned within the cache
  OwnedMatrix result = OwnedMatrix::dense<Value>(x.columns, x.rows);
  const auto* source = static_cast<const Value*>(x.values);
  Value* target = result.typed_values<Value>();
  team.for_ranges(x.columns, round_up(4 * grain_for(x.rows), kSide), [&](size_t begin, size_t end) {
    for (size_t left = begin; left < end; left += kSide) {
      for (size_t top = 0; top < x.rows; top += kSide) {
        for (size_t j = left; j < std::min(left + kSide, end); ++j) {
          for (size_t i = top; i < std::min(top + kSide, x.rows); ++i) {
            target[j * x.rows + i] = source[i * x.columns + j];
          }
        }
      }
    }
  });
  return result;
}

template <class Value>
OwnedMatrix transposed_as(const Matrix& x, Team& team) {
  return x.is_sparse() ? transposed_sparse<Value>(x, team) : transposed_dense<Value>(x, team);
}

template <class Value>
OwnedMatrix room_for_rows(const Matrix& x, const int32_t* rows, size_t count) {
  if (!x.is_sparse()) return OwnedMatrix::dense<Value>(count, x.columns);
  Buffer<int64_t> sizes(count + 1);
  for (size_t r = 0; r < count; ++r) sizes[r + 1] = x.row_size(rows[r]);
  return OwnedMatrix::sparse<Value>(x.columns, std::move(sizes));
}

template <class Value>
OwnedMatrix take_rows_as(const Matrix& x, const int32_t* rows, size_t count) {
  OwnedMatrix result = room_for_rows<Value>(x, rows, count);
  for (size_t r = 0, at = 0; r < count; at += x.row_size(rows[r++])) {
    x.visit_row(rows[r], [&](auto row) {
      std::copy_n(row.values, row.size, result.typed_values<Value>() + at);
      if constexpr (!decltype(row)::kDense)
        std::copy_n(row.columns, row.size, result.typed_indices() + at);
    });
  }
  return result;
}

}  // namespace

OwnedMatrix transposed(const Matrix& x, const Supervision& supervision) {
  Team team(supervision);
  return x.double_values ? transposed_as<double>(x, team) : transposed_as<float>(x, team);
}

OwnedMatrix take_rows(const Matrix& x, const int32_t* rows, size_t count) {
  return x.double_values ? take_rows_as<double>(x, rows, count)
                         : take_rows_as<float>(x, rows, count);
}

}  // namespace softmargin
