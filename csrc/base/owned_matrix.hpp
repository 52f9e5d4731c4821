// Matrices that the core makes and owns.
#pragma once

#include <numeric>
#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "base/matrix.hpp"
#include "base/team.hpp"

namespace softmargin {

// Row-major, or CSR with 32-bit indices when it has offsets.
struct OwnedMatrix {
  size_t rows = 0;
  size_t columns = 0;
  bool double_values = true;
  Storage values;
  Storage indices;
  Storage offsets;

  template <class Value>
  static OwnedMatrix dense(size_t rows, size_t columns) {
    return {rows, columns, std::is_same_v<Value, double>, Buffer<Value>(rows * columns), {}, {}};
  }

  // `offsets` holds 0 and then the size of each row.
  template <class Value>
  static OwnedMatrix sparse(size_t columns, Buffer<int64_t> offsets) {
    const size_t rows = offsets.size() - 1;
    std::partial_sum(offsets.data(), offsets.data() + rows + 1, offsets.data());
    const size_t entries = offsets[rows];
    return {rows,
            columns,
            std::is_same_v<Value, double>,
            Buffer<Value>(entries),
            Buffer<int32_t>(entries),
            std::move(offsets)};
  }

  template <class Value>
  Value* typed_values() const {
    return static_cast<Value*>(values.address());
  }
  int32_t* typed_indices() const { return static_cast<int32_t*>(indices.address()); }

  Matrix view() const {
    const auto* begins = static_cast<const int64_t*>(offsets.address());
    return {.rows = rows,
            .columns = columns,
            .values = values.address(),
            .double_values = double_values,
            .indices = indices.address(),
            .begins = begins,
            .ends = begins ? begins + 1 : nullptr,
            .stored = indices.bytes() / sizeof(int32_t)};
  }
};

template <class Value>
struct Entry {
  int32_t row;
  int32_t column;
  Value value;
};

// Sorts entries into CSR. Within a row, they keep their order. list(part, is_last_time, add) must
// call add(entry) on the entries of a part, and may free them the last time. Several parts
// may be listed at once.
template <class Value, class List>
OwnedMatrix compress(size_t parts, List list, size_t rows, size_t columns, Team& team) {
  // Each run of parts counts its own entries in every row, and then knows where to put them.
  constexpr size_t kMaxCounts = 1 << 22;
  const size_t runs = std::min({parts, team.threads(), ceil_div(kMaxCounts, rows + 1)});
  std::vector<Buffer<int64_t>> next(runs);
  const auto list_run = [&](size_t run, bool is_last_time, auto add) {
    for (size_t part = parts * run / runs; part < parts * (run + 1) / runs; ++part) {
      team.checkpoint();
      list(part, is_last_time, add);
    }
  };
  team.for_each(runs, [&](size_t run) {
    int64_t* counts = (next[run] = Buffer<int64_t>(rows)).data();
    list_run(run, false, [&](Entry<Value> entry) { ++counts[entry.row]; });
  });
  Buffer<int64_t> sizes(rows + 1);
  int64_t total = 0;
  for (size_t row = 0; row < rows; ++row) {
    for (Buffer<int64_t>& own : next) {
      sizes[row + 1] += own[row];
      own[row] = std::exchange(total, total + own[row]);
    }
  }
  OwnedMatrix matrix = OwnedMatrix::sparse<Value>(columns, std::move(sizes));
  team.for_each(runs, [&](size_t run) {
    list_run(run, true, [&, own = next[run].data()](Entry<Value> entry) {
      const int64_t at = own[entry.row]++;
      matrix.typed_indices()[at] = entry.column;
      matrix.typed_values<Value>()[at] = entry.value;
    });
  });
  return matrix;
}

// Empties the lists.
template <class Value>
OwnedMatrix compress(std::span<std::vector<Entry<Value>>> lists, size_t rows, size_t columns,
                     Team& team) {
  const auto list = [&](size_t part, bool is_last_time, auto add) {
    for (const Entry<Value>& entry : lists[part]) add(entry);
    if (is_last_time) lists[part] = std::vector<Entry<Value>>();
  };
  return compress<Value>(lists.size(), list, rows, columns, team);
}

}  // namespace softmargin
