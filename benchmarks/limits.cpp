// What one core can do at best, to set beside the hot loops' rates in docs/benchmarks.md.
//
//   c++ -std=c++20 -O3 -march=native -Icsrc benchmarks/limits.cpp -o build/limits && build/limits
#include <chrono>
#include <cstdio>
#include <random>
#include <vector>

#include "base/pack.hpp"

using namespace softmargin;

volatile float sink;

template <class F>
double best_seconds(F f) {
  double best = 1e9;
  for (int round = 0; round < 9; ++round) {
    const auto start = std::chrono::steady_clock::now();
    f();
    best = std::min(best,
                    std::chrono::duration<double>(decltype(start)::clock::now() - start).count());
  }
  return best;
}

void report_reading() {
  using Sums = Pack<float, 4 * kPerLine<float>>;
  const std::vector<float> values(1 << 27, 1);
  const double seconds = best_seconds([&] {
    Sums sums = 0;
    for (size_t at = 0; at < values.size(); at += Sums::kSize) sums += Sums::load(&values[at]);
    sink = sums.sum();
  });
  std::printf("Reading memory: %.1f GB/s\n", sizeof(float) * values.size() / seconds / 1e9);
}

// A sweep with nothing but its accesses: read a row's N weights for each entry, then update them.
template <int N>
void report_scattered(size_t features, size_t row_size) {
  struct alignas(sizeof(float) * std::min(N, kPerLine<float>)) Weights {
    Pack<float, N> values = 0;
  };
  std::vector<Weights> table(features);
  std::vector<uint32_t> columns(20'000 * row_size);
  std::mt19937 random;
  for (uint32_t& column : columns) column = random() % features;
  const double seconds = best_seconds([&] {
    for (size_t row = 0; row < columns.size(); row += row_size) {
      Pack<float, N> even = 0, odd = 0;
      for (size_t at = row; at < row + row_size; at += 2) {
        even += table[columns[at]].values;
        odd += table[columns[at + 1]].values;
      }
      const Pack<float, N> step = 1e-4f * (1 - even - odd);
      for (size_t at = row; at < row + row_size; ++at) table[columns[at]].values += step;
    }
    sink = table[0].values.sum();
  });
  std::printf("%zu features × %d outputs: %.2f ns an entry\n", features, N,
              seconds * 1e9 / columns.size());
}

int main() {
  report_reading();
  report_scattered<1>(45'000, 136);   // imdb50k:1
  report_scattered<1>(440'000, 300);  // imdb50k:2
  report_scattered<16>(56'000, 150);  // 20news:1, one-against-all
  report_scattered<32>(56'000, 150);  // 20news:1, ranking
}
