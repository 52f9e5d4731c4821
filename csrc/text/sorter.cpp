#include "text/sorter.hpp"

#include <utility>

namespace softmargin {
namespace {

constexpr size_t kLanes = kPerRegister<uint32_t>;
constexpr size_t kMaxForNetwork = 1 << 15;  // Its time grows as n log² n.
using Numbers = Vector<uint32_t>::Register;
constexpr std::make_index_sequence<kLanes> kEachLane;

template <size_t Mask, size_t... Lane>
SOFTMARGIN_INLINE inline Numbers partners(Numbers numbers, std::index_sequence<Lane...>) {
  return __builtin_shufflevector(numbers, numbers, (Lane ^ Mask)...);
}

SOFTMARGIN_INLINE inline void order(Numbers& low, Numbers& high) {
  const Numbers a = low, b = high;
  low = a < b ? a : b;
  high = a < b ? b : a;
}

// Orders each lane with lane ^ Mask.
template <size_t Mask, size_t... Lane>
SOFTMARGIN_INLINE inline Numbers order_lanes(Numbers low, std::index_sequence<Lane...> lanes) {
  Numbers high = partners<Mask>(low, lanes);
  order(low, high);
  return __builtin_shufflevector(low, high, (Lane < (Lane ^ Mask) ? Lane : Lane + kLanes)...);
}

// Sorts each Width lanes that rise and then fall.
template <size_t Width>
SOFTMARGIN_INLINE inline Numbers sort_bitonic(Numbers numbers) {
  if constexpr (Width == 1)
    return numbers;
  else
    return sort_bitonic<Width / 2>(order_lanes<Width / 2>(numbers, kEachLane));
}

template <size_t Width>
SOFTMARGIN_INLINE inline Numbers sort_lanes(Numbers numbers) {
  if constexpr (Width == 1)
    return numbers;
  else
    return sort_bitonic<Width / 2>(
        order_lanes<Width - 1>(sort_lanes<Width / 2>(numbers), kEachLane));
}

// Every comparison puts the smaller first, so those past `count`, as if with infinity, are skipped.
void sort_registers(Numbers* registers, size_t count) {
  for (size_t i = 0; i < count; ++i) registers[i] = sort_lanes<kLanes>(registers[i]);
  for (size_t half = 1; half < count; half *= 2) {
    for (size_t i = half; i < count; i = (i + 1) | half) {
      Numbers& mirror = registers[i ^ (2 * half - 1)];
      // The upper half stays reversed within its registers, where it is still bitonic.
      registers[i] = partners<kLanes - 1>(registers[i], kEachLane);
      order(mirror, registers[i]);
    }
    for (size_t step = half / 2; step > 0; step /= 2) {
      for (size_t i = step; i < count; i = (i + 1) | step) order(registers[i - step], registers[i]);
    }
    for (size_t i = 0; i < count; ++i) registers[i] = sort_bitonic<kLanes>(registers[i]);
  }
}

}  // namespace

void Sorter::operator()(std::span<uint32_t> numbers, Team& team) {
  if (numbers.size() > kMaxForNetwork) {
    // Halving the range of values takes at most 32 levels, however often they repeat.
    team.checkpoint();
    uint32_t least = -1, most = 0;
    for (const uint32_t number : numbers) {
      least = std::min(least, number);
      most = std::max(most, number);
    }
    if (least == most) return;
    size_t lower = 0;
    for (uint32_t& number : numbers) {
      std::swap(number, numbers[lower]);
      lower += numbers[lower] <= least + (most - least) / 2;
    }
    (*this)(numbers.first(lower), team);
    return (*this)(numbers.subspan(lower), team);
  }
  const size_t padded = round_up(numbers.size(), kLanes);
  if (numbers.size() <= 1) return;
  if (padded > scratch_.size()) scratch_ = Buffer<uint32_t>(2 * padded);
  std::fill_n(&scratch_[padded - kLanes], kLanes, -1);
  std::ranges::copy(numbers, scratch_.data());
  sort_registers(static_cast<Numbers*>(scratch_.address()), padded / kLanes);
  std::copy_n(scratch_.data(), numbers.size(), numbers.data());
}

}  // namespace softmargin
